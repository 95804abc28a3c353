//! The folded part of a status comment: what the run is doing, and its last steps.

use airlock_markdown::code_block;
use airlock_report::{Activity, Call, PastStep};

use super::phrases::{Renderer, counted};

const MAX_CALL_CHARS: usize = 150;

pub(super) fn has_model_text(activity: &Activity) -> bool {
    activity.call.is_some() || !activity.steps.is_empty()
}

/// Empty if there is nothing to show.
pub(super) fn activity(activity: &Activity, renderer: &Renderer<'_>) -> String {
    let call = |call: &Call| match renderer.withhold_model_text {
        true => String::new(),
        false => {
            let words = format!("{} {}", call.tool(), call.subject());
            renderer.sanitizer.line(&words, MAX_CALL_CHARS).into_string()
        }
    };
    let line = |PastStep { number, call: made, outcome, milliseconds }: &PastStep| {
        let seconds = format!("{}.{} s", milliseconds / 1000, milliseconds % 1000 / 100);
        format!("{number:>3}  {outcome:<6}  {seconds:>7}  {}", call(made))
    };
    let under_way = activity.call.iter().map(|made| format!("{:<20}  {}", "now", call(made)));
    let lines = Vec::from_iter(activity.steps.iter().map(line).chain(under_way));

    let count = activity.steps.last().map_or(0, |step| step.number);
    let steps = counted(count.into(), "step");
    let summary = match activity.stage {
        Some(stage) if count == 0 => format!("Now {}", stage.describe()),
        Some(stage) => format!("Now {}, after {steps}", stage.describe()),
        None if count == 0 => return String::new(),
        None if count as usize > activity.steps.len() => {
            format!("What I did: the last {} of {steps}", activity.steps.len())
        }
        None => format!("What I did: {steps}"),
    };
    let body = match lines.is_empty() {
        true => "No step yet.".to_owned(),
        false => {
            code_block("text", &Vec::from_iter(lines.iter().map(|it| it.trim_end())).join("\n"))
        }
    };
    format!("<details><summary>{summary}</summary>\n\n{body}\n\n</details>")
}
