//! The `acts` table: the idempotency keys of what people did, so that nothing is acted on twice.

use airlock_domain::RepoId;
use airlock_policy::act::Act;
use chrono::{DateTime, Utc};
use sqlx::PgExecutor;

/// The `repeatable_at` of each recorded act that has this one's key.
pub async fn with_same_key(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    act: &Act,
) -> sqlx::Result<Vec<Option<DateTime<Utc>>>> {
    sqlx::query_scalar!(
        "select repeatable_at from acts where repository_id = $1 and key = $2",
        repo as _,
        act.key,
    )
    .fetch_all(db)
    .await
}

pub async fn insert(db: impl PgExecutor<'_>, repo: RepoId, act: &Act) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into acts (repository_id, key, repeatable_at) values ($1, $2, $3)",
        repo as _,
        act.key,
        act.repeatable_at,
    )
    .execute(db)
    .await
    .map(drop)
}

/// Acts must outlast the three days in which a delivery can be confirmed, or one could be acted on
/// twice.
pub async fn delete_old(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    sqlx::query!("delete from acts where used_at < now() - interval '30 days'")
        .execute(db)
        .await
        .map(drop)
}
