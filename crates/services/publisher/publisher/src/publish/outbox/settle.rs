//! Sends gate the latest outcome of each proposal, and retries until gate has acknowledged it.

use std::time::Duration;

use airlock_proto::{Fault, v1};
use airlock_runtime::{clients, metrics, telemetry};
use airlock_store::tables::proposals::{self, Unsettled};
use sqlx::PgPool;
use tracing::Instrument as _;

use crate::error::Result;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_mins(5);

pub(super) async fn take(
    pool: &PgPool,
    gate: &clients::Gate,
) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let Some(due) = proposals::take_unsettled(pool, CALL_TIMEOUT).await? else { return Ok(None) };
    let span = tracing::info_span!("settle", run = due.run.0);
    let span = telemetry::continuing(&due.traceparent, span);
    Ok(Some(settle(pool.clone(), gate.clone(), due).instrument(span)))
}

async fn settle(pool: PgPool, mut gate: clients::Gate, due: Unsettled) -> Result<()> {
    let Unsettled { run, version, outcome, .. } = due;
    let state = outcome.state();
    let request = v1::SettleRequest { run_id: run.0, version, outcome: Some(outcome.into()) };
    match gate.settle(clients::within(CALL_TIMEOUT, request)).await.map_err(Fault::from) {
        Ok(_) => {
            metrics::PROPOSALS.count([state]);
            Ok(proposals::set_settled(&pool, run, version).await?)
        }
        Err(fault) => {
            let pause = if fault.is_retryable() { PAUSE_AFTER_FAULT } else { PAUSE_AFTER_REFUSAL };
            proposals::retry_settling(&pool, run, pause).await?;
            Err(fault.into())
        }
    }
}
