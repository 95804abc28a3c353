//! Orders about work that exists: stop, pause, halt, continue, retry, approve and reject.

use airlock_domain::{Person, StopReason};
use airlock_policy::act::Act;
use airlock_policy::admission::{Command, Decision, Refusal};
use airlock_policy::event::Verdict;
use airlock_policy::order::Ruling;
use airlock_policy::{Access, briefing};
use airlock_proto::v1;
use airlock_report::Notice;
use airlock_run::Origin;
use airlock_runtime::clients::within;
use airlock_store::audit::Entry;
use airlock_store::column::count;
use airlock_store::fence::Control;
use airlock_store::tables::{runs, tasks};
use serde_json::json;

use super::case::Case;
use super::confirm::Confirmed;
use super::lanes::{Lane, Next};
use super::request::Capped;
use crate::context::{GATE, PUBLISHER_LIMIT, Result, Tx};
use crate::{approvals, follow_up, kill_switch};

/// What is done on a delivery's word alone, because it can only stop work, and must work while GitHub's API is down.
pub(super) async fn unconfirmed(case: &Case<'_>) -> Result<Next> {
    match case.decide(Access::Unknown) {
        Decision::Closed => closed(case).await,
        Decision::Obey(_, command) if command.only_stops_work() => stop_work(case, &command).await,
        // The policy has changed since triage.
        _ => Ok(Next::MoveTo(Lane::Ordered)),
    }
}

pub(super) async fn obey(
    case: &Case<'_>,
    _: &Confirmed,
    person: &Person,
    command: &Command,
) -> Result<Next> {
    match command {
        Command::Stop | Command::Pause | Command::Halt => stop_work(case, command).await,
        Command::Continue | Command::Retry => again(case, person, command).await,
        Command::Decide(ruling) => rule(case, ruling, command).await,
    }
}

pub(super) async fn refuse(case: &Case<'_>, _: &Confirmed, refusal: Refusal) -> Result<Next> {
    let mut tx = case.begin().await?;
    if !case.use_up(&mut tx, &case.act_of_sender()).await? {
        return case.duplicate(tx).await;
    }
    let notice = match refusal {
        Refusal::NotAnOperator => Notice::NotAnOperator,
        Refusal::NotAnApprover => Notice::NotAnApprover,
        Refusal::CodeMissing => Notice::CodeMissing,
        Refusal::ResumeByComment => Notice::ResumeElsewhere,
        Refusal::NoWriteAccess => Notice::NoWriteAccess,
        Refusal::Edited => Notice::Edited,
    };
    case.react(&mut tx).await?;
    case.answer(&mut tx, notice).await?;
    case.finish(tx, Verdict::Rejected, refusal.as_str()).await
}

async fn closed(case: &Case<'_>) -> Result<Next> {
    let mut tx = case.begin().await?;
    if tasks::of_thread(&mut *tx, case.event.thread).await?.is_empty()
        && !has_overtaken(case, &mut tx).await?
    {
        return case.finish(tx, Verdict::Ignored, "no-task").await;
    }
    end_work_once(case, tx, &case.act_of_sender().unconfirmed()).await?;
    // Whether it was merged is for GitHub to say, and that can take its time.
    Ok(Next::MoveTo(Lane::Ordered))
}

/// A closing jumps the queue, so in its own turn it ends the work of the requests that it overtook.
pub(super) async fn closed_in_turn(case: &Case<'_>) -> Result<()> {
    end_work_once(case, case.begin().await?, &case.act_of_sender()).await
}

async fn end_work_once(case: &Case<'_>, mut tx: Tx, closing: &Act) -> Result<()> {
    if case.use_up(&mut tx, closing).await? {
        let tasks = tasks::of_thread(&mut *tx, case.event.thread).await?;
        kill_switch::stop(case.gate, &mut tx, tasks, StopReason::Closed, &case.sender())
            .await?
            .wait(case.gate, tx)
            .await?;
    }
    Ok(())
}

async fn has_overtaken(case: &Case<'_>, tx: &mut Tx) -> Result<bool> {
    let earlier = sqlx::query_scalar(
        "select exists (select from deliveries where state = 'ordered' and repository_id = $1 and thread = $2 and id < $3)",
    );
    let thread = case.event.thread;
    let earlier = earlier.bind(thread.repo).bind(count(thread.number)).bind(case.delivery.id);
    Ok(earlier.fetch_one(&mut **tx).await?)
}

async fn stop_work(case: &Case<'_>, command: &Command) -> Result<Next> {
    let (gate, by, mut tx) = (case.gate, &case.sender(), case.begin().await?);
    if !case.use_up(&mut tx, &case.act_of_sender().unconfirmed()).await? {
        return case.duplicate(tx).await;
    }
    case.react(&mut tx).await?;
    let notice = if *command == Command::Stop {
        let overtaken = drop_earlier_requests(case, &mut tx).await?;
        let tasks = tasks::of_thread(&mut *tx, case.event.thread).await?;
        let flagged = kill_switch::stop(gate, &mut tx, tasks, StopReason::Stopped, by).await?;
        let no_run = if tasks::has_open_pull_request(&mut *tx, case.event.thread).await? {
            Notice::StoodDown
        } else {
            Notice::NothingToStop
        };
        let landed = flagged.wait(gate, tx).await?;
        // A stopped run's status comment is answer enough.
        let idle = (flagged.stopped == 0 && overtaken == 0).then_some(no_run);
        if landed.is_empty() { idle } else { Some(Notice::Landed { tasks: landed }) }
    } else {
        let wanted = if *command == Command::Halt { Control::Halted } else { Control::Paused };
        let (control, flagged) = kill_switch::set(gate, &mut tx, wanted, by, "by a comment").await?;
        let landed = flagged.wait(gate, tx).await?;
        Some(if control == Control::Halted { Notice::Halted { landed } } else { Notice::Paused })
    };
    let mut tx = gate.pool.begin().await?;
    if let Some(notice) = notice {
        case.answer(&mut tx, notice).await?;
    }
    case.finish(tx, Verdict::Accepted, command.as_str()).await
}

/// A stop jumps the queue, so it has to stop what it overtook.
async fn drop_earlier_requests(case: &Case<'_>, tx: &mut Tx) -> Result<usize> {
    let dropped = sqlx::query_as::<_, (String, String)>(
        "update deliveries set state = 'done', verdict = 'ignored', reason = 'stopped'
        where state in ('ordered', 'assess') and repository_id = $1 and thread = $2 and id < $3 and event <> 'pull_request'
        returning guid, event",
    );
    let thread = case.event.thread;
    let dropped = dropped
        .bind(thread.repo)
        .bind(count(thread.number))
        .bind(case.delivery.id)
        .fetch_all(&mut **tx)
        .await?;
    for (guid, event) in &dropped {
        airlock_runtime::metrics::DELIVERIES.count(["ignored"]);
        let details = json!({"delivery": guid, "event": event, "reason": "stopped"});
        let entry = Entry::new(GATE, "decision", "ignored").details(details);
        case.gate.audit.write(&mut **tx, entry).await?;
    }
    Ok(dropped.len())
}

async fn again(case: &Case<'_>, requester: &Person, command: &Command) -> Result<Next> {
    let mut tx = case.begin().await?;
    if !case.use_up(&mut tx, &case.act_of_sender()).await? {
        return case.duplicate(tx).await;
    }
    case.react(&mut tx).await?;
    let resume = *command == Command::Continue;
    let latest = runs::lock_latest_on_thread(&mut tx, case.event.thread).await?;
    if latest.as_ref().is_some_and(|run| run.is_pruned) {
        case.answer(&mut tx, Notice::BriefingDeleted).await?;
        return case
            .finish(tx, Verdict::Rejected, &format!("nothing-to-{}", command.as_str()))
            .await;
    }
    let Some(latest) =
        latest.filter(|run| if resume { run.is_resumable() } else { run.is_repeatable() })
    else {
        case.answer(
            &mut tx,
            if resume { Notice::NothingToContinue } else { Notice::NothingToRetry },
        )
        .await?;
        return case
            .finish(tx, Verdict::Rejected, &format!("nothing-to-{}", command.as_str()))
            .await;
    };
    if !follow_up::has_room(&mut tx, &latest.task, case.policy).await? {
        return Capped::follow_ups(case).refuse(case, tx).await;
    }
    let amend = |earlier: &str| {
        briefing::with_comment(earlier, &requester.login, case.event.post().unwrap_or_default())
    };
    let origin = if resume { Origin::Continue(latest.id) } else { Origin::Retry };
    follow_up::enqueue(case.gate, &mut tx, &latest, origin, requester, amend).await?;
    case.finish(tx, Verdict::Accepted, command.as_str()).await
}

/// Gate decides on commands. Any other code may be a proposal's, and that is for publisher alone.
async fn rule(case: &Case<'_>, ruling: &Ruling, command: &Command) -> Result<Next> {
    let (act, thread, mut tx) = (case.act_of_sender(), case.event.thread, case.begin().await?);
    if case.is_used(&mut tx, &act).await? {
        return case.duplicate(tx).await;
    }
    if approvals::decide(case.gate, &mut tx, Some(thread.repo), ruling, &case.sender()).await?.is_none()
    {
        tx.rollback().await?;
        let request = v1::PassOnDecisionRequest {
            thread: Some(thread.into()),
            subject: case.event.subject().map(Into::into),
        };
        let result = case
            .gate
            .publisher
            .clone()
            .pass_on_decision(within(PUBLISHER_LIMIT, request))
            .await?
            .into_inner()
            .result;
        tracing::info!(result, "publisher has read a decision");
        tx = case.begin().await?;
    }
    case.use_up(&mut tx, &act).await?;
    case.react(&mut tx).await?;
    case.finish(tx, Verdict::Accepted, command.as_str()).await
}
