//! The `review_statuses` table: the open pull requests that carry the second-person status.

use std::time::Duration;

use airlock_domain::{TaskId, Thread, UserId};
use sqlx::{PgConnection, PgExecutor};

use crate::column;

#[derive(Debug)]
pub struct ReviewStatus {
    pub pull: Thread,
    pub task: TaskId,
    /// Everyone who asked for one of its pushes.
    pub requesters: Vec<UserId>,
    /// The commit and the state that the forge was last given. Empty if that is not known.
    pub shown: String,
}

/// Adds a requester to the pull request's row, which is created if need be, and makes it due.
pub async fn add_requester(
    db: impl PgExecutor<'_>,
    pull: Thread,
    task: &TaskId,
    requester: UserId,
) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into review_statuses as kept (repository_id, pull_request, task_id, requesters)
         values ($1, $2, $3, array[$4::text])
         on conflict (repository_id, pull_request)
         do update set requesters = kept.requesters || excluded.requesters, due_at = now()",
        pull.repo as _,
        column::count(pull.number),
        task as _,
        requester as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

/// `false` if the pull request carries no status.
pub async fn make_due(db: impl PgExecutor<'_>, pull: Thread) -> sqlx::Result<bool> {
    let updated = sqlx::query!(
        "update review_statuses set due_at = now() where repository_id = $1 and pull_request = $2",
        pull.repo as _,
        column::count(pull.number),
    )
    .execute(db)
    .await?;
    Ok(updated.rows_affected() > 0)
}

/// Locks the next row that is due, until the end of the transaction.
pub async fn lock_due(tx: &mut PgConnection) -> sqlx::Result<Option<ReviewStatus>> {
    let row = sqlx::query!(
        r#"select repository_id, pull_request, task_id, requesters as "requesters: Vec<UserId>", shown
           from review_statuses
           where due_at <= now() order by due_at limit 1 for update skip locked"#,
    )
    .fetch_optional(tx)
    .await?;
    Ok(row.map(|row| ReviewStatus {
        pull: Thread { repo: row.repository_id, number: column::from_count(row.pull_request) },
        task: row.task_id,
        requesters: row.requesters,
        shown: row.shown,
    }))
}

pub async fn reschedule(
    db: impl PgExecutor<'_>,
    pull: Thread,
    shown: &str,
    wait: Duration,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update review_statuses set shown = $3, due_at = now() + make_interval(secs => $4)
         where repository_id = $1 and pull_request = $2",
        pull.repo as _,
        column::count(pull.number),
        shown,
        wait.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn delete(db: impl PgExecutor<'_>, pull: Thread) -> sqlx::Result<()> {
    sqlx::query!(
        "delete from review_statuses where repository_id = $1 and pull_request = $2",
        pull.repo as _,
        column::count(pull.number),
    )
    .execute(db)
    .await?;
    Ok(())
}
