//! What a queued run is waiting for, so that its status comment can tell the truth.

use airlock_proto::v1::Waiting;
use airlock_store::fence::Control;

use crate::context::{Gate, Result, Tx};
use crate::run::Run;
use crate::run::rows::{self, lock_runs};
use crate::spend;

/// True of a run `r` while an earlier one on its thread has not ended, or an earlier one of its
/// task may still move the task's branch.
macro_rules! behind_another {
    () => {
        "(exists (select from runs e where e.repository_id = r.repository_id and e.thread = r.thread
                and e.id < r.id and e.state <> 'ended')
        or exists (select from runs e where e.task_id = r.task_id and e.id < r.id
                and (e.state <> 'ended' or (e.proposal = 'pending' and not e.cancelled))))"
    };
}
pub(crate) use behind_another;

/// The name of what `r` waits for, given the kill switch as `$1` and the repositories with budget left as `$2`.
macro_rules! waits_for {
    () => {
        concat!(
            "case when $1 <> 'running' then $1 when r.repository_id <> all ($2) then 'daily-budget' when ",
            behind_another!(),
            " then 'turn' else 'worker' end"
        )
    };
}

const NAMES: [(Waiting, &str); 5] = [
    (Waiting::Worker, "worker"),
    (Waiting::Turn, "turn"),
    (Waiting::Paused, "paused"),
    (Waiting::Halted, "halted"),
    (Waiting::DailyBudget, "daily-budget"),
];

pub(crate) fn name(waiting: Waiting) -> &'static str {
    NAMES.iter().find(|(known, _)| *known == waiting).map_or("worker", |(_, name)| name)
}

pub(crate) fn from_name(name: &str) -> Waiting {
    NAMES.iter().find(|(_, known)| *known == name).map_or(Waiting::Worker, |(waiting, _)| *waiting)
}

pub(crate) async fn of(gate: &Gate, tx: &mut Tx, run: &Run) -> Result<Waiting> {
    let (control, funded) =
        (Control::read(&mut **tx).await?, spend::funded(&gate.config.get(), &mut **tx).await?);
    let query = sqlx::query_scalar(concat!("select ", waits_for!(), " from runs r where id = $3"));
    let name: String = query.bind(control).bind(funded).bind(run.id.0).fetch_one(&mut **tx).await?;
    Ok(from_name(&name))
}

/// Corrects the status of queued runs that now wait for something else.
pub(crate) async fn refresh(gate: &Gate) -> Result<()> {
    let mut tx = gate.pool.begin().await?;
    let (control, funded) =
        (Control::read(&mut *tx).await?, spend::funded(&gate.config.get(), &mut *tx).await?);
    let outdated = lock_runs!(concat!(
        "state = 'queued' and waiting <> ",
        waits_for!(),
        " order by r.id limit 50"
    ));
    for mut run in outdated.bind(control).bind(funded).fetch_all(&mut *tx).await? {
        run.waiting = of(gate, &mut tx, &run).await?;
        rows::transition(gate, &mut tx, &run).await?;
    }
    Ok(tx.commit().await?)
}
