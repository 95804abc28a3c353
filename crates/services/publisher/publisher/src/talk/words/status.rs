//! A run's status comment. It notifies nobody.

use airlock_domain::{StopReason, TaskId};
use airlock_proto::v1::outcome::State as Outcome;
use airlock_proto::v1::run_status::{Ended, State};
use airlock_proto::v1::{RunStatus, Waiting};

use super::sandbox_warning::sandbox_warnings;
use super::voice::{Voice, any_of, name, paragraphs, show, spent};

/// `None` for a status that this version cannot make sense of.
pub(crate) fn status(status: &RunStatus, voice: &Voice<'_>) -> Option<String> {
    let task = status.task_id.parse().ok()?;
    let stop = voice.order("stop");
    let began = status.spent.is_some_and(|spent| spent.calls > 0);
    let text = match status.state.as_ref()? {
        State::Queued(waiting) if began && *waiting == i32::from(Waiting::DailyBudget) => {
            "**Queued.** The day's budget is spent. My work is saved, and I'll go on when there is \
             more."
                .to_owned()
        }
        State::Queued(waiting) => format!("**Queued.** {}", queued((*waiting).try_into().ok()?)?),
        State::Working(_) => format!("**Working on it.** To call it off, write {stop}."),
        State::Parked(parked) => format!(
            "**Waiting for {}** to approve or reject a command. The code is {}.",
            any_of(&parked.approvers, name),
            voice.value(&parked.code)
        ),
        State::Ended(ended) => self::ended(ended, began, &task, voice)?,
    };
    let caveats = paragraphs(sandbox_warnings(&status.sandbox_warnings));
    Some(paragraphs([text, caveats, footer(status, &task, voice)]))
}

/// Whether the status has text that a model may have had a hand in.
pub(crate) fn quotes_the_model(status: &RunStatus) -> bool {
    let Some(State::Ended(ended)) = &status.state else { return false };
    match ended.stop_reason.parse() {
        // Why a change was dropped can name its files.
        Ok(StopReason::Submitted) => matches!(outcome_of(ended), Some(Outcome::Dropped(_))),
        Ok(reason) => !is_outside_cause(reason) && !ended.detail.trim().is_empty(),
        Err(_) => false,
    }
}

/// The model has no say in these, nor in their detail.
fn is_outside_cause(reason: StopReason) -> bool {
    use StopReason::{CannotPublish, Closed, Halted, Stopped};
    matches!(reason, CannotPublish | Stopped | Halted | Closed)
}

fn outcome_of(ended: &Ended) -> Option<&Outcome> {
    ended.outcome.as_ref()?.state.as_ref()
}

fn queued(waiting: Waiting) -> Option<&'static str> {
    Some(match waiting {
        Waiting::Unspecified => return None,
        Waiting::Worker => "I'll start as soon as a worker is free.",
        Waiting::Turn => "I'll start when the earlier request on this thread is done.",
        Waiting::Paused => "I'm paused, and will start when an operator resumes me.",
        Waiting::Halted => "I'm halted, and can't start until an operator resumes me.",
        Waiting::DailyBudget => "The day's budget is spent. I'll start when there is more.",
    })
}

fn ended(ended: &Ended, began: bool, task: &TaskId, voice: &Voice<'_>) -> Option<String> {
    let reason = ended.stop_reason.parse().ok()?;
    let detail = || match is_outside_cause(reason) {
        true => voice.passage(&ended.detail),
        false => voice.model_passage(&ended.detail, task),
    };
    let cause = match reason {
        StopReason::Submitted => return Some(submitted(outcome_of(ended), task, voice)),
        StopReason::Answered => {
            return Some(paragraphs(["**Answered,** with no change made.".to_owned(), detail()]));
        }
        StopReason::CannotPublish if began => "I couldn't hand in my change for a pull request.",
        StopReason::CannotPublish => "I couldn't have opened a pull request, so I didn't start.",
        StopReason::CallLimit => "I reached this run's limit on model calls.",
        StopReason::TokenLimit => "I reached this run's limit on tokens.",
        StopReason::CostLimit => "I reached this run's limit on cost.",
        StopReason::TimeLimit => "I reached this run's limit on time.",
        StopReason::Repeating => "I was going round in circles.",
        StopReason::Denials => "Too many of my commands were denied.",
        StopReason::NoProgress => "I wasn't getting anywhere.",
        StopReason::Refused => "I couldn't find a change that passes the checks.",
        StopReason::ProviderRefusal => "The model's provider declined this conversation.",
        StopReason::ModelError => "The calls to the model failed.",
        StopReason::SandboxError => "My sandbox failed.",
        StopReason::HookDenied => "The operator's filter didn't let this request through.",
        StopReason::ApprovalExpired => "Nobody decided in time on a command that needed approval.",
        StopReason::WorkerLost => "My workers kept losing this run.",
        StopReason::Stopped => "I was told to stop.",
        StopReason::Halted => "An operator halted all my work.",
        StopReason::Closed => "The issue or pull request was closed.",
    };
    let next = next_step(reason, ended.resumable, task, voice);
    // Each model call follows a checkpoint, so a run that made one has had saved work.
    let deleted = if began && !ended.resumable { "My saved work is no longer kept." } else { "" };
    Some(paragraphs([format!("**Stopped.** {cause}"), detail(), deleted.to_owned(), next]))
}

fn next_step(reason: StopReason, resumable: bool, task: &TaskId, voice: &Voice<'_>) -> String {
    let retry = voice.order("retry");
    let again = match resumable {
        true => format!(
            "write {} to go on from where I was, or {retry} to start afresh",
            voice.order("continue")
        ),
        false => format!("write {retry} to start afresh"),
    };
    match reason {
        StopReason::ProviderRefusal | StopReason::HookDenied => {
            format!("Please have an operator look at it with {} before asking again.", show(task))
        }
        StopReason::CannotPublish => format!("Once that is mended, {again}."),
        StopReason::Halted => format!("Once an operator has resumed me, {again}."),
        StopReason::Closed => format!("If it is reopened, {again}."),
        StopReason::Repeating | StopReason::NoProgress | StopReason::Refused => {
            format!("Ask again with more detail, or {again}.")
        }
        _ => format!("You can {again}."),
    }
}

fn submitted(outcome: Option<&Outcome>, task: &TaskId, voice: &Voice<'_>) -> String {
    match outcome {
        None => "**Publishing.** The change is with the last checks.".to_owned(),
        Some(Outcome::Held(held)) => format!(
            "**Waiting for {}** to approve or reject the change. Nothing has been pushed. The code \
             is {}.",
            any_of(&held.approvers, name),
            voice.value(&held.code)
        ),
        Some(Outcome::Approved(approved)) => {
            format!("**Publishing.** {} approved the change.", voice.value(&approved.by))
        }
        Some(Outcome::Delayed(delayed)) => paragraphs([
            "**Waiting to publish.** The change is ready, and I'll keep trying.".to_owned(),
            voice.passage(&delayed.message),
        ]),
        // GitHub links the number itself, so no address has to be trusted.
        Some(Outcome::Published(published)) => {
            format!("**Done.** #{} is ready for your review.", published.pull_request)
        }
        Some(Outcome::Dropped(dropped)) => match &dropped.rejection {
            Some(rejection) => format!(
                "**Not published.** {} rejected the change.",
                rejection.by.as_ref().map_or_else(|| "An operator".to_owned(), name)
            ),
            None => paragraphs([
                format!("**Not published** ({}).", voice.value(&dropped.reason)),
                voice.model_passage(&dropped.message, task),
            ]),
        },
    }
}

fn footer(status: &RunStatus, task: &TaskId, voice: &Voice<'_>) -> String {
    let rules: Vec<_> = status.rules.iter().map(|rule| voice.value(rule)).collect();
    let origin = match &rules[..] {
        [] => status.requester.as_ref().map(|requester| format!("asked by {}", name(requester))),
        [rule] => Some(format!("started by the rule {rule}")),
        _ => Some(format!("started by the rules {}", rules.join(", "))),
    };
    let spent = status.spent.iter().filter(|tally| tally.calls > 0).flat_map(spent);
    let parts: Vec<_> = [format!("Task `{task}`")].into_iter().chain(origin).chain(spent).collect();
    format!("<sub>{}</sub>", parts.join(" · "))
}
