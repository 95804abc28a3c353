use std::time::Duration;

use airlock_command::exit::{Outcome, Status};
use airlock_command::output::{Output, dim};
use airlock_run::StateName;
use airlock_store::tables::tasks::TaskSummary;
use airlock_store::tables::{runs, steps};
use airlock_store::{Signal, Signals};
use anyhow::Context as _;
use sqlx::PgPool;

use super::view::{WithSteps, spent, write_run_heading, write_steps, write_task};
use crate::run_status::{Phase, RunStatus, RunView};

/// In case a notification is lost.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Follows the oldest unfinished run, or else the last.
pub(super) async fn follow(db: &PgPool, task: &TaskSummary, output: &Output) -> Outcome {
    let all = runs::summaries_of_task(db, &task.id).await?;
    let current = all.iter().find(|run| run.state != StateName::Ended).or(all.last());
    let current = current.context("the task has no run")?;
    let id = current.id;
    let signals = Signals::listen(db).await?;
    let mut changes = signals.subscribe(move |signal| {
        [Signal::Run(id), Signal::Steps(id), Signal::Controls].contains(&signal)
    });
    output.live(|page| {
        write_task(page, task);
        page.gap();
        write_run_heading(page, current);
    })?;

    let (mut steps, mut shown) = (Vec::new(), None);
    loop {
        // The run is read first: once it has ended, its steps are all there.
        let run = runs::summary(db, id).await?;
        let new_steps = steps::of_run(db, id, steps.last()).await?;
        let status = RunStatus::of(&run);
        output.live(|page| {
            page.indented(|page| {
                write_steps(page, &new_steps);
                if shown.as_ref() != Some(&status) {
                    status.write(page);
                }
            });
        })?;
        steps.extend(new_steps);
        if status.phase != Phase::InProgress {
            output.result(
                &WithSteps { run: RunView::of(&run), steps: &steps, now: None },
                |page| {
                    page.indented(|page| page.line([dim(spent(&run))]));
                },
            )?;
            return Ok(Status::fine_if(status.phase != Phase::Failed));
        }
        shown = Some(status);
        changes.wait(POLL_INTERVAL).await;
    }
}
