//! From a stored delivery to a run, or to the reason why there is none.
//!
//! `triage` reads deliveries in bulk and finishes the many that can start nothing, with no call to
//! anyone. The rest wait in `lanes`, where each becomes a `case`.

mod case;
mod checks;
mod confirm;
mod lanes;
mod orders;
mod proactive;
mod request;
mod triage;

use airlock_proto::v1::hand_in_request::Delivery;
use airlock_store::Signal;

use self::lanes::Lane;
use crate::context::{Gate, Result};

pub(crate) async fn work(gate: &Gate) {
    tokio::join!(
        triage::work(gate),
        lanes::work(gate, Lane::Urgent),
        lanes::work(gate, Lane::Ordered),
        lanes::work(gate, Lane::Assess),
    );
}

/// Stores polled events as ingest stores webhooks, so that both take one way from here.
pub(crate) async fn hand_in(gate: &Gate, deliveries: &[Delivery]) -> Result<()> {
    let mut tx = gate.pool.begin().await?;
    for Delivery { guid, event, body } in deliveries {
        sqlx::query("insert into deliveries (guid, event, body, traceparent) values ($1, $2, $3, $4) on conflict do nothing")
            .bind(guid)
            .bind(event)
            .bind(&body[..])
            .bind(airlock_runtime::telemetry::traceparent())
            .execute(&mut *tx)
            .await?;
    }
    Signal::Stored.send(&mut *tx).await?;
    Ok(tx.commit().await?)
}
