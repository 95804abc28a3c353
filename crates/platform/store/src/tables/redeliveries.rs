//! The `redeliveries` table: webhooks whose every delivery so far has failed. Only the replica that
//! has leased the delivery log's [cursor](super::cursors) uses it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use sqlx::PgExecutor;

#[derive(Debug, PartialEq, Eq)]
pub struct Redelivery {
    pub guid: String,
    /// The forge's id of the first failed delivery.
    pub delivery_id: u64,
    /// How often it has been requested again.
    pub attempts: u32,
}

/// Forgets the GUIDs that have `arrived`, and adds those that `failed`, each with its delivery's id.
/// A row outlives the forge's log, so a webhook whose attempts are used up never gets new ones.
pub async fn update(
    db: impl PgExecutor<'_>,
    arrived: &BTreeSet<&str>,
    failed: &BTreeMap<&str, u64>,
) -> sqlx::Result<()> {
    let arrived: Vec<_> = arrived.iter().copied().collect();
    let (guids, ids): (Vec<_>, Vec<_>) =
        failed.iter().map(|(&guid, id)| (guid, id.cast_signed())).unzip();
    sqlx::query!(
        "with forgotten as (
             delete from redeliveries where guid = any ($1) or found_at < now() - interval '7 days')
         insert into redeliveries (guid, delivery_id)
         select guid, id from unnest($2::text[], $3::bigint[]) as failed (guid, id)
         on conflict do nothing",
        arrived as _,
        guids as _,
        &ids[..],
    )
    .execute(db)
    .await
    .map(drop)
}

/// The oldest that is due, has attempts left and is still in the forge's log.
pub async fn next_due(
    db: impl PgExecutor<'_>,
    max_attempts: u32,
) -> sqlx::Result<Option<Redelivery>> {
    let row = sqlx::query!(
        "select guid, delivery_id, attempts from redeliveries
         where due_at <= now() and attempts < $1::bigint and found_at > now() - interval '3 days'
         order by delivery_id limit 1",
        i64::from(max_attempts),
    )
    .fetch_optional(db)
    .await?;
    Ok(row.map(|row| Redelivery {
        guid: row.guid,
        delivery_id: row.delivery_id.cast_unsigned(),
        attempts: row.attempts.try_into().unwrap_or(0),
    }))
}

/// Counts an attempt. The next is due after `wait`.
pub async fn count_attempt(
    db: impl PgExecutor<'_>,
    guid: &str,
    wait: Duration,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update redeliveries set attempts = attempts + 1, due_at = now() + make_interval(secs => $2)
         where guid = $1",
        guid,
        wait.as_secs_f64(),
    )
    .execute(db)
    .await
    .map(drop)
}
