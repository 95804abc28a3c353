//! The `pushes` table. Publisher adds to it through [`Permit`](crate::fence::Permit), so that a
//! stop can name the pushes that it came too late for.

mod operator;

use airlock_domain::{RunId, TaskId};
use chrono::{DateTime, Utc};
use sqlx::PgExecutor;

pub use operator::*;

/// The tasks that any of `runs` has pushed for.
pub async fn tasks_pushed_by(db: impl PgExecutor<'_>, runs: &[RunId]) -> sqlx::Result<Vec<TaskId>> {
    sqlx::query_scalar!("select distinct task_id from pushes where run_id = any ($1)", runs as _)
        .fetch_all(db)
        .await
}

pub async fn tasks_pushed_since(
    db: impl PgExecutor<'_>,
    since: DateTime<Utc>,
) -> sqlx::Result<Vec<TaskId>> {
    sqlx::query_scalar!("select distinct task_id from pushes where pushed_at >= $1", since)
        .fetch_all(db)
        .await
}
