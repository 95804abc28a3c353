//! The kill switch. Each action commits its flag first, and its [`Flagged::wait`] then outwaits the
//! pushes that were already in flight.

use airlock_domain::{StopReason, TaskId};
use airlock_store::audit::Entry;
use airlock_store::fence::{self, Control};
use airlock_store::{Signal, column};
use chrono::{DateTime, Utc};
use serde_json::json;

use crate::context::{Gate, Result, Tx};
use crate::run::Run;
use crate::run::rows::{self, lock_runs};

/// A stop that is written and not yet known to have taken hold.
#[must_use = "commit, then wait for pushes in flight"]
pub(crate) struct Flagged {
    /// How many runs and proposals it ended.
    pub(crate) stopped: u32,
    reach: Reach,
}

enum Reach {
    Nothing,
    /// These tasks, and those of their runs that could still have pushed.
    Tasks(Vec<TaskId>, Vec<i64>),
    EverythingSince(DateTime<Utc>),
}

impl Flagged {
    /// Commits, and returns once no push can start. Names the tasks whose push landed all the same.
    pub(crate) async fn wait(&self, gate: &Gate, tx: Tx) -> Result<Vec<TaskId>> {
        tx.commit().await?;
        let landed = match &self.reach {
            Reach::Nothing => return Ok(Vec::new()),
            Reach::Tasks(tasks, runs) => {
                for task in tasks {
                    fence::wait_for_pushes(&gate.pool, Some(task)).await?;
                }
                sqlx::query_scalar("select distinct task_id from pushes where run_id = any ($1)")
                    .bind(runs)
            }
            Reach::EverythingSince(since) => {
                fence::wait_for_pushes(&gate.pool, None).await?;
                sqlx::query_scalar("select distinct task_id from pushes where pushed_at >= $1")
                    .bind(since)
            }
        };
        Ok(landed.fetch_all(&gate.pool).await?)
    }
}

/// Ends the tasks' runs and forbids their pushes.
pub(crate) async fn stop(
    gate: &Gate,
    tx: &mut Tx,
    tasks: Vec<TaskId>,
    reason: StopReason,
    by: &str,
) -> Result<Flagged> {
    let ids: Vec<_> = tasks.iter().map(TaskId::as_str).collect();
    // First, so that a run which failed CI is queuing this moment is among those found below.
    let dismiss = sqlx::query(
        "update runs set dismissed = true
         where id in (select id from runs where task_id = any ($1) order by id for update)",
    );
    dismiss.bind(&ids).execute(&mut **tx).await?;
    let open = lock_runs!(
        "task_id = any ($1) and coalesce(proposal, 'pending') in ('pending', 'held') order by r.id"
    );
    let runs: Vec<Run> = open.bind(ids).fetch_all(&mut **tx).await?;
    let (mut stopped, ids) = (0, runs.iter().map(|run| run.id.0).collect());
    for mut run in runs {
        if run.cancel(reason, "") {
            stopped += 1;
            gate.audit
                .write(&mut **tx, Entry::new(by, "stop", reason).run(&run.task, run.id))
                .await?;
            rows::transition(gate, tx, &run).await?;
        } else {
            rows::save(tx, &run).await?;
        }
    }
    Signal::Controls.send(&mut **tx).await?;
    Ok(Flagged { stopped, reach: Reach::Tasks(tasks, ids) })
}

/// Moves the switch, and gives where it now stands: a pause does not lift a halt.
pub(crate) async fn set(
    gate: &Gate,
    tx: &mut Tx,
    wanted: Control,
    by: &str,
    reason: &str,
) -> Result<(Control, Flagged)> {
    let (current, now): (Control, _) =
        sqlx::query_as("select state, now() from controls for update").fetch_one(&mut **tx).await?;
    let control = if wanted == Control::Running { wanted } else { wanted.max(current) };
    if control == wanted {
        let update =
            sqlx::query("update controls set state = $1, set_by = $2, reason = $3, set_at = now()");
        update
            .bind(control)
            .bind(column::text(by))
            .bind(column::text(reason))
            .execute(&mut **tx)
            .await?;
    }
    tracing::warn!(by, control = control.as_str(), "the kill switch was set");
    gate.audit
        .write(
            &mut **tx,
            Entry::new(by, "control", control.as_str()).details(json!({"reason": reason})),
        )
        .await?;
    Signal::Controls.send(&mut **tx).await?;
    let flagged = match control {
        Control::Halted => {
            Flagged { stopped: halt_running(gate, tx).await?, reach: Reach::EverythingSince(now) }
        }
        Control::Running | Control::Paused => Flagged { stopped: 0, reach: Reach::Nothing },
    };
    Ok((control, flagged))
}

/// Ending a run is what kills its sandbox.
pub(crate) async fn halt_running(gate: &Gate, tx: &mut Tx) -> Result<u32> {
    let mut halted = 0;
    let running =
        lock_runs!("state = 'running' and (select state = 'halted' from controls) order by r.id");
    for mut run in running.fetch_all(&mut **tx).await? {
        run.end(StopReason::Halted, "");
        rows::transition(gate, tx, &run).await?;
        halted += 1;
    }
    Ok(halted)
}
