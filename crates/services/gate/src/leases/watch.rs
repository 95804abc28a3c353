use std::time::Duration;

use airlock_domain::{ErrorCode, RunId};
use airlock_proto::{Fault, v1};
use airlock_store::Signal;
use futures::{Stream, stream};
use tonic::Status;

use crate::context::{Gate, Result};
use crate::run::State;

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
            return Err(Fault::passing(
                ErrorCode::ShuttingDown,
                "This replica of gate is shutting down.",
            )
            .into());
        }
        let ended = why_over(&gate, run, epoch).await?;
        let next = ended.is_none().then_some((gate, changes, HEARTBEAT));
        Ok(Some((v1::WatchResponse { ended: ended.unwrap_or_default() }, next)))
    })
}

async fn why_over(gate: &Gate, run: RunId, epoch: i64) -> Result<Option<String>> {
    let row = sqlx::query_as("select state, stop_reason from runs where id = $1 and epoch = $2")
        .bind(run.0)
        .bind(epoch);
    Ok(match row.fetch_optional(&gate.pool).await? {
        Some((State::Running, _)) => None,
        Some((State::Ended, Some(reason))) => Some(reason),
        Some((State::Parked, _)) => Some("parked".to_owned()),
        _ => Some(ErrorCode::StaleEpoch.to_string()),
    })
}
