//! What a run is doing and has done, for `airlock tasks` and its status comment.

use airlock_domain::text;
use airlock_proto::v1;
use airlock_report::{Activity, Call, PastStep, StepResult};
use airlock_run::{Doing, Live, Run};
use airlock_store::Signal;
use airlock_store::column::{self, from_count};
use airlock_store::tables::runs;
use airlock_store::tables::steps::{self, Step, StepOutcome};

use crate::context::{Result, Tx};

pub(crate) const MAX_TOOL_BYTES: usize = 80;
pub(crate) const MAX_ARGUMENT_BYTES: usize = 4_000;

/// Stores what a worker says that it is doing, and gives whether the status comment is due an edit.
pub(crate) async fn note(tx: &mut Tx, run: &Run, reported: Option<&v1::Doing>) -> Result<bool> {
    let Some(doing) = reported.and_then(parse).filter(|_| run.is_running()) else {
        return Ok(false);
    };
    let earlier = runs::last_live(&mut **tx, run.id).await?;
    let mut live = Live::next(earlier.clone(), doing, run);
    let is_due = live.take_turn(run.spent().time);
    if earlier.as_ref() != Some(&live) {
        runs::save_live(&mut **tx, run.id, &live).await?;
        Signal::Steps(run.id).send(&mut **tx).await?;
    }
    Ok(is_due)
}

fn parse(v1::Doing { stage, tool, arguments }: &v1::Doing) -> Option<Doing> {
    let bounded = |whole: &str, max| column::text(text::head(whole, max)).into_owned();
    Some(Doing {
        stage: stage.parse().ok()?,
        tool: bounded(tool, MAX_TOOL_BYTES),
        arguments: bounded(arguments, MAX_ARGUMENT_BYTES),
    })
}

/// The run must have been saved.
pub(crate) async fn of(tx: &mut Tx, run: &Run) -> Result<Activity> {
    let is_quick = run.spent().time < Live::FIRST_SHOWN_AFTER;
    // Publisher reads the workflows before it posts a model's words. That should not delay the push
    // of a quick run, whose comment is about to be edited again.
    let is_being_published =
        run.ending().and_then(|it| it.proposal.as_ref()).is_some_and(|it| it.outcome.is_none());
    if is_quick && (run.counters.steps == 0 || run.is_running() || is_being_published) {
        return Ok(Activity::default());
    }
    let doing = runs::current_live(&mut **tx, run.id).await?.map(|live| live.doing);
    let steps = steps::latest(&mut **tx, run.id, Activity::MAX_STEPS).await?;
    Ok(Activity {
        stage: doing.as_ref().map(|doing| doing.stage),
        call: doing
            .filter(|it| !it.tool.is_empty())
            .map(|it| Call::of_step(&it.tool, &it.arguments)),
        steps: steps.iter().map(past).collect(),
    })
}

fn past(step: &Step) -> PastStep {
    PastStep {
        number: step.number.unsigned_abs(),
        call: Call::of_step(&step.tool, &step.arguments),
        outcome: match step.outcome {
            StepOutcome::Ok => StepResult::Ok,
            StepOutcome::Failed => StepResult::Failed,
            StepOutcome::Denied => StepResult::Denied,
        },
        milliseconds: from_count(step.milliseconds),
    }
}
