//! Commands that wait for a person's approval.

use airlock_domain::{ErrorCode, RepoId, TaskId, text};
use airlock_policy::Policy;
use airlock_policy::order::Ruling;
use airlock_proto::{Fault, v1};
use airlock_report::Content;
use airlock_store::audit::Entry;
use prost::Message as _;
use serde_json::json;

use crate::context::{Gate, Result, Tx};
use crate::reports;
use crate::run::Run;
use crate::run::rows::{self, lock_runs};

/// A person must be able to read all of what they approve.
const MAX_COMMAND_BYTES: usize = 16_000;

pub(crate) async fn park(
    gate: &Gate,
    tx: &mut Tx,
    run: &mut Run,
    command: v1::Command,
    policy: &Policy,
) -> Result<()> {
    if command.encoded_len() > MAX_COMMAND_BYTES {
        return Err(Fault::refused(
            ErrorCode::CommandTooLong,
            "The command is too long to put before a person.",
        )
        .into());
    }
    let details = json!({"argv": command.argv, "digest": command.digest(run.id)});
    run.park(command, policy.approval_expiry);
    gate.audit
        .write(
            &mut **tx,
            Entry::new("model", "command-approval", "asked")
                .run(&run.task, run.id)
                .details(details),
        )
        .await?;
    reports::send(
        tx,
        run.thread,
        format!("card:{}:{}", run.id, run.epoch),
        Content::Card(run.command_card(policy).try_into()?),
    )
    .await
}

/// Applies a ruling to the run that is parked on its code, in `repo` if one is given. `None` if no run is.
pub(crate) async fn decide(
    gate: &Gate,
    tx: &mut Tx,
    repo: Option<RepoId>,
    ruling: &Ruling,
    by: &str,
) -> Result<Option<TaskId>> {
    let parked = lock_runs!(
        "state = 'parked' and ask_code = $1 and due_at > now() and ($2::text is null or r.repository_id = $2)"
    );
    let parked = parked.bind(&ruling.code).bind(repo);
    let Some(mut run) = parked.fetch_optional(&mut **tx).await? else { return Ok(None) };
    let why = airlock_markdown::inbound::sanitize_instruction(text::head(&ruling.why, 4_000));
    let entry =
        Entry::new(by, "command-approval", if ruling.approve { "approved" } else { "rejected" });
    gate.audit
        .write(
            &mut **tx,
            entry.run(&run.task, run.id).details(json!({"digest": run.ask_digest(), "why": why})),
        )
        .await?;
    run.decide(v1::CommandDecision { approved: ruling.approve, by: by.to_owned(), why });
    rows::transition(gate, tx, &run).await?;
    Ok(Some(run.task))
}
