//! What the command line reads.

use airlock_domain::{RepoId, TaskId};
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgExecutor;

#[derive(Debug, Serialize)]
pub struct Candidate {
    pub id: i64,
    pub repository_id: RepoId,
    pub thread: i64,
    pub rule: String,
    pub evidence: String,
    /// `None` if the match was only observed.
    pub task: Option<TaskId>,
    pub created_at: DateTime<Utc>,
    pub marked_right: Option<bool>,
}

/// The newest first, of one repository or of all.
pub async fn latest(
    db: impl PgExecutor<'_>,
    repo: Option<RepoId>,
    only_unmarked: bool,
    limit: u32,
) -> sqlx::Result<Vec<Candidate>> {
    sqlx::query_as!(
        Candidate,
        "select id, repository_id, thread, rule, evidence, task_id as task, created_at, marked_right
         from candidates
         where ($1::text is null or repository_id = $1) and (not $2 or marked_right is null)
         order by id desc limit $3",
        repo as _,
        only_unmarked,
        i64::from(limit),
    )
    .fetch_all(db)
    .await
}

/// How many of a rule's candidates have one mark, or none.
#[derive(Debug)]
pub struct MarkCount {
    pub rule: String,
    pub marked_right: Option<bool>,
    pub count: i64,
}

pub async fn count_marks(
    db: impl PgExecutor<'_>,
    repo: Option<RepoId>,
) -> sqlx::Result<Vec<MarkCount>> {
    sqlx::query_as!(
        MarkCount,
        r#"select rule, marked_right, count(*) as "count!" from candidates
           where $1::text is null or repository_id = $1 group by rule, marked_right"#,
        repo as _,
    )
    .fetch_all(db)
    .await
}
