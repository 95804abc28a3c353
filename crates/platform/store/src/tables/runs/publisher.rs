//! What publisher reads of runs and their pushes. Its role may see only a few columns of `runs`.

use airlock_domain::{CommitId, RunId, TaskId};
use sqlx::PgExecutor;

/// Whether the run is still going under the fencing token `epoch`.
pub async fn is_leased(db: impl PgExecutor<'_>, run: RunId, epoch: i64) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"select exists (
               select from runs where id = $1 and epoch = $2 and state = 'running' and not cancelled
           ) as "leased!""#,
        run as _,
        epoch,
    )
    .fetch_one(db)
    .await
}

pub async fn last_pushed_commit(
    db: impl PgExecutor<'_>,
    task: &TaskId,
) -> sqlx::Result<Option<CommitId>> {
    sqlx::query_scalar!(
        "select commit_id from pushes where task_id = $1 order by pushed_at desc limit 1",
        task as _,
    )
    .fetch_optional(db)
    .await
}
