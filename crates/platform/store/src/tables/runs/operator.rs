//! What the command line reads. Unlike gate, it takes no lock.

use airlock_domain::{BranchName, CommitId, RunId, StopReason, TaskId};
use airlock_report::{ApprovalCode, Command, Outcome, Waiting};
use airlock_run::{Environment, EnvironmentState, Origin, ProposalState, StateName};
use chrono::{DateTime, Utc};
use serde::{Serialize, Serializer};
use sqlx::PgPool;
use sqlx::types::Text;

use crate::column::{Versioned, from_count};

/// A run as the operator sees it. This is also its form in the command line's JSON.
#[derive(Debug, Serialize)]
pub struct RunSummary {
    pub id: RunId,
    pub task: TaskId,
    #[serde(rename = "cause", serialize_with = "origin_name")]
    pub origin: Origin,
    /// A login.
    pub requester: String,
    pub created_at: DateTime<Utc>,
    pub state: StateName,
    pub waiting: Option<Waiting>,
    pub base_branch: Option<BranchName>,
    pub base_commit: Option<CommitId>,
    /// Signs of an injection in what the model was given.
    pub canary: Vec<String>,
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cache_read_tokens: u64,
    pub cache_write_tokens: u64,
    pub cost_micros: Option<u64>,
    pub stop_reason: Option<StopReason>,
    pub detail: String,
    pub ended_at: Option<DateTime<Utc>>,
    pub proposal: Option<ProposalState>,
    pub environment: Option<Environment>,
    /// The step under way, while it waits for its environment.
    pub building: Option<String>,
    /// The command that it waits to have approved, while it is parked.
    #[serde(skip)]
    pub parked_on: Option<Command>,
    /// What publisher last reported of its proposal.
    #[serde(skip)]
    pub outcome: Option<Outcome>,
}

fn origin_name<S: Serializer>(origin: &Origin, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(origin.name())
}

pub async fn summary(db: &PgPool, run: RunId) -> sqlx::Result<RunSummary> {
    summaries(db, &[run]).await?.pop().ok_or(sqlx::Error::RowNotFound)
}

/// The oldest first.
pub async fn summaries_of_task(db: &PgPool, task: &TaskId) -> sqlx::Result<Vec<RunSummary>> {
    let ids = sqlx::query_scalar!("select id from runs where task_id = $1", task.as_str());
    summaries(db, &ids.fetch_all(db).await?).await
}

/// The last run of each task, the newest first.
pub async fn latest_summaries(db: &PgPool, limit: u32) -> sqlx::Result<Vec<RunSummary>> {
    let ids = sqlx::query_scalar!(
        "select id from runs
         where not exists (select from runs later
                           where later.task_id = runs.task_id and later.id > runs.id)
         order by id desc limit $1",
        i64::from(limit),
    );
    let mut runs = summaries(db, &ids.fetch_all(db).await?).await?;
    runs.reverse();
    Ok(runs)
}

/// The runs that are parked or whose proposal is held, the oldest first.
pub async fn awaiting_approval(db: &PgPool) -> sqlx::Result<Vec<RunSummary>> {
    let ids =
        sqlx::query_scalar!("select id from runs where state = 'parked' or proposal = 'held'");
    let mut runs = summaries(db, &ids.fetch_all(db).await?).await?;
    // A person may have decided between the two reads.
    runs.retain(|run| run.state == StateName::Parked || run.proposal == Some(ProposalState::Held));
    Ok(runs)
}

/// Whether the code is that of a run's command, and so not that of a proposal.
pub async fn has_approval_code(db: &PgPool, code: &ApprovalCode) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"select exists (select from runs where approval_code = $1) as "exists!""#,
        code.as_str(),
    )
    .fetch_one(db)
    .await
}

async fn summaries(db: &PgPool, ids: &[RunId]) -> sqlx::Result<Vec<RunSummary>> {
    sqlx::query!(
        r#"select id, task_id, cause, resumes, requester_login, created_at,
                  state as "state: StateName", waiting as "waiting: Waiting",
                  base_branch as "base_branch: BranchName", base_commit as "base_commit: CommitId",
                  canary, calls, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens,
                  cost_micros, stop_reason as "stop_reason: Text<StopReason>", detail, ended_at,
                  proposal as "proposal: ProposalState", command as "command: Versioned<Command>",
                  outcome as "outcome: Versioned<Outcome>",
                  environment as "environment: Versioned<EnvironmentState>"
           from runs where id = any ($1) order by id"#,
        ids as _,
    )
    .try_map(|row| {
        let origin = Origin::from_parts(&row.cause, row.resumes);
        let (environment, building) = match row.environment.map(|it| it.0) {
            Some(EnvironmentState::Ready(environment)) => (Some(environment), None),
            Some(EnvironmentState::Building { step, .. }) if row.state == StateName::Running => {
                (None, Some(step))
            }
            _ => (None, None),
        };
        Ok(RunSummary {
            id: row.id,
            task: row.task_id,
            origin: origin
                .ok_or_else(|| sqlx::Error::Decode("a run has an unknown cause".into()))?,
            requester: row.requester_login,
            created_at: row.created_at,
            state: row.state,
            waiting: row.waiting,
            base_branch: row.base_branch,
            base_commit: row.base_commit,
            canary: row.canary,
            calls: from_count(row.calls),
            input_tokens: from_count(row.input_tokens),
            output_tokens: from_count(row.output_tokens),
            cache_read_tokens: from_count(row.cache_read_tokens),
            cache_write_tokens: from_count(row.cache_write_tokens),
            cost_micros: row.cost_micros.map(from_count),
            stop_reason: row.stop_reason.map(Text::into_inner),
            detail: row.detail,
            ended_at: row.ended_at,
            proposal: row.proposal,
            environment,
            building,
            parked_on: row.command.filter(|_| row.state == StateName::Parked).map(|it| it.0),
            outcome: row.outcome.map(|it| it.0),
        })
    })
    .fetch_all(db)
    .await
}
