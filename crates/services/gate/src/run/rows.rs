//! Runs in Postgres. A run is changed by locking its row, calling its methods and storing it.

use std::str::FromStr;
use std::time::Duration;

use airlock_domain::{
    ErrorCode, Money, ParseError, Person, RepoId, RunId, TaskId, Thread, Usage, UserId,
};
use airlock_policy::budget::Denials;
use airlock_proto::v1::Waiting;
use airlock_redact::Redactor;
use airlock_store::Signal;
use airlock_store::audit::Entry;
use airlock_store::column::{self, count, from_count};
use prost::Message;
use serde_json::json;
use sqlx::Row as _;
use sqlx::postgres::PgRow;

use super::Errand;
use super::{Base, Run, State};
use crate::context::{GATE, Gate, Result, Tx};
use crate::{reports, waiting};

/// Locks and reads the runs `r`, of tasks `t`, that meet a condition.
macro_rules! lock_runs {
    ($($condition:tt)+) => {
        sqlx::query_as::<_, $crate::run::Run>(concat!(
            "select r.id, task_id, r.repository_id, r.thread, r.requester_id, r.requester_login, t.rules, t.scope,
                resumes, traceparent, state, waiting, due_at, base_branch, base_commit, follow_up, answer_only,
                epoch, lapses, claimed_at, active_ms, calls, input_tokens, output_tokens, cache_read_tokens,
                cache_write_tokens, cost_micros, steps, denials, denials_in_a_row, ask, decision, decision_epoch,
                stop_reason, detail, cancelled, proposal, outcome, outcome_version, clock_timestamp() as now,
                    wanted_base, merges_base, merged_commit, failed_commit, review_threads, sandbox_warnings,
                call_estimate, pruned,
                exists (select from checkpoints c where c.run_id = r.id) as has_checkpoint
            from runs r join tasks t on t.id = r.task_id where ",
            $($condition)+,
            " for no key update of r"
        ))
    };
}
pub(crate) use lock_runs;

pub(crate) async fn lock(tx: &mut Tx, id: RunId) -> Result<Run> {
    let run = lock_runs!("r.id = $1").bind(id.0).fetch_optional(&mut **tx).await?;
    Ok(run.ok_or_else(|| {
        airlock_proto::Fault::not_found(ErrorCode::UnknownRun, format!("There is no run {id}."))
    })?)
}

pub(crate) struct NewRun<'a> {
    pub(crate) task: &'a TaskId,
    pub(crate) thread: Thread,
    /// Such as `mention` or `rejection`.
    pub(crate) cause: &'a str,
    pub(crate) requester: &'a Person,
    pub(crate) briefing: &'a airlock_policy::briefing::Briefing,
    pub(crate) resumes: Option<RunId>,
    pub(crate) errand: &'a Errand,
}

pub(crate) async fn enqueue(gate: &Gate, tx: &mut Tx, new: NewRun<'_>) -> Result<RunId> {
    let canary = &new.briefing.canary;
    let id = sqlx::query_scalar(
        "insert into runs (task_id, repository_id, thread, cause, requester_id, requester_login, briefing,
            comments_left_out, canary, resumes, traceparent, wanted_base, merges_base,
                           failed_commit, review_threads)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15) returning id",
    )
    .bind(new.task.as_str())
    .bind(new.thread.repo)
    .bind(count(new.thread.number))
    .bind(new.cause)
    .bind(new.requester.id)
    .bind(column::text(&new.requester.login))
    .bind(column::text(&Redactor::default().redact(&new.briefing.text)))
    .bind(count(new.briefing.left_out as u64))
    .bind(Vec::from_iter(canary.iter().copied()))
    .bind(new.resumes.map(|run| run.0))
    .bind(airlock_runtime::telemetry::traceparent())
.bind(new.errand.wanted_base.as_deref().map(column::text))
.bind(new.errand.merges_base)
.bind(&new.errand.failed_commit)
.bind(&new.errand.review_threads)
    .fetch_one(&mut **tx)
    .await?;
    let mut run = lock(tx, RunId(id)).await?;
    if !canary.is_empty() {
        tracing::warn!(task = %run.task, signals = ?canary, "the input shows signs of an injection attempt");
    }
    let details = json!({"canary": canary, "comments_left_out": new.briefing.left_out, "resumes": new.resumes});
    let entry = Entry::new(airlock_store::audit::person(new.requester), "run-queued", new.cause);
    gate.audit.write(&mut **tx, entry.run(&run.task, run.id).details(details)).await?;
    run.waiting = waiting::of(gate, tx, &run).await?;
    transition(gate, tx, &run).await?;
    Ok(run.id)
}

/// Stores a run whose state has changed, and tells everyone who waits on it or reads about it.
pub(crate) async fn transition(gate: &Gate, tx: &mut Tx, run: &Run) -> Result<()> {
    let newly_ended = save(tx, run).await?;
    if let Some(reason) = run.stop_reason.filter(|_| newly_ended) {
        let spent = super::wire_tally(&run.spent());
        tracing::info!(task = %run.task, run = %run.id, %reason, spent.calls, spent.tokens, "run ended");
        airlock_runtime::metrics::RUNS_ENDED.count([reason.as_str()]);
        let details = json!({
            "calls": spent.calls, "tokens": spent.tokens, "cost_micros": spent.cost_micros,
            "milliseconds": spent.milliseconds, "steps": run.steps, "detail": run.detail,
        });
        gate.audit
            .write(
                &mut **tx,
                Entry::new(GATE, "run-ended", reason).run(&run.task, run.id).details(details),
            )
            .await?;
    }
    let config = gate.config.get();
    let status = run.status(config.policy_of(run.thread.repo).unwrap_or(&config.policy));
    reports::send(tx, run.thread, format!("run:{}", run.id), airlock_report::Content::Status(status.try_into()?))
        .await?;
    Ok(Signal::Run(run.id).send(&mut **tx).await?)
}

/// Stores a run quietly. True if this is the first time that it is stored as ended.
pub(crate) async fn save(tx: &mut Tx, run: &Run) -> Result<bool> {
    let base = run.base.as_ref();
    let query = sqlx::query_scalar(
        "with before as (select state from runs where id = $1)
        update runs set state = $2, waiting = $3, due_at = $4, base_branch = $5, base_commit = $6, follow_up = $7,
            answer_only = $8, epoch = $9, lapses = $10, claimed_at = $11, active_ms = $12, calls = $13,
            input_tokens = $14, output_tokens = $15, cache_read_tokens = $16, cache_write_tokens = $17,
            cost_micros = $18, steps = $19, denials = $20, denials_in_a_row = $21, ask = $22, ask_code = $23,
            decision = $24, decision_epoch = $25, stop_reason = $26, detail = $27, cancelled = $28, proposal = $29,
            outcome = $30, outcome_version = $31, merged_commit = $32, shortfalls = $33, call_estimate = $34,
            ended_at = case when $2 = 'ended' then coalesce(ended_at, now()) end
        where id = $1 returning state = 'ended' and (select state <> 'ended' from before)",
    )
    .bind(run.id.0)
    .bind(run.state)
    .bind((run.state == State::Queued).then(|| waiting::name(run.waiting)))
    .bind(run.due_at)
    .bind(base.map(|base| base.branch.as_str()))
    .bind(base.map(|base| base.commit.as_str()))
    .bind(base.is_some_and(|base| base.follow_up))
    .bind(base.is_some_and(|base| base.answer_only))
    .bind(run.epoch)
    .bind(i64::from(run.lapses))
    .bind(run.claimed_at)
    .bind(count(run.active.as_millis().try_into().unwrap_or(u64::MAX)))
    .bind(count(run.calls))
    .bind(count(run.usage.input))
    .bind(count(run.usage.output))
    .bind(count(run.usage.cache_read))
    .bind(count(run.usage.cache_write))
    .bind(run.cost.map(|cost| count(cost.micros)))
    .bind(i64::from(run.steps))
    .bind(i64::from(run.denials.total))
    .bind(i64::from(run.denials.in_a_row))
    .bind(run.ask.as_ref().map(Message::encode_to_vec))
    .bind(run.ask_code())
    .bind(run.decision.as_ref().map(Message::encode_to_vec))
    .bind(run.decision_epoch)
    .bind(run.stop_reason.map(|reason| reason.as_str()))
    .bind(column::text(&run.detail))
    .bind(run.cancelled)
    .bind(run.proposal)
    .bind(run.outcome.as_ref().map(Message::encode_to_vec))
    .bind(run.outcome_version)
.bind(base.and_then(|base| base.merged.as_ref()).map(|commit| commit.as_str()))
.bind(run.sandbox_warnings.iter().map(Message::encode_to_vec).collect::<Vec<_>>())
    .bind(count(run.call_estimate));
    Ok(query.fetch_one(&mut **tx).await?)
}

impl sqlx::FromRow<'_, PgRow> for Run {
    fn from_row(row: &PgRow) -> sqlx::Result<Self> {
        let amount = |name| row.try_get(name).map(from_count);
        let small = |name| row.try_get(name).map(i32::unsigned_abs);
        let base = match (parsed(row, "base_branch")?, parsed(row, "base_commit")?) {
            (Some(branch), Some(commit)) => Some(Base {
                branch,
                commit,
                follow_up: row.try_get("follow_up")?,
                answer_only: row.try_get("answer_only")?,
                merged: parsed(row, "merged_commit")?,
            }),
            _ => None,
        };
        Ok(Self {
            id: RunId(row.try_get("id")?),
            task: row.try_get::<&str, _>("task_id")?.parse().map_err(sqlx::Error::decode)?,
            thread: Thread {
                repo: RepoId::github(row.try_get("repository_id")?),
                number: amount("thread")?,
            },
            requester: Person {
                id: UserId::github(row.try_get("requester_id")?),
                login: row.try_get("requester_login")?,
            },
            rules: row.try_get("rules")?,
            scope: row.try_get("scope")?,
            resumes: row.try_get::<Option<_>, _>("resumes")?.map(RunId),
            errand: Errand::from_row(row)?,
            sandbox_warnings: (row.try_get::<Vec<Vec<u8>>, _>("shortfalls")?.iter())
                .map(|stored| Message::decode(&stored[..]).map_err(sqlx::Error::decode))
                .collect::<sqlx::Result<_>>()?,
            traceparent: row.try_get("traceparent")?,
            has_checkpoint: row.try_get("has_checkpoint")?,
            is_pruned: row.try_get("pruned")?,
            call_estimate: amount("call_estimate")?,
            now: row.try_get("now")?,
            state: row.try_get("state")?,
            waiting: row
                .try_get::<Option<&str>, _>("waiting")?
                .map_or(Waiting::Worker, waiting::from_name),
            due_at: row.try_get("due_at")?,
            base,
            epoch: row.try_get("epoch")?,
            lapses: small("lapses")?,
            claimed_at: row.try_get("claimed_at")?,
            active: Duration::from_millis(amount("active_ms")?),
            calls: amount("calls")?,
            usage: Usage {
                input: amount("input_tokens")?,
                output: amount("output_tokens")?,
                cache_read: amount("cache_read_tokens")?,
                cache_write: amount("cache_write_tokens")?,
            },
            cost: row
                .try_get::<Option<_>, _>("cost_micros")?
                .map(|micros| Money { micros: from_count(micros) }),
            steps: small("steps")?,
            denials: Denials { in_a_row: small("denials_in_a_row")?, total: small("denials")? },
            ask: message(row, "ask")?,
            decision: message(row, "decision")?,
            decision_epoch: row.try_get("decision_epoch")?,
            stop_reason: parsed(row, "stop_reason")?,
            detail: row.try_get("detail")?,
            cancelled: row.try_get("cancelled")?,
            proposal: row.try_get("proposal")?,
            outcome: message(row, "outcome")?,
            outcome_version: row.try_get("outcome_version")?,
        })
    }
}

fn parsed<T: FromStr<Err = ParseError>>(row: &PgRow, name: &str) -> sqlx::Result<Option<T>> {
    row.try_get::<Option<&str>, _>(name)?.map(str::parse).transpose().map_err(sqlx::Error::decode)
}

fn message<T: Message + Default>(row: &PgRow, name: &str) -> sqlx::Result<Option<T>> {
    row.try_get::<Option<&[u8]>, _>(name)?.map(T::decode).transpose().map_err(sqlx::Error::decode)
}
