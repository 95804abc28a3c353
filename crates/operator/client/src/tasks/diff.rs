//! All that a person needs in order to decide on a proposal. Only the diff goes to stdout.

use airlock_command::exit::{Failure, Outcome, Status};
use airlock_command::output::Output;
use airlock_markdown::exact;
use airlock_store::tables::proposals::{self, ForReview, ProposalState};
use airlock_store::tables::tasks::TaskSummary;
use serde_json::json;
use sqlx::PgPool;

pub(super) async fn diff(db: &PgPool, task: &TaskSummary, raw: bool, output: &Output) -> Outcome {
    let Some(proposal) = proposals::for_review(db, &task.id).await? else {
        return Err(Failure::failed(format!(
            "{} has no diff: it has proposed nothing, or its proposal is no longer kept",
            task.id
        )));
    };
    let ForReview { run, state, code, title, summary, replies, reasons, diff } = &proposal;
    if output.is_json() {
        let document = json!({
            "task": task.id,
            "run": run,
            "state": state,
            "code": code,
            "title": title,
            "summary": summary,
            "replies": replies,
            "reasons": reasons,
            "diff": exact::diff_as_text(diff),
        });
        output.result(&document, |_| {})?;
    } else {
        // Quoted, so that the model's lines cannot pass for ours.
        output.note("The model's title and summary:");
        for line in [title.as_str(), ""].into_iter().chain(summary.lines()) {
            output.note(format!("> {line}"));
        }
        for reply in replies {
            output.note("A reply in a review thread:");
            reply.lines().for_each(|line| output.note(format!("> {line}")));
        }
        match raw {
            true => output.data(diff)?,
            false => output.marked(&exact::diff_for_reading(diff))?,
        }
    }
    match code.as_ref().filter(|_| *state == ProposalState::Held) {
        Some(code) => {
            for reason in reasons {
                output.note(format!("Held for {reason}"));
            }
            output.note(format!(
                "`airlock approve {code}` publishes it, and `airlock reject {code} WHY` sends it back."
            ));
        }
        None => output.note(format!("This is the proposal of run {run}, which is {state}.")),
    }
    Ok(Status::Fine)
}
