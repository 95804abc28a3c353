//! Tasks in Postgres.

use airlock_domain::{Person, TaskId, Thread, text};
use airlock_policy::Rule;
use airlock_store::column::{self, count};
use sqlx::PgExecutor;

use crate::context::{Result, Tx};

pub(crate) struct NewTask<'a> {
    pub(crate) thread: Thread,
    /// The name of the act that asked for it.
    pub(crate) trigger: &'a str,
    pub(crate) repository_name: &'a str,
    pub(crate) title: &'a str,
    pub(crate) requester: &'a Person,
    /// The rules that matched, if nobody asked.
    pub(crate) rules: &'a [&'a Rule],
}

pub(crate) async fn create(tx: &mut Tx, new: NewTask<'_>) -> Result<TaskId> {
    let id = TaskId::derive(new.thread.repo, new.thread.number, new.trigger);
    let scope: Vec<&String> = new.rules.iter().flat_map(|rule| rule.paths.patterns()).collect();
    sqlx::query(
        "insert into tasks (id, repository_id, repository_name, thread, title, requester_id, requester_login, rules, scope)
        values ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
    )
    .bind(id.as_str())
    .bind(new.thread.repo)
    .bind(column::text(new.repository_name))
    .bind(count(new.thread.number))
    .bind(column::text(text::head(new.title, 1_000)))
    .bind(new.requester.id)
    .bind(column::text(&new.requester.login))
    .bind(new.rules.iter().map(|rule| rule.id.as_str()).collect::<Vec<_>>())
    .bind((!new.rules.is_empty()).then_some(scope))
    .execute(&mut **tx)
    .await?;
    Ok(id)
}

/// The task whose pull request this thread is.
pub(crate) async fn of_pull_request(
    db: impl PgExecutor<'_>,
    thread: Thread,
) -> Result<Option<TaskId>> {
    Ok(ids(db, "select id from tasks where repository_id = $1 and pull_request = $2", thread)
        .await?
        .pop())
}

/// The tasks that were asked for on this thread, or whose pull request it is.
pub(crate) async fn of_thread(db: impl PgExecutor<'_>, thread: Thread) -> Result<Vec<TaskId>> {
    ids(
        db,
        "select id from tasks where repository_id = $1 and (thread = $2 or pull_request = $2)",
        thread,
    )
    .await
}

/// Whether a task of this thread has a pull request that is still open.
pub(crate) async fn has_open_pull_request(db: impl PgExecutor<'_>, thread: Thread) -> Result<bool> {
    let open =
        "select id from tasks where repository_id = $1 and (thread = $2 or pull_request = $2)
        and pull_request is not null and closed_at is null";
    Ok(!ids(db, open, thread).await?.is_empty())
}

pub(crate) async fn requester(db: impl PgExecutor<'_>, task: &TaskId) -> Result<Person> {
    let query = sqlx::query_as("select requester_id, requester_login from tasks where id = $1");
    let (id, login) = query.bind(task.as_str()).fetch_one(db).await?;
    Ok(Person { id: airlock_domain::UserId::github(id), login })
}

pub(crate) async fn started_today(db: impl PgExecutor<'_>, thread: Thread) -> Result<usize> {
    let today = "select id from tasks where repository_id = $1 and thread = $2 and created_at >= date_trunc('day', now(), 'utc')";
    Ok(ids(db, today, thread).await?.len())
}

/// Whether publisher may have opened the task's pull request without gate having heard of it yet.
pub(crate) async fn is_being_published(db: impl PgExecutor<'_>, task: &TaskId) -> Result<bool> {
    let query = sqlx::query_scalar(
        "select exists (select from tasks t join pushes p on p.task_id = t.id join runs r on r.id = p.run_id
            where t.id = $1 and t.pull_request is null and r.proposal is distinct from 'dropped')",
    );
    Ok(query.bind(task.as_str()).fetch_one(db).await?)
}

async fn ids(db: impl PgExecutor<'_>, query: &'static str, thread: Thread) -> Result<Vec<TaskId>> {
    let ids: Vec<String> = sqlx::query_scalar(query)
        .bind(thread.repo)
        .bind(count(thread.number))
        .fetch_all(db)
        .await?;
    Ok(ids.iter().map(|id| airlock_proto::parse(id)).collect::<Result<_, _>>()?)
}
