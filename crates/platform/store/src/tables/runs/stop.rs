//! The runs that a stop, a halt or a purge ends.

use airlock_domain::{RunId, TaskId};
use airlock_run::Run;
use sqlx::{PgConnection, PgExecutor};

use super::lifecycle::lock_all;

/// Records on every run of the tasks that its task was stopped, after which CI starts no work.
pub async fn mark_tasks_stopped(tx: &mut PgConnection, tasks: &[TaskId]) -> sqlx::Result<()> {
    sqlx::query!(
        "update runs set task_stopped = true
         where id in (select id from runs where task_id = any ($1) order by id for update)",
        tasks as _,
    )
    .execute(tx)
    .await
    .map(drop)
}

/// Whether the task was stopped during or after its latest run. Takes a lock that makes a
/// concurrent [`mark_tasks_stopped`] wait.
pub async fn is_task_stopped(tx: &mut PgConnection, task: &TaskId) -> sqlx::Result<bool> {
    let latest = sqlx::query_scalar!(
        r#"select task_stopped or cancelled as "stopped!" from runs
           where task_id = $1 order by id desc limit 1 for update"#,
        task.as_str(),
    );
    Ok(latest.fetch_optional(tx).await?.unwrap_or(true))
}

/// A run that does not exist counts as cancelled.
pub(crate) async fn is_cancelled(db: impl PgExecutor<'_>, run: RunId) -> sqlx::Result<bool> {
    let cancelled = sqlx::query_scalar!("select cancelled from runs where id = $1", run as _);
    Ok(cancelled.fetch_optional(db).await?.unwrap_or(true))
}

/// The tasks' runs that may yet lead to a push: all whose proposal is not published or dropped.
pub async fn lock_unsettled(tx: &mut PgConnection, tasks: &[TaskId]) -> sqlx::Result<Vec<Run>> {
    let ids = sqlx::query_scalar!(
        "select id from runs
         where task_id = any ($1) and coalesce(proposal, 'pending') in ('pending', 'held')
         order by id for no key update",
        tasks as _,
    )
    .fetch_all(&mut *tx)
    .await?;
    lock_all(tx, &ids).await
}

/// Every running run if the kill switch is at `halted`, and otherwise none.
pub async fn lock_running_during_halt(tx: &mut PgConnection) -> sqlx::Result<Vec<Run>> {
    let ids = sqlx::query_scalar!(
        "select id from runs where state = 'running' and (select state = 'halted' from controls)
         order by id for no key update"
    )
    .fetch_all(&mut *tx)
    .await?;
    lock_all(tx, &ids).await
}

/// The tasks with a run that has not ended, or a proposal that may yet be pushed.
pub async fn live_tasks(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<TaskId>> {
    sqlx::query_scalar!(
        r#"select task_id as "task!: TaskId" from runs where state <> 'ended'
           union select task_id from runs where proposal in ('pending', 'held') and not cancelled
           order by 1"#
    )
    .fetch_all(db)
    .await
}
