//! Further runs of a task that has had one.

use airlock_domain::{Person, RunId, TaskId};
use airlock_policy::Policy;
use airlock_policy::briefing::Briefing;
use airlock_run::{Origin, Run};
use airlock_store::tables::runs::{NewRun, briefing, follow_ups_today, images};

use crate::context::{Gate, Result, Tx};
use crate::runs;

/// Whether the task may have another run today. The cap ends a loop between a model and CI, or
/// between two bots.
pub(crate) async fn has_room(tx: &mut Tx, task: &TaskId, policy: &Policy) -> Result<bool> {
    Ok(follow_ups_today(&mut **tx, task).await? < policy.daily.follow_ups_per_task.into())
}

/// Queues another run of the same kind as `earlier`. `amend` makes its briefing from the earlier
/// one. The result must be complete in itself, in case the checkpoint cannot be used.
pub(crate) async fn enqueue(
    gate: &Gate,
    tx: &mut Tx,
    earlier: &Run,
    origin: Origin,
    requester: &Person,
    amend: impl FnOnce(&mut Briefing),
) -> Result<RunId> {
    let text = briefing(&mut **tx, earlier.id).await?;
    let images = images(&mut **tx, earlier.id).await?;
    let briefing = &mut Briefing { text, images, ..Briefing::default() };
    amend(briefing);
    let Run { task, thread, kind, .. } = earlier;
    runs::enqueue(gate, tx, NewRun { task, thread: *thread, requester, origin, kind, briefing })
        .await
}
