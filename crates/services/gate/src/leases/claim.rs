use std::time::Duration;

use airlock_config::Config;
use airlock_domain::{RunId, text};
use airlock_domain::Tally;
use airlock_proto::v1;
use airlock_runtime::telemetry::continuing;
use airlock_store::Signal;
use airlock_store::audit::Entry;
use airlock_store::fence::Control;
use airlock_store::tables::checkpoints;
use serde_json::json;
use tokio::time::Instant;
use tracing::Instrument as _;

use crate::context::{GATE, Gate, Result, Tx};
use crate::run::{Run, State, rows, wire_tally};
use crate::{grants, spend};

const LONGEST_WAIT: Duration = Duration::from_secs(20);

/// The repository with the fewest runs in progress goes first, so that none starves another.
const NEXT: &str = "
    select next.id from unnest($1::text[]) repo (id) cross join lateral (
        select id from runs where state = 'queued' and repository_id = repo.id and base_commit is not null
        order by id limit 1) next
    order by (select count(*) from runs where state = 'running' and repository_id = repo.id), random() limit 1";

pub(crate) async fn claim(gate: &Gate, worker: &str) -> Result<Option<v1::Assignment>> {
    let mut changes =
        gate.signals.subscribe(|signal| matches!(signal, Signal::Run(_) | Signal::Controls));
    let give_up = Instant::now() + LONGEST_WAIT;
    while Instant::now() < give_up && !gate.shutdown.is_cancelled() {
        let config = gate.config.get();
        let mut tx = gate.pool.begin().await?;
        match next(&config, &mut tx).await? {
            Some(run) if run.state == State::Queued => {
                let span =
                    continuing(&run.traceparent, tracing::info_span!("claim", task = %run.task));
                return assign(gate, &config, tx, run, worker).instrument(span).await.map(Some);
            }
            // Another worker was quicker.
            Some(_) => continue,
            None => tx.rollback().await?,
        }
        gate.shutdown.run_until_cancelled(changes.wait(config.gate.sweep_interval())).await;
    }
    Ok(None)
}

async fn next(config: &Config, tx: &mut Tx) -> Result<Option<Run>> {
    if Control::read(&mut **tx).await? != Control::Running {
        return Ok(None);
    }
    let funded = spend::funded(config, &mut **tx).await?;
    let Some(id) = sqlx::query_scalar(NEXT).bind(funded).fetch_optional(&mut **tx).await? else {
        return Ok(None);
    };
    // Read again under a lock, so that a halt either comes first or finds this run running.
    let control: Control =
        sqlx::query_scalar("select state from controls for share").fetch_one(&mut **tx).await?;
    match control {
        Control::Running => rows::lock(tx, RunId(id)).await.map(Some),
        Control::Paused | Control::Halted => Ok(None),
    }
}

async fn assign(
    gate: &Gate,
    config: &Config,
    mut tx: Tx,
    mut run: Run,
    worker: &str,
) -> Result<v1::Assignment> {
    let limits = config.policy_of(run.thread.repo).unwrap_or(&config.policy).run;
    run.claim(config.gate.lease);
    let lease = grants::lease(config, &limits, &run)?;
    let briefing: String = sqlx::query_scalar("select briefing from runs where id = $1")
        .bind(run.id.0)
        .fetch_one(&mut *tx)
        .await?;
    let checkpoint = checkpoints::load(&mut tx, run.id).await?;
    let base_moved = checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.base_moved);
    let details = json!({
        "epoch": run.epoch, "worker": text::head(worker, 200), "policy_digest": config.digest,
        "base_commit": run.base.as_ref().map(|base| &base.commit), "scope": run.scope,
    });
    gate.audit
        .write(
            &mut *tx,
            Entry::new(GATE, "grant", "issued").run(&run.task, run.id).details(details),
        )
        .await?;
    rows::transition(gate, &mut tx, &run).await?;
    tx.commit().await?;

    let priced = config.prices().is_some();
    let whole = limits.left(&Tally { cost: priced.then(Default::default), ..Tally::default() });
    Ok(v1::Assignment {
        run_id: run.id.0,
        epoch: run.epoch,
        task_id: run.task.to_string(),
        repository_id: run.thread.repo.qualified(),
        lease: Some(lease),
        briefing,
        checkpoint: checkpoint.map(super::checkpoint::to_wire),
        progress: Some(v1::Progress {
            calls: run.calls,
            usage: Some(run.usage.into()),
            steps: run.steps,
        }),
        answer_only: run.base.as_ref().is_some_and(|base| base.answer_only),
        decision: run.current_decision().cloned(),
        limits: Some(wire_tally(&whole)),
        traceparent: run.traceparent,
        base_moved,
    })
}
