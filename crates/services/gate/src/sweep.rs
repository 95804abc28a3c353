//! What no event announces: leases that lapse, approvals that expire, time that runs out, rows that grow old.

use airlock_domain::StopReason;
use airlock_store::Signal;
use airlock_store::audit::Entry;
use serde_json::json;
use tokio::time::Instant;

use crate::context::{GATE, Gate, Result};
use crate::run::State;
use crate::run::rows::{self, lock_runs};
use crate::{brakes, retention, spend, switch, waiting};

/// Sweeps between two rounds of the slower chores.
const CHORES_EVERY: u32 = 12;

pub(crate) async fn work(gate: &Gate) {
    let mut switch_moved = gate.signals.subscribe(|signal| signal == Signal::Controls);
    let mut chores_due = Instant::now();
    while !gate.shutdown.is_cancelled() {
        let interval = gate.config.get().gate.sweep_interval();
        let mut outcomes =
            vec![overdue(gate).await, unreported_calls(gate).await, waiting::refresh(gate).await];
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
    let mut charges = Vec::new();
    for mut run in late.bind(shortest.as_secs_f64()).fetch_all(&mut *tx).await? {
        match (run.state, run.due_at < run.now) {
            (State::Parked, true) => run.end(StopReason::ApprovalExpired, ""),
            (State::Running, true) => {
                tracing::warn!(task = %run.task, run = %run.id, "a lease lapsed");
                gate.audit
                    .write(&mut *tx, Entry::new(GATE, "grant", "lapsed").run(&run.task, run.id))
                    .await?;
                charges.push((run.thread.repo, run.charge_lost_call(config.prices().as_ref())));
                run.lapse();
            }
            _ => match run.limit_reached(&limit(run.thread.repo), false) {
                Some(reason) => run.end(reason, ""),
                None => continue,
            },
        }
        rows::transition(gate, &mut tx, &run).await?;
    }
    spend::add_all(&mut tx, charges).await?;
    Ok(tx.commit().await?)
}

/// Charges the calls of runs that were ended from outside, and whose workers never reported.
async fn unreported_calls(gate: &Gate) -> Result<()> {
    let prices = gate.config.get().prices();
    let mut tx = gate.pool.begin().await?;
    let silent = lock_runs!(
        "call_estimate > 0 and state = 'ended' and due_at < now() order by r.id limit 100"
    );
    let mut charges = Vec::new();
    for mut run in silent.fetch_all(&mut *tx).await? {
        charges.push((run.thread.repo, run.charge_lost_call(prices.as_ref())));
        rows::transition(gate, &mut tx, &run).await?;
    }
    spend::add_all(&mut tx, charges).await?;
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
    retention::enforce(gate).await?;
    // A pull request that nobody reviews sends no event.
    for repo in
        gate.config.get().repos.iter().filter(|repo| repo.policy.brake.review_baseline.is_some())
    {
        brakes::review(gate, repo.id, &repo.policy).await?;
    }
    Ok(())
}
