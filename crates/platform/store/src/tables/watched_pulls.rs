//! The `watched_pulls` table: Airlock's open pull requests, whose CI publisher follows.

use std::time::Duration;

use airlock_domain::Thread;
use sqlx::PgExecutor;

use crate::column;

#[derive(Debug, Clone, Copy)]
pub struct WatchedPull {
    pub pull: Thread,
    /// It has left draft once. If a person puts it back, it stays there.
    pub readied: bool,
}

/// Starts to watch a pull request, or records new activity on it. It is due within `first_check`.
pub async fn watch(
    db: impl PgExecutor<'_>,
    pull: Thread,
    first_check: Duration,
) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into watched_pulls (repository_id, pull_request, due_at)
         values ($1, $2, now() + make_interval(secs => $3))
         on conflict (repository_id, pull_request) do update
         set last_activity_at = now(), due_at = least(watched_pulls.due_at, excluded.due_at)",
        pull.repo as _,
        column::count(pull.number),
        first_check.as_secs_f64(),
    )
    .execute(db)
    .await?;
    Ok(())
}

/// Takes the next pull request that is due, and schedules its next check. The wait is half the time
/// since its last activity, between `shortest_wait` and an hour. After a quiet week there is none.
pub async fn take_due(
    db: impl PgExecutor<'_>,
    shortest_wait: Duration,
) -> sqlx::Result<Option<WatchedPull>> {
    let row = sqlx::query!(
        "update watched_pulls
         set due_at = case when last_activity_at > now() - interval '7 days' then
             now() + greatest(
                 make_interval(secs => $1),
                 least((now() - last_activity_at) / 2, interval '1 hour'))
         end
         where (repository_id, pull_request) = (
             select repository_id, pull_request from watched_pulls
             where due_at <= now() order by due_at limit 1 for update skip locked)
         returning repository_id, pull_request, readied",
        shortest_wait.as_secs_f64(),
    )
    .fetch_optional(db)
    .await?;
    Ok(row.map(|row| WatchedPull {
        pull: Thread { repo: row.repository_id, number: column::from_count(row.pull_request) },
        readied: row.readied,
    }))
}

/// It is not due again until there is new activity.
pub async fn unschedule(db: impl PgExecutor<'_>, pull: Thread) -> sqlx::Result<()> {
    sqlx::query!(
        "update watched_pulls set due_at = null where repository_id = $1 and pull_request = $2",
        pull.repo as _,
        column::count(pull.number),
    )
    .execute(db)
    .await?;
    Ok(())
}

pub async fn set_readied(db: impl PgExecutor<'_>, pull: Thread) -> sqlx::Result<()> {
    sqlx::query!(
        "update watched_pulls set readied = true where repository_id = $1 and pull_request = $2",
        pull.repo as _,
        column::count(pull.number),
    )
    .execute(db)
    .await?;
    Ok(())
}
