//! The `brakes` table: each rule's circuit breaker. While one is engaged, its rule only observes.

mod operator;

use airlock_domain::RepoId;
use airlock_policy::brake::Cause;
use sqlx::PgExecutor;

pub use operator::*;

/// The ids of the repository's rules whose brake is engaged.
pub async fn engaged_rules(db: impl PgExecutor<'_>, repo: RepoId) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar!("select rule from brakes where repository_id = $1 and engaged", repo as _)
        .fetch_all(db)
        .await
}

/// `false` if it was engaged already.
pub async fn engage(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    rule: &str,
    cause: Cause,
) -> sqlx::Result<bool> {
    let done = sqlx::query!(
        "insert into brakes as b (repository_id, rule, engaged, cause) values ($1, $2, true, $3)
         on conflict (repository_id, rule) do update
         set engaged = true, cause = $3, engaged_at = now() where not b.engaged",
        repo as _,
        rule,
        cause.to_string(),
    )
    .execute(db)
    .await?;
    Ok(done.rows_affected() == 1)
}

/// `false` if it was not engaged.
pub async fn release(db: impl PgExecutor<'_>, repo: RepoId, rule: &str) -> sqlx::Result<bool> {
    let done = sqlx::query!(
        "update brakes set engaged = false, released_at = now()
         where repository_id = $1 and rule = $2 and engaged",
        repo as _,
        rule,
    )
    .execute(db)
    .await?;
    Ok(done.rows_affected() == 1)
}
