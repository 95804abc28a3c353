//! The runs that wait: which is next, and what holds each up.

use airlock_domain::{RepoId, RunId};
use airlock_report::Waiting;
use airlock_run::Run;
use sqlx::{PgConnection, PgExecutor};

use super::lifecycle::lock_all;

/// The oldest run that is due for a base, from a random one of `repos`, so that none starves another.
pub async fn lock_next_to_prepare(
    tx: &mut PgConnection,
    repos: &[RepoId],
) -> sqlx::Result<Option<Run>> {
    // The outer conditions are checked again if another replica had the row locked.
    let id = sqlx::query_scalar!(
        "select id from runs
         where state = 'queued' and base_commit is null and due_at <= now() and id = (
             select next.id from unnest($1::text[]) repo (id) cross join lateral (
                 select id from queued_runs
                 where repository_id = repo.id and base_commit is null and due_at <= now()
                     and not is_blocked
                 order by id limit 1) next
             order by random() limit 1)
         for no key update",
        repos as _,
    )
    .fetch_all(&mut *tx)
    .await?;
    Ok(lock_all(tx, &id).await?.pop())
}

/// The oldest run with a base, from the one of `repos` that has the fewest runs in progress.
pub async fn next_to_claim(
    db: impl PgExecutor<'_>,
    repos: &[RepoId],
) -> sqlx::Result<Option<RunId>> {
    sqlx::query_scalar!(
        r#"select next.id as "id!: RunId" from unnest($1::text[]) repo (id) cross join lateral (
               select id from runs
               where state = 'queued' and repository_id = repo.id and base_commit is not null
               order by id limit 1) next
           order by (select count(*) from runs where state = 'running' and repository_id = repo.id),
               random()
           limit 1"#,
        repos as _,
    )
    .fetch_optional(db)
    .await
}

/// Whether the run is queued behind an earlier run of its thread or its task.
pub async fn is_blocked(db: impl PgExecutor<'_>, run: RunId) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"select exists (select from queued_runs where id = $1 and is_blocked) as "blocked!""#,
        run as _,
    )
    .fetch_one(db)
    .await
}

/// Queued runs that are alike in all that decides what they wait for.
pub struct QueuedGroup {
    pub repo: RepoId,
    pub is_blocked: bool,
    /// What their status says.
    pub waiting: Option<Waiting>,
    pub oldest: Vec<RunId>,
}

/// The whole queue in groups, with at most `limit` ids from each.
pub async fn queued_groups(db: impl PgExecutor<'_>, limit: u16) -> sqlx::Result<Vec<QueuedGroup>> {
    sqlx::query_as!(
        QueuedGroup,
        r#"select repository_id as "repo!: RepoId", is_blocked as "is_blocked!",
               waiting as "waiting?: Waiting",
               (array_agg(id order by id))[1:$1] as "oldest!: Vec<RunId>"
           from queued_runs group by repository_id, is_blocked, waiting"#,
        i32::from(limit),
    )
    .fetch_all(db)
    .await
}

pub struct QueueDepths {
    pub queued: i64,
    pub parked: i64,
}

pub async fn queue_depths(db: impl PgExecutor<'_>) -> sqlx::Result<QueueDepths> {
    sqlx::query_as!(
        QueueDepths,
        r#"select (select count(*) from runs where state = 'queued') as "queued!",
                  (select count(*) from runs where state = 'parked') as "parked!""#
    )
    .fetch_one(db)
    .await
}
