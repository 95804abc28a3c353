//! Tasks, runs and steps, as gate has recorded them.

mod status;

use airlock_domain::{Money, Usage};
use airlock_report::{Command, Outcome};
use airlock_store::column::{Versioned, from_count};
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::{FromRow, PgPool};

pub(crate) use self::status::{Phase, RunStatus};
use airlock_command::exit::Failure;
use airlock_command::humanize::{count, thousands};

#[derive(FromRow, Serialize)]
pub(crate) struct Task {
    pub(crate) id: String,
    #[sqlx(rename = "repository_name")]
    pub(crate) repository: String,
    pub(crate) thread: i64,
    pub(crate) title: String,
    #[sqlx(rename = "requester_login")]
    pub(crate) requester: String,
    pub(crate) rules: Vec<String>,
    pub(crate) created_at: DateTime<Utc>,
    pub(crate) pull_request: Option<i64>,
    pub(crate) pull_request_url: Option<String>,
    pub(crate) closed_at: Option<DateTime<Utc>>,
    pub(crate) merged: bool,
}

impl Task {
    /// The task with this id, or the only one whose id begins so.
    pub(crate) async fn find(db: &PgPool, name: &str) -> Result<Self, Failure> {
        const MAX_SUGGESTED: i64 = 8;
        let name = name.trim().trim_start_matches("agent/").to_lowercase();
        let query = "select * from tasks where $1 <> '' and starts_with(id, $1)
                     order by id = $1 desc, id limit $2";
        let mut found: Vec<Self> =
            sqlx::query_as(query).bind(&name).bind(MAX_SUGGESTED).fetch_all(db).await?;
        match found.first() {
            Some(first) if first.id == name || found.len() == 1 => Ok(found.swap_remove(0)),
            Some(_) => Err(Failure::bad_input(format!(
                "several tasks begin with {name:?}, such as {}: give more of the id",
                Vec::from_iter(found.into_iter().map(|task| task.id)).join(", ")
            ))),
            None => Err(Failure::bad_input(format!(
                "no task begins with {name:?}: `airlock tasks` lists them"
            ))),
        }
    }

    pub(crate) async fn with_ids(db: &PgPool, ids: &[&str]) -> sqlx::Result<Vec<Self>> {
        sqlx::query_as("select * from tasks where id = any($1)").bind(ids).fetch_all(db).await
    }
}

#[derive(FromRow, Serialize)]
pub(crate) struct Run {
    pub(crate) id: i64,
    #[serde(rename = "task")]
    pub(crate) task_id: String,
    pub(crate) cause: String,
    #[sqlx(rename = "requester_login")]
    pub(crate) requester: String,
    pub(crate) created_at: DateTime<Utc>,
    state: String,
    waiting: Option<String>,
    base_branch: Option<String>,
    base_commit: Option<String>,
    /// Signs of an injection in what the model was given.
    pub(crate) canary: Vec<String>,
    calls: i64,
    input_tokens: i64,
    output_tokens: i64,
    cache_read_tokens: i64,
    cache_write_tokens: i64,
    cost_micros: Option<i64>,
    stop_reason: Option<String>,
    detail: String,
    ended_at: Option<DateTime<Utc>>,
    proposal: Option<String>,
    #[serde(skip)]
    command: Option<Versioned<Command>>,
    #[serde(skip)]
    approval_code: Option<String>,
    #[serde(skip)]
    outcome: Option<Versioned<Outcome>>,
}

/// A run with what follows from its columns, as JSON shows it.
#[derive(Serialize)]
pub(crate) struct RunView<'a> {
    #[serde(flatten)]
    run: &'a Run,
    #[serde(flatten)]
    status: RunStatus,
}

impl Run {
    pub(crate) async fn get(db: &PgPool, id: i64) -> sqlx::Result<Self> {
        sqlx::query_as("select * from runs where id = $1").bind(id).fetch_one(db).await
    }

    /// From the first to the last.
    pub(crate) async fn of_task(db: &PgPool, task: &str) -> sqlx::Result<Vec<Self>> {
        let query = "select * from runs where task_id = $1 order by id";
        sqlx::query_as(query).bind(task).fetch_all(db).await
    }

    /// The last run of each task, the newest first.
    pub(crate) async fn latest(db: &PgPool, limit: u32) -> sqlx::Result<Vec<Self>> {
        let query = "select * from runs
                     where not exists (select from runs later
                                       where later.task_id = runs.task_id and later.id > runs.id)
                     order by id desc limit $1";
        sqlx::query_as(query).bind(i64::from(limit)).fetch_all(db).await
    }

    pub(crate) async fn waiting_for_a_person(db: &PgPool) -> sqlx::Result<Vec<Self>> {
        let query = "select * from runs where state = 'parked' or proposal = 'held' order by id";
        sqlx::query_as(query).fetch_all(db).await
    }

    pub(crate) fn view(&self) -> RunView<'_> {
        RunView { run: self, status: self.status() }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.state == "ended"
    }

    /// Such as `3 model calls, 12,400 tokens, $0.05`.
    pub(crate) fn spent(&self) -> String {
        let usage = Usage {
            input: from_count(self.input_tokens),
            output: from_count(self.output_tokens),
            cache_read: from_count(self.cache_read_tokens),
            cache_write: from_count(self.cache_write_tokens),
        };
        let cost =
            self.cost_micros.map(|micros| format!(", {}", Money { micros: from_count(micros) }));
        let (calls, tokens) = (count(self.calls, "model call"), thousands(usage.weighted()));
        format!("{calls}, {tokens} tokens{}", cost.unwrap_or_default())
    }
}

#[derive(FromRow, Serialize)]
pub(crate) struct Step {
    pub(crate) number: i32,
    pub(crate) tool: String,
    pub(crate) arguments: String,
    pub(crate) outcome: String,
    pub(crate) milliseconds: i64,
    output_bytes: i64,
    tokens: i64,
    calls_left: i64,
    tokens_left: i64,
    recorded_at: DateTime<Utc>,
}

impl Step {
    /// Those that come after `last`, or all.
    pub(crate) async fn of_run(
        db: &PgPool,
        run: i64,
        last: Option<&Self>,
    ) -> sqlx::Result<Vec<Self>> {
        let query = "select * from steps where run_id = $1 and number > $2 order by number";
        let after = last.map_or(i32::MIN, |step| step.number);
        sqlx::query_as(query).bind(run).bind(after).fetch_all(db).await
    }
}
