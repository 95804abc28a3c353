//! All that a person needs in order to decide on a proposal. Only the diff goes to stdout.

use airlock_markdown::exact;
use serde::Serialize;
use sqlx::{FromRow, PgPool};
use airlock_command::exit::{Failure, Outcome, Status};
use airlock_command::output::Output;

use crate::records::Task;

#[derive(FromRow, Serialize)]
struct Proposal {
    task: String,
    run: i64,
    state: String,
    code: Option<String>,
    title: String,
    summary: String,
    /// What goes to review threads.
    replies: Vec<String>,
    /// Those of its last hold.
    reasons: Vec<String>,
    #[serde(serialize_with = "as_text")]
    diff: Vec<u8>,
}

fn as_text<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&exact::diff_as_text(bytes))
}

pub(super) async fn diff(db: &PgPool, task: &Task, raw: bool, output: &Output) -> Outcome {
    let query = "select task_id as task, run_id as run, state, code, title, summary, reasons, diff,
                     array(select reply ->> 'text' from jsonb_array_elements(replies) reply) as replies
                 from proposals where task_id = $1 order by run_id desc limit 1";
    let proposal: Option<Proposal> =
        sqlx::query_as(query).bind(&task.id).fetch_optional(db).await?;
    let Some(proposal) = proposal else {
        return Err(Failure::failed(format!(
            "{} has no diff: it has proposed nothing, or its proposal is no longer kept",
            task.id
        )));
    };
    let Proposal { run, state, code, title, summary, replies, reasons, diff, .. } = &proposal;
    if output.is_json() {
        output.result(&proposal, |_| {})?;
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
    match code.as_ref().filter(|_| state == "held") {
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
