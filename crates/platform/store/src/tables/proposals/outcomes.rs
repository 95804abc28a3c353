//! The outbox of outcomes for gate. Only a proposal's latest is kept, with a version.

use std::time::Duration;

use airlock_domain::RunId;
use airlock_report::Outcome;
use sqlx::PgExecutor;

use crate::column::Versioned;

/// Stores the outcome under a new version, unless it is the one that was stored last.
pub async fn set_outcome(
    db: impl PgExecutor<'_>,
    run: RunId,
    outcome: &Outcome,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals set outcome = $2, version = version + 1
         where run_id = $1 and outcome is distinct from $2",
        run as _,
        Versioned(outcome) as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// An outcome that gate has not acknowledged.
pub struct Unsettled {
    pub run: RunId,
    pub version: i64,
    pub outcome: Outcome,
    pub traceparent: String,
}

/// Takes the next one that is due. No other replica takes it for `lease`.
pub async fn take_unsettled(
    db: impl PgExecutor<'_>,
    lease: Duration,
) -> sqlx::Result<Option<Unsettled>> {
    let row = sqlx::query!(
        r#"update proposals set settle_at = now() + make_interval(secs => $1)
           where run_id = (
               select run_id from proposals where version > settled_version and settle_at <= now()
               order by settle_at limit 1 for update skip locked)
           returning run_id, version, outcome as "outcome!", traceparent"#,
        lease.as_secs_f64(),
    )
    .fetch_optional(db)
    .await?;
    Ok(row.map(|row| Unsettled {
        run: row.run_id,
        version: row.version,
        outcome: row.outcome.0,
        traceparent: row.traceparent,
    }))
}

/// Records that gate has `version`. A later one is due at once.
pub async fn set_settled(db: impl PgExecutor<'_>, run: RunId, version: i64) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals set settled_version = greatest(settled_version, $2), settle_at = now()
         where run_id = $1",
        run as _,
        version,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn retry_settling(
    db: impl PgExecutor<'_>,
    run: RunId,
    wait: Duration,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals set settle_at = now() + make_interval(secs => $2) where run_id = $1",
        run as _,
        wait.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}
