use std::time::Duration;

use airlock_domain::RunId;
use airlock_store::{Signal, Signals};
use anyhow::Context as _;
use sqlx::PgPool;
use airlock_command::exit::{Outcome, Status};
use airlock_command::output::{Output, dim};

use super::view::{WithSteps, write_run_heading, write_steps, write_task};
use crate::records::{Phase, Run, Step, Task};

/// In case a notification is lost.
const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// Follows the oldest unfinished run, or else the last.
pub(super) async fn follow(db: &PgPool, task: &Task, output: &Output) -> Outcome {
    let runs = Run::of_task(db, &task.id).await?;
    let current = runs.iter().find(|run| !run.has_ended()).or(runs.last());
    let current = current.context("the task has no run")?;
    let id = RunId(current.id);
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
        let run = Run::get(db, id.0).await?;
        let new_steps = Step::of_run(db, id.0, steps.last()).await?;
        let status = run.status();
        output.live(|page| {
            page.indented(|page| {
                write_steps(page, &new_steps);
                if shown.as_ref() != Some(&status) {
                    status.write(page);
                }
            });
        })?;
        steps.extend(new_steps);
        if status.phase != Phase::UnderWay {
            output.result(&WithSteps { run: run.view(), steps: &steps }, |page| {
                page.indented(|page| page.line([dim(run.spent())]));
            })?;
            return Ok(Status::fine_if(status.phase != Phase::Failed));
        }
        shown = Some(status);
        changes.wait(POLL_INTERVAL).await;
    }
}
