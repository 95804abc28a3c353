//! What the command line reads.

use airlock_domain::RepoId;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgExecutor;

#[derive(Debug, Serialize)]
pub struct Brake {
    pub repository_id: RepoId,
    pub rule: String,
    pub cause: String,
    pub engaged_at: DateTime<Utc>,
}

/// By repository, and then by rule.
pub async fn all_engaged(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<Brake>> {
    let mut brakes = sqlx::query_as!(
        Brake,
        "select repository_id, rule, cause, engaged_at from brakes where engaged order by rule"
    )
    .fetch_all(db)
    .await?;
    // Postgres would sort the ids as text.
    brakes.sort_by_key(|brake| brake.repository_id);
    Ok(brakes)
}
