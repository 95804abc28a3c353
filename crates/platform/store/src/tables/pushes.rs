//! The `pushes` table. Publisher adds to it through [`Permit`](crate::fence::Permit), so that a
//! stop can name the pushes that it came too late for.

use std::time::Duration;

use airlock_domain::{CommitId, RunId, TaskId};
use chrono::{DateTime, Utc};
use sqlx::PgExecutor;

pub(crate) async fn insert(
    db: impl PgExecutor<'_>,
    run: RunId,
    task: &TaskId,
    commit: &CommitId,
) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into pushes (run_id, task_id, commit_id) values ($1, $2, $3) on conflict do nothing",
        run as _,
        task.as_str(),
        commit.as_str(),
    )
    .execute(db)
    .await
    .map(drop)
}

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

/// The tasks that were pushed in the last `period`. It takes no point in time, since the caller's
/// clock need not agree with the database's.
pub async fn tasks_pushed_within(
    db: impl PgExecutor<'_>,
    period: Duration,
) -> sqlx::Result<Vec<TaskId>> {
    sqlx::query_scalar!(
        "select distinct task_id from pushes
         where pushed_at >= clock_timestamp() - make_interval(secs => $1) order by task_id",
        period.as_secs_f64(),
    )
    .fetch_all(db)
    .await
}
