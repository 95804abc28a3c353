//! Tells gate the latest state of each proposal, until it has heard.

use std::time::Duration;

use airlock_proto::v1::outcome::State;
use airlock_proto::{Fault, v1};
use airlock_runtime::{clients, metrics, telemetry};
use tracing::Instrument as _;

use crate::context::Context;
use crate::error::Result;
use crate::publish::proposals;

const CALL_LIMIT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(1);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_mins(5);

pub(super) async fn take(cx: &Context, gate: &clients::Gate) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let due = sqlx::query_as::<_, (i64, i64, Vec<u8>, String)>(
        "update proposals set settle_at = now() + make_interval(secs => $1)
         where run_id = (
             select run_id from proposals where version > settled_version and settle_at <= now()
             order by settle_at limit 1 for update skip locked)
         returning run_id, version, outcome, traceparent",
    );
    let due = due.bind(CALL_LIMIT.as_secs_f64()).fetch_optional(&cx.pool).await?;
    let Some((run_id, version, outcome, traceparent)) = due else { return Ok(None) };
    let request =
        v1::SettleRequest { run_id, version, outcome: Some(proposals::decode(&outcome)?) };
    let span = telemetry::continuing(&traceparent, tracing::info_span!("settle", run = run_id));
    Ok(Some(settle(cx.clone(), gate.clone(), request).instrument(span)))
}

async fn settle(cx: Context, mut gate: clients::Gate, request: v1::SettleRequest) -> Result<()> {
    let (run, version) = (request.run_id, request.version);
    let state = request.outcome.as_ref().and_then(|outcome| outcome.state.as_ref()).map(label);
    let told = gate.settle(clients::within(CALL_LIMIT, request)).await.map_err(Fault::from);
    if let (Ok(_), Some(state)) = (&told, state) {
        metrics::PROPOSALS.count([state]);
    }
    let (heard, pause) = match &told {
        Ok(_) => (version, Duration::ZERO),
        Err(fault) if fault.is_retryable() => (0, PAUSE_AFTER_FAULT),
        Err(_) => (0, PAUSE_AFTER_REFUSAL),
    };
    sqlx::query(
        "update proposals
         set settled_version = greatest(settled_version, $2),
             settle_at = now() + make_interval(secs => $3)
         where run_id = $1",
    )
    .bind(run)
    .bind(heard)
    .bind(pause.as_secs_f64())
    .execute(&cx.pool)
    .await?;
    Ok(told.map(drop)?)
}

fn label(state: &State) -> &'static str {
    match state {
        State::Held(_) => "held",
        State::Approved(_) => "approved",
        State::Delayed(_) => "delayed",
        State::Published(_) => "published",
        State::Dropped(_) => "dropped",
    }
}
