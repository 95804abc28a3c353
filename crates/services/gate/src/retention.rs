//! Deletes what has been kept for as long as the manual says.

use airlock_store::audit::Entry;
use airlock_store::tables::checkpoints;
use serde_json::json;

use crate::context::{GATE, Gate, Result};
use crate::run::rows::{self, lock_runs};

/// Acts must outlast the three days in which a delivery can be confirmed, or one could be acted on twice.
const INTAKE: [&str; 2] = [
    "delete from deliveries where id in (select id from deliveries
        where received_at < now() - interval '30 days' and state in ('done', 'set-aside') limit 20000)",
    "delete from acts where used_at < now() - interval '30 days'",
];

/// A proposal that may yet be rejected needs the briefing for the run that follows.
const PRUNE_RUNS: &str = "
    with old as (
        select id from runs where state = 'ended' and not pruned and ended_at < now() - interval '30 days'
            and (cancelled or proposal is null or proposal in ('published', 'dropped'))
        limit 2000 for no key update skip locked),
    deleted as (delete from steps where run_id in (select id from old))
    update runs set briefing = '', pruned = true where id in (select id from old)";

/// Each step takes a bounded number of rows, and the next round takes more.
pub(crate) async fn enforce(gate: &Gate) -> Result<()> {
    for statement in INTAKE {
        sqlx::query(statement).execute(&gate.pool).await?;
    }
    delete_checkpoints(gate).await?;
    prune_runs(gate).await
}

async fn delete_checkpoints(gate: &Gate) -> Result<()> {
    let mut tx = gate.pool.begin().await?;
    // A run that waits for its turn has yet to copy the checkpoint that it goes on from.
    let expired = lock_runs!(
        "state = 'ended' and exists (select from checkpoints c where c.run_id = r.id
            and (c.saved_at < now() - interval '7 days' or t.closed_at is not null or r.stop_reason = 'closed'))
        and not exists (select from runs next where next.task_id = r.task_id and next.resumes = r.id
            and next.state = 'queued' and next.base_commit is null)
        order by r.id limit 500"
    );
    for mut run in expired.fetch_all(&mut *tx).await? {
        // Another replica may have been quicker.
        if !checkpoints::delete(&mut *tx, run.id).await? {
            continue;
        }
        tracing::info!(task = %run.task, run = %run.id, "deleted a checkpoint");
        let entry = Entry::new(GATE, "retention", "checkpoint").run(&run.task, run.id);
        gate.audit.write(&mut *tx, entry).await?;
        let offered = run.is_resumable() && run.stop_reason.is_some_and(|it| !it.is_success());
        run.has_checkpoint = false;
        if offered {
            rows::transition(gate, &mut tx, &run).await?;
        }
    }
    Ok(tx.commit().await?)
}

async fn prune_runs(gate: &Gate) -> Result<()> {
    let mut tx = gate.pool.begin().await?;
    let runs = sqlx::query(PRUNE_RUNS).execute(&mut *tx).await?.rows_affected();
    if runs > 0 {
        tracing::info!(runs, "deleted old briefings and steps");
        let entry = Entry::new(GATE, "retention", "briefings-and-steps");
        gate.audit.write(&mut *tx, entry.details(json!({"runs": runs}))).await?;
    }
    Ok(tx.commit().await?)
}
