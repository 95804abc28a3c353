//! What publisher reads of past proposals, their counts, and their retention.

use airlock_domain::{CommitId, RepoId, TaskId};
use airlock_grant::Grant;
use sqlx::PgExecutor;

/// Each commit that publisher pushed for a task, or set out to, with the grant behind it.
pub async fn commits_of(
    db: impl PgExecutor<'_>,
    task: &TaskId,
) -> sqlx::Result<Vec<(CommitId, Grant)>> {
    sqlx::query!(
        r#"select grant_claims as "grant_claims!",
               coalesce(commit_id, attempted_commit) as "commit!: CommitId"
           from proposals left join pushes using (run_id)
           where proposals.task_id = $1 and attempted_commit is not null"#,
        task as _,
    )
    .map(|row| (row.commit, row.grant_claims.0))
    .fetch_all(db)
    .await
}

pub struct LastPublished {
    pub grant: Grant,
    /// The reasons of its hold, if a person approved it.
    pub approved_reasons: Vec<String>,
    /// Somebody stopped the task, during this run or after it.
    pub task_stopped: bool,
}

pub async fn last_published(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    task: &TaskId,
) -> sqlx::Result<Option<LastPublished>> {
    let row = sqlx::query!(
        r#"select p.grant_claims, r.task_stopped,
               case when p.approved_by is null then '{}' else p.reasons end as "approved_reasons!"
           from proposals p join runs r on r.id = p.run_id
           where p.task_id = $1 and p.repository_id = $2 and p.state = 'published'
           order by p.run_id desc limit 1"#,
        task as _,
        repo as _,
    )
    .fetch_optional(db)
    .await?;
    Ok(row.map(|row| LastPublished {
        grant: row.grant_claims.0,
        approved_reasons: row.approved_reasons,
        task_stopped: row.task_stopped,
    }))
}

/// How many rows wait in each of publisher's queues.
pub struct QueueDepths {
    pub proposals: i64,
    pub held_proposals: i64,
    pub comments: i64,
}

pub async fn queue_depths(db: impl PgExecutor<'_>) -> sqlx::Result<QueueDepths> {
    sqlx::query_as!(
        QueueDepths,
        r#"select
               (select count(*) from proposals where state in ('ready', 'publishing')) as "proposals!",
               (select count(*) from proposals where state = 'held') as "held_proposals!",
               (select count(*) from comments where due_at is not null) as "comments!""#,
    )
    .fetch_one(db)
    .await
}

/// Deletes the change and all text of each finished proposal that is 30 days old. The row stays,
/// with its grant and its commit: it keeps the run from being submitted again, and tells a purge
/// which commits are ours.
pub async fn empty_old(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals
         set submission = null, bundle = null, judgement = null, outcome = null, title = '',
             summary = '', diff = '', reasons = '{}', card = '', pull_title = '', pull_body = '',
             replies = '[]'
         where created_at < now() - interval '30 days' and submission is not null
             and state in ('published', 'dropped') and version = settled_version",
    )
    .execute(db)
    .await?;
    Ok(())
}
