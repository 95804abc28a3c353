//! What the command line reads.

use std::time::Duration;

use airlock_domain::TaskId;
use sqlx::PgExecutor;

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
