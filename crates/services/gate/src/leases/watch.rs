//! Tells a worker and its sandbox's runner, as it happens, whether their lease still holds.

use std::time::Duration;

use airlock_domain::{ErrorCode, RunId};
use airlock_proto::v1::watch_response::{Held, Lease, Parked, Stale};
use airlock_proto::{Fault, v1};
use airlock_run::StateName;
use airlock_store::Signal;
use airlock_store::tables::runs;
use futures::{Stream, stream};
use tonic::Status;

use crate::context::{Gate, Result};

const HEARTBEAT: Duration = Duration::from_secs(5);

pub(crate) fn watch(
    gate: Gate,
    run: RunId,
    epoch: i64,
) -> impl Stream<Item = Result<v1::WatchResponse, Status>> {
    let changes = gate.signals.subscribe(move |signal| signal == Signal::Run(run));
    stream::try_unfold(Some((gate, changes, Duration::ZERO)), move |watching| async move {
        let Some((gate, mut changes, wait)) = watching else { return Ok(None) };
        if gate.shutdown.run_until_cancelled(changes.wait(wait)).await.is_none() {
            let message = "This replica of gate is shutting down.";
            return Err(Fault::transient(ErrorCode::ShuttingDown, message).into());
        }
        let lease = read(&gate, run, epoch).await?;
        let next = matches!(lease, Lease::Held(_)).then_some((gate, changes, HEARTBEAT));
        Ok(Some((v1::WatchResponse { lease: Some(lease) }, next)))
    })
}

async fn read(gate: &Gate, run: RunId, epoch: i64) -> Result<Lease> {
    Ok(match runs::state_at_epoch(&gate.pool, run, epoch).await? {
        Some((StateName::Running, _)) => Lease::Held(Held {}),
        Some((StateName::Ended, Some(reason))) => Lease::StopReason(reason.to_string()),
        Some((StateName::Parked, _)) => Lease::Parked(Parked {}),
        _ => Lease::Stale(Stale {}),
    })
}
