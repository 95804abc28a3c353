//! Work that nobody asked for: the model says which rules an event matches, and gate judges the answer.

use std::time::Duration;

use airlock_domain::{Usage, text};
use airlock_policy::admission::Assessable;
use airlock_policy::assessment::{self, Assessment};
use airlock_policy::budget::Spend;
use airlock_policy::event::{Ignored, Verdict};
use airlock_proto::{Fault, v1};
use airlock_run::Origin;
use airlock_runtime::clients::within;
use airlock_store::column::{self, count};
use airlock_store::fence::Control;
use airlock_store::tables;

use super::case::Case;
use super::confirm::Confirmed;
use super::lanes::Next;
use super::request::Work;
use crate::context::Result;
use crate::{brakes, spend};

const LIMIT: Duration = Duration::from_mins(10);
/// A failed assessment may have cost money, so it is not repeated for long.
const ATTEMPTS: i32 = 5;

/// An assessment waits, as a run does, for the kill switch and the daily budget.
pub(super) async fn may_spend(case: &Case<'_>) -> Result<bool> {
    let pool = &case.gate.pool;
    Ok(Control::read(pool).await? == Control::Running
        && spend::funded(case.config, pool).await?.contains(&case.event.thread.repo))
}

pub(super) async fn assess(
    case: &Case<'_>,
    confirmed: &Confirmed,
    event: &Assessable,
) -> Result<Next> {
    let act = case.act_of_sender();
    let mut tx = case.begin().await?;
    if case.is_used(&mut tx, &act.assessed()).await? || case.is_used(&mut tx, &act).await? {
        return case.duplicate(tx).await;
    }
    tx.rollback().await?;

    let answer = match ask(case, event).await? {
        Ok(answer) => answer,
        Err(fault) if fault.is_retryable() && case.delivery.attempts < ATTEMPTS => {
            return Err(fault.into());
        }
        Err(fault) => {
            tracing::warn!(%fault, "an event could not be assessed");
            return case.finish_alone(Verdict::Rejected, "assessment-failed").await;
        }
    };
    let braked = brakes::review(case.gate, case.event.thread.repo, case.policy).await?;
    let judged = assessment::judge(event, &answer, case.policy, &braked);
    let rules = judged.as_ref().map(Assessment::acting_rules).unwrap_or_default();
    let work = match rules.is_empty() {
        true => None,
        false => Some(Work::gather(case, confirmed, event.author(), &rules).await?),
    };

    let mut tx = case.begin().await?;
    if !case.use_up(&mut tx, &act.assessed()).await?
        || (work.is_some() && !case.use_up(&mut tx, &act).await?)
    {
        return case.duplicate(tx).await;
    }
    let assessment = match &judged {
        Ok(assessment) => assessment,
        Err(rejection) => return case.finish(tx, Verdict::Rejected, rejection.as_str()).await,
    };
    let (task, verdict, reason) = match work {
        Some(work) => match work.enqueue(case, &mut tx, Origin::Rule).await? {
            Ok(task) => (Some(task), Verdict::Accepted, "rule"),
            Err(capped) => (None, Verdict::Rejected, capped.reason),
        },
        None if assessment.matches().is_empty() => {
            (None, Verdict::Ignored, Ignored::NoRuleMatched.as_str())
        }
        None => (None, Verdict::WouldAccept, "rule"),
    };
    for found in assessment.matches() {
        sqlx::query("insert into candidates (repository_id, thread, rule, evidence, task_id) values ($1, $2, $3, $4, $5)")
            .bind(case.event.thread.repo)
            .bind(count(case.event.thread.number))
            .bind(&found.rule.id)
            .bind(column::text(text::head(&found.evidence, 1_000)))
            .bind(task.as_ref().filter(|_| found.starts_work).map(|task| task.as_str()))
            .execute(&mut *tx)
            .await?;
    }
    case.finish(tx, verdict, reason).await
}

/// The model's answer, whose cost is counted at once, whatever comes of it.
async fn ask(case: &Case<'_>, event: &Assessable) -> Result<Result<String, Fault>> {
    let rule = |rule: &airlock_policy::Rule| v1::assess_request::Rule {
        id: rule.id.clone(),
        instruction: rule.instruction.clone(),
    };
    let request = v1::AssessRequest {
        text: event.text().to_owned(),
        rules: case.policy.rules.iter().map(rule).collect(),
    };
    let (usage, outcome) = match case.gate.agent.clone().assess(within(LIMIT, request)).await {
        Ok(answer) => {
            let v1::AssessResponse { answer, usage, failure } = answer.into_inner();
            let fault = failure.map(Fault::from);
            (Usage::from(usage.unwrap_or_default()), fault.map_or(Ok(answer), Err))
        }
        Err(status) => {
            // The model may have been at work when we hung up.
            let was_cut = status.code() == tonic::Code::DeadlineExceeded;
            let input = if was_cut { event.text().len().div_ceil(3) as u64 } else { 0 };
            (Usage { input, ..Usage::default() }, Err(status.into()))
        }
    };
    let cost = case.config.prices().map(|prices| prices.cost(usage)).unwrap_or_default();
    tables::spend::add(&case.gate.pool, case.event.thread.repo, Spend { tokens: usage.weighted(), cost })
        .await?;
    Ok(outcome)
}
