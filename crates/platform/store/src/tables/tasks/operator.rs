//! What the command line reads.

use airlock_domain::TaskId;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgExecutor;

#[derive(Debug, Serialize)]
pub struct TaskSummary {
    pub id: TaskId,
    /// As `owner/name`.
    pub repository: String,
    pub thread: i64,
    pub title: String,
    /// A login.
    pub requester: String,
    /// The rules that started it. Empty if a person asked for it.
    pub rules: Vec<String>,
    pub created_at: DateTime<Utc>,
    pub pull_request: Option<i64>,
    pub pull_request_url: Option<String>,
    pub closed_at: Option<DateTime<Utc>>,
    pub merged: bool,
}

/// The tasks whose id starts with `prefix`, an exact match first. None for an empty prefix.
pub async fn with_prefix(
    db: impl PgExecutor<'_>,
    prefix: &str,
    limit: u32,
) -> sqlx::Result<Vec<TaskSummary>> {
    sqlx::query_as!(
        TaskSummary,
        "select id, repository_name as repository, thread, title, requester_login as requester,
                rules, created_at, pull_request, pull_request_url, closed_at, merged
         from tasks where $1 <> '' and starts_with(id, $1) order by id = $1 desc, id limit $2",
        prefix,
        i64::from(limit),
    )
    .fetch_all(db)
    .await
}

pub async fn summaries(db: impl PgExecutor<'_>, ids: &[TaskId]) -> sqlx::Result<Vec<TaskSummary>> {
    sqlx::query_as!(
        TaskSummary,
        "select id, repository_name as repository, thread, title, requester_login as requester,
                rules, created_at, pull_request, pull_request_url, closed_at, merged
         from tasks where id = any ($1)",
        ids as _,
    )
    .fetch_all(db)
    .await
}
