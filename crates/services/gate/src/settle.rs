//! Publisher's word on what became of a proposal.

use airlock_domain::{Person, RunId};
use airlock_policy::briefing;
use airlock_proto::required;
use airlock_proto::v1::outcome::{Dropped, Published, Rejection, State};
use airlock_proto::v1;
use airlock_report::{Content, Notice};
use airlock_store::Signal;
use airlock_store::column::{self, count};

use crate::context::{Gate, Result, Tx};
use crate::follow_up::{self, Again};
use crate::reports;
use crate::run::{Run, rows};

pub(crate) async fn settle(gate: &Gate, request: v1::SettleRequest) -> Result<()> {
    let outcome = required(request.outcome.and_then(|outcome| outcome.state), "outcome")?;
    let mut tx = gate.pool.begin().await?;
    let mut run = rows::lock(&mut tx, RunId(request.run_id)).await?;
    if !run.settle(request.version, outcome.clone()) {
        return Ok(());
    }
    rows::transition(gate, &mut tx, &run).await?;
    match outcome {
        State::Published(published) => note_pull_request(&mut tx, &run, &published).await?,
        State::Dropped(Dropped { rejection: Some(rejection), .. }) => {
            revise(gate, &mut tx, &run, rejection).await?
        }
        _ => {}
    }
    Ok(tx.commit().await?)
}

async fn note_pull_request(tx: &mut Tx, run: &Run, published: &Published) -> Result<()> {
    sqlx::query("update tasks set pull_request = $2, pull_request_url = $3, opened_at = coalesce(opened_at, now()) where id = $1")
        .bind(run.task.as_str())
        .bind(count(published.pull_request))
        .bind(column::text(&published.url))
        .execute(&mut **tx)
        .await?;
    // Deliveries about the pull request may have come before this news.
    Ok(Signal::Lane.send(&mut **tx).await?)
}

/// A rejection's reason starts a follow-up run, from where the rejected one left off.
async fn revise(
    gate: &Gate,
    tx: &mut Tx,
    run: &Run,
    Rejection { by, why }: Rejection,
) -> Result<()> {
    let config = gate.config.get();
    let Some(policy) =
        config.policy_of(run.thread.repo).filter(|_| !why.trim().is_empty() && !run.cancelled)
    else {
        return Ok(());
    };
    if !follow_up::has_room(tx, &run.task, policy).await? {
        let notice = Content::Notice(Notice::FollowUpLimit { limit: policy.daily.follow_ups_per_task });
        return reports::send(tx, run.thread, format!("notice:rejection:{}", run.id), notice).await;
    }
    let by = Person::try_from(required(by, "person")?)?;
    // The work is still for whoever asked for it, and not for the one who judged it.
    let again = Again { cause: "rejection", requester: &run.requester, resume: true };
    follow_up::enqueue(gate, tx, run, again, |earlier| {
        briefing::after_rejection(earlier, &by.login, &why)
    })
    .await
    .map(drop)
}
