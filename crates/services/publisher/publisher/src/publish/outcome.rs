//! Records what became of a proposal, for gate to hear.

use airlock_domain::RunId;
use airlock_grant::Grant;
use airlock_report::{Dropped, Outcome};
use airlock_store::Signal;
use airlock_store::audit::Entry;
use airlock_store::tables::proposals;
use serde_json::json;
use sqlx::PgConnection;

use crate::context::Context;
use crate::error::Result;

/// It is sent once the transaction has committed.
pub(super) async fn tell_gate(tx: &mut PgConnection, run: RunId, outcome: Outcome) -> Result<()> {
    proposals::set_outcome(&mut *tx, run, &outcome).await?;
    Ok(Signal::Outbox.send(tx).await?)
}

/// Drops a proposal whose row the caller has locked.
pub(super) async fn abandon(
    cx: &Context,
    tx: &mut PgConnection,
    grant: &Grant,
    by: &str,
    mut dropped: Dropped,
) -> Result<()> {
    let was_pushed = proposals::set_dropped(tx, grant.run).await?;
    if was_pushed {
        dropped.message += " Its commit had been pushed already.";
    }
    let details = json!({"message": dropped.message});
    let entry = Entry::new(by, "drop-proposal", dropped.reason.as_str()).details(details);
    cx.audit.write(&mut *tx, entry.run(&grant.task, grant.run)).await?;
    tell_gate(tx, grant.run, Outcome::Dropped(dropped)).await
}
