//! When a run's turn comes, publisher pins its base, or says why no pull request could come of it.
//! Until then it cannot be claimed, so no money goes to a doomed run.

use std::time::Duration;

use airlock_domain::{ErrorCode, StopReason};
use airlock_proto::v1::prepare_response::Result as Prepared;
use airlock_proto::{Fault, parse, required, v1};
use airlock_runtime::clients::within;
use airlock_runtime::telemetry::continuing;
use airlock_store::Signal;
use airlock_store::tables::checkpoints;
use tracing::Instrument as _;

use crate::context::{Gate, Result, Tx};
use crate::losses::Loss;
use crate::run::rows::{self, lock_runs};
use crate::run::{Base, Run, State};
use crate::waiting::behind_another;

/// The first call for a repository clones it.
const LIMIT: Duration = Duration::from_mins(10);
const RETRY_AFTER: Duration = Duration::from_secs(2);

pub(crate) async fn work(gate: &Gate) {
    gate.worker("prepare", 8, |signal| matches!(signal, Signal::Run(_))).run(|| take(gate)).await;
}

async fn take(gate: &Gate) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let config = gate.config.get();
    let mut tx = gate.pool.begin().await?;
    let next = lock_runs!(concat!(
        "state = 'queued' and base_commit is null and due_at <= now() and r.id = (
            select next.id from unnest($1::text[]) repo (id) cross join lateral (
                select id from runs r where state = 'queued' and repository_id = repo.id
                    and base_commit is null and due_at <= now() and not ",
        behind_another!(),
        " order by id limit 1) next order by random() limit 1)"
    ));
    let repos: Vec<_> = config.repos.iter().map(|repo| repo.id).collect();
    let Some(mut run) = next.bind(repos).fetch_optional(&mut *tx).await? else { return Ok(None) };
    // Should this lapse while publisher works, a second call does no harm.
    run.due_in(config.gate.lease);
    rows::save(&mut tx, &run).await?;
    tx.commit().await?;
    let span = continuing(&run.traceparent, tracing::info_span!("prepare", task = %run.task));
    Ok(Some(prepare(gate.clone(), run).instrument(span)))
}

async fn prepare(gate: Gate, run: Run) -> Result<()> {
    let request = v1::PrepareRequest {
        thread: Some(run.thread.into()),
        task_id: run.task.to_string(),
        wanted_base: run.errand.wanted_base.clone().unwrap_or_default(),
        update: run.errand.merges_base,
    };
    let answer = gate.publisher.clone().prepare(within(LIMIT, request)).await;
    let answer = answer.map_err(Fault::from).and_then(|answer| read(answer.into_inner()));

    let mut tx = gate.pool.begin().await?;
    let mut run = rows::lock(&mut tx, run.id).await?;
    if run.state != State::Queued || run.base.is_some() {
        return Ok(());
    }
    let has_moved_on = |base: &Base| {
        run.errand.failed_commit.as_ref().is_some_and(|it| it != base.commit.as_str())
    };
    match answer {
        Ok(base) if has_moved_on(&base) => {
            run.end(
                StopReason::Answered,
                "The branch has moved on from the commit whose CI failed.",
            );
            rows::transition(&gate, &mut tx, &run).await?;
        }
        Ok(base) => {
            run.base = Some(inherit(&gate, &mut tx, &run, base).await?);
            rows::save(&mut tx, &run).await?;
            Signal::Run(run.id).send(&mut *tx).await?;
        }
        Err(fault) if fault.is_retryable() => {
            tracing::warn!(%fault, "cannot pin the base yet");
            run.due_in(RETRY_AFTER.max(gate.config.get().gate.lease / 2));
            rows::save(&mut tx, &run).await?;
        }
        Err(fault) => {
            tracing::info!(code = %fault.code(), "no pull request could come of this run");
            let reason = match fault.code() {
                ErrorCode::UpToDate => StopReason::Answered,
                _ => StopReason::CannotPublish,
            };
            run.end(reason, fault.message());
            rows::transition(&gate, &mut tx, &run).await?;
        }
    }
    Ok(tx.commit().await?)
}

fn read(answer: v1::PrepareResponse) -> Result<Base, Fault> {
    match required(answer.result, "result")? {
        Prepared::Base(base) => Ok(Base {
            branch: parse(&base.branch)?,
            commit: parse(&base.commit)?,
            follow_up: base.follow_up,
            answer_only: base.answer_only,
            merged: (!base.merged_commit.is_empty())
                .then(|| parse(&base.merged_commit))
                .transpose()?,
        }),
        Prepared::Doomed(problem) => Err(problem.into()),
    }
}

/// A checkpoint's files make sense only on their own base. A run that resumes one keeps that base,
/// unless the task's branch has moved since: then it takes the conversation alone to the new one.
async fn inherit(gate: &Gate, tx: &mut Tx, run: &Run, fresh: Base) -> Result<Base> {
    let Some(earlier) = run.resumes else { return Ok(fresh) };
    let kept = rows::lock(tx, earlier).await?.base.filter(|kept| {
        kept.commit == fresh.commit || (!fresh.follow_up && kept.branch == fresh.branch)
    });
    let loss = match (checkpoints::copy(tx, earlier, run.id, kept.is_none()).await?, kept) {
        (true, Some(kept)) => {
            return Ok(Base { commit: kept.commit, merged: kept.merged, ..fresh });
        }
        (true, None) => Loss::BranchMoved,
        (false, _) => Loss::Deleted,
    };
    loss.tell(gate, tx, run).await?;
    Ok(fresh)
}
