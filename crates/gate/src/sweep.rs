//! What no event announces: leases that lapse, approvals that expire, time that runs out, rows that grow old.

use airlock_domain::StopReason;
use airlock_store::Signal;
use airlock_store::audit::Entry;
use serde_json::json;
use tokio::time::Instant;

use crate::context::{GATE, Gate, Result};
use crate::run::State;
use crate::run::rows::{self, lock_runs};
use crate::{brakes, switch, waiting};

/// Each removes a bounded number of rows. Acts must outlast the three days in which a
/// delivery can be confirmed, or one could be acted on twice.
const RETENTION: [&str; 3] = [
    "delete from deliveries where id in (select id from deliveries
        where received_at < now() - interval '30 days' and state in ('done', 'set-aside') limit 20000)",
    "delete from acts where used_at < now() - interval '30 days'",
    "delete from checkpoints c using runs r, tasks t where r.id = c.run_id and t.id = r.task_id and r.state = 'ended'
        and (c.saved_at < now() - interval '7 days' or t.closed_at is not null or r.stop_reason = 'closed')",
];

/// Sweeps between two rounds of the slower chores.
const CHORES_EVERY: u32 = 12;

pub(crate) async fn work(gate: &Gate) {
    let mut switch_moved = gate.signals.subscribe(|signal| signal == Signal::Controls);
    let mut chores_due = Instant::now();
    while !gate.shutdown.is_cancelled() {
        let interval = gate.config.get().gate.sweep_interval();
        let mut outcomes = vec![overdue(gate).await, waiting::refresh(gate).await];
        if Instant::now() >= chores_due {
            chores_due = Instant::now() + interval * CHORES_EVERY;
            outcomes.push(chores(gate).await);
        }
        for error in outcomes.into_iter().filter_map(Result::err) {
            tracing::warn!(%error, "the sweep failed");
        }
        gate.shutdown.run_until_cancelled(switch_moved.wait(interval)).await;
    }
}

async fn overdue(gate: &Gate) -> Result<()> {
    let config = gate.config.get();
    let limit = |repo| config.policy_of(repo).unwrap_or(&config.policy).run;
    let shortest = config
        .repos
        .iter()
        .map(|repo| repo.policy.run.time)
        .min()
        .unwrap_or(config.policy.run.time);
    let mut tx = gate.pool.begin().await?;
    // The command line sets the switch itself when no gate answers.
    switch::halt_running(gate, &mut tx).await?;
    let late = lock_runs!(
        "state in ('running', 'parked')
            and (due_at < now() or active_ms / 1000.0 + extract(epoch from now() - claimed_at) >= $1) order by r.id"
    );
    for mut run in late.bind(shortest.as_secs_f64()).fetch_all(&mut *tx).await? {
        match (run.state, run.due_at < run.now) {
            (State::Parked, true) => run.end(StopReason::ApprovalExpired, ""),
            (State::Running, true) => {
                tracing::warn!(task = %run.task, run = %run.id, "a lease lapsed");
                gate.audit
                    .write(&mut *tx, Entry::new(GATE, "grant", "lapsed").run(&run.task, run.id))
                    .await?;
                run.lapse();
            }
            _ => match run.limit_reached(&limit(run.thread.repo), false) {
                Some(reason) => run.end(reason, ""),
                None => continue,
            },
        }
        rows::transition(gate, &mut tx, &run).await?;
    }
    Ok(tx.commit().await?)
}

async fn expire_deliveries(gate: &Gate) -> Result<()> {
    let mut tx = gate.pool.begin().await?;
    let expired = sqlx::query_as::<_, (String, String)>(
        "update deliveries set state = 'set-aside', verdict = 'rejected', reason = 'expired'
         where state in ('urgent', 'ordered', 'assess') and received_at < now() - interval '3 days'
         returning guid, event",
    );
    for (guid, event) in expired.fetch_all(&mut *tx).await? {
        let details = json!({"delivery": guid, "event": event, "reason": "expired"});
        gate.audit
            .write(&mut *tx, Entry::new(GATE, "decision", "rejected").details(details))
            .await?;
    }
    Ok(tx.commit().await?)
}

async fn chores(gate: &Gate) -> Result<()> {
    expire_deliveries(gate).await?;
    for statement in RETENTION {
        sqlx::query(statement).execute(&gate.pool).await?;
    }
    // A pull request that nobody reviews sends no event.
    for repo in
        gate.config.get().repos.iter().filter(|repo| repo.policy.brake.review_baseline.is_some())
    {
        brakes::review(gate, repo.id, &repo.policy).await?;
    }
    Ok(())
}
