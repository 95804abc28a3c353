//! Further runs of a task that has had one.

use airlock_domain::{Person, RunId, TaskId, Thread};
use airlock_policy::Policy;
use airlock_policy::briefing::Briefing;
use airlock_store::column::count;

use crate::context::{Gate, Result, Tx};
use crate::run::Run;
use crate::run::rows::{self, NewRun, lock_runs};

/// Whether the task may have another run today. The cap keeps a quarrel with a model, or two bots, from going on all night.
pub(crate) async fn has_room(tx: &mut Tx, task: &TaskId, policy: &Policy) -> Result<bool> {
    let today = sqlx::query_scalar(
        "select count(*) from runs where task_id = $1 and created_at >= date_trunc('day', now(), 'utc')
            and id > (select min(id) from runs where task_id = $1)",
    );
    let follow_ups: i64 = today.bind(task.as_str()).fetch_one(&mut **tx).await?;
    Ok(follow_ups < policy.daily.follow_ups_per_task.into())
}

/// Whether the last word on the task was a stop. The lock holds off one that comes now.
pub(crate) async fn is_dismissed(tx: &mut Tx, task: &TaskId) -> Result<bool> {
    let latest = sqlx::query_scalar(
        "select dismissed or cancelled from runs where task_id = $1 order by id desc limit 1 for update",
    );
    Ok(latest.bind(task.as_str()).fetch_optional(&mut **tx).await?.unwrap_or(true))
}

pub(crate) async fn latest_on_thread(tx: &mut Tx, thread: Thread) -> Result<Option<Run>> {
    let latest = lock_runs!("r.repository_id = $1 and r.thread = $2 order by r.id desc limit 1");
    Ok(latest.bind(thread.repo).bind(count(thread.number)).fetch_optional(&mut **tx).await?)
}

pub(crate) async fn latest_of_task(tx: &mut Tx, task: &TaskId) -> Result<Option<Run>> {
    Ok(lock_runs!("task_id = $1 order by r.id desc limit 1")
        .bind(task.as_str())
        .fetch_optional(&mut **tx)
        .await?)
}

pub(crate) struct Again<'a> {
    pub(crate) cause: &'a str,
    pub(crate) requester: &'a Person,
    /// Go on from the earlier run's checkpoint.
    pub(crate) resume: bool,
}

/// Queues another run after `earlier`. `amend` makes its briefing from that run's, which stays as
/// it was frozen, and is whole in itself in case the checkpoint cannot be used.
pub(crate) async fn enqueue(
    gate: &Gate,
    tx: &mut Tx,
    earlier: &Run,
    Again { cause, requester, resume }: Again<'_>,
    amend: impl FnOnce(&str) -> String,
) -> Result<RunId> {
    let frozen = sqlx::query_scalar("select briefing from runs where id = $1").bind(earlier.id.0);
    let frozen: String = frozen.fetch_one(&mut **tx).await?;
    let briefing = &Briefing { text: amend(&frozen), ..Briefing::default() };
    let resumes = resume.then_some(earlier.id);
    rows::enqueue(
        gate,
        tx,
        NewRun {
            task: &earlier.task,
            thread: earlier.thread,
            cause,
            requester,
            briefing,
            resumes,
            errand: &earlier.errand,
        },
    )
    .await
}
