//! Work that nobody asked for: the model says which rules an event matches, and gate judges the answer.

use std::time::Duration;

use airlock_domain::Usage;
use airlock_policy::admission::Assessable;
use airlock_policy::assessment::{self, Assessment};
use airlock_policy::budget::{Prices, Spend};
use airlock_policy::event::{Disposition, Ignored};
use airlock_policy::models;
use airlock_policy::reason::Reason;
use airlock_proto::{Fault, v1};
use airlock_runtime::clients::within;
use airlock_store::fence::Control;
use airlock_store::tables;
use airlock_store::tables::candidates::{self, NewCandidate};

use super::attempt::{Attempt, Next};
use super::confirm::Confirmed;
use super::request::{Basis, Work};
use crate::context::Result;
use crate::{brakes, spend};

const TIMEOUT: Duration = Duration::from_mins(10);
/// A failed assessment may have cost money, so it is retried only a few times.
const MAX_ATTEMPTS: u32 = 5;

/// An assessment waits, as a run does, for the kill switch and the daily budget.
pub(super) async fn may_spend(attempt: &Attempt<'_>) -> Result<bool> {
    let pool = &attempt.gate.pool;
    Ok(Control::read(pool).await? == Control::Running
        && spend::funded(attempt.config, pool).await?.contains(&attempt.event.thread.repo))
}

pub(super) async fn assess(
    attempt: &Attempt<'_>,
    confirmed: &Confirmed,
    event: &Assessable,
) -> Result<Next> {
    let act = attempt.act();
    let mut tx = attempt.begin().await?;
    if attempt.is_handled(&mut tx, &act.assessed()).await?
        || attempt.is_handled(&mut tx, &act).await?
    {
        return attempt.finish_as_duplicate(tx).await;
    }
    tx.rollback().await?;

    let answer = match ask_model(attempt, event).await? {
        Ok(answer) => answer,
        Err(fault) if fault.is_retryable() && attempt.delivery.attempts < MAX_ATTEMPTS => {
            return Err(fault.into());
        }
        Err(fault) => {
            tracing::warn!(%fault, "an event could not be assessed");
            return attempt.finish_now(Disposition::Rejected, Reason::AssessmentFailed).await;
        }
    };
    let braked = brakes::review(attempt.gate, attempt.event.thread.repo, attempt.policy).await?;
    let judged = assessment::judge(event, &answer, attempt.policy, &braked);
    let rules = judged.as_ref().map(Assessment::acting_rules).unwrap_or_default();
    let work = match rules.is_empty() {
        true => None,
        false => {
            Some(Work::gather(attempt, confirmed, event.author(), Basis::Rules(&rules)).await?)
        }
    };

    let mut tx = attempt.begin().await?;
    if !attempt.claim(&mut tx, &act.assessed()).await?
        || (work.is_some() && !attempt.claim(&mut tx, &act).await?)
    {
        return attempt.finish_as_duplicate(tx).await;
    }
    let assessment = match &judged {
        Ok(assessment) => assessment,
        Err(rejection) => {
            return attempt
                .finish(tx, Disposition::Rejected, Reason::Rejection(rejection.clone()))
                .await;
        }
    };
    let (task, disposition, reason) = match work {
        Some(work) => match work.enqueue(attempt, &mut tx).await? {
            Ok(task) => (Some(task), Disposition::Accepted, Reason::Rule),
            Err(limit) => (None, Disposition::Rejected, limit.reason),
        },
        None if assessment.matches().is_empty() => {
            (None, Disposition::Ignored, Reason::Ignored(Ignored::NoRuleMatched))
        }
        None => (None, Disposition::WouldAccept, Reason::Rule),
    };
    for found in assessment.matches() {
        let candidate = NewCandidate {
            thread: attempt.event.thread,
            rule: &found.rule.id,
            evidence: &found.evidence,
            task: task.as_ref().filter(|_| found.starts_work),
        };
        candidates::insert(&mut *tx, candidate).await?;
    }
    attempt.finish(tx, disposition, reason).await
}

/// The model's answer, whose cost is counted at once, whatever comes of it.
async fn ask_model(attempt: &Attempt<'_>, event: &Assessable) -> Result<Result<String, Fault>> {
    let rule = |rule: &airlock_policy::Rule| v1::assess_request::Rule {
        id: rule.id.clone(),
        instruction: rule.instruction.clone(),
    };
    let (config, model) =
        (attempt.config, attempt.policy.models.name_for(models::Work::Assessment));
    let request = v1::AssessRequest {
        text: event.text().to_owned(),
        rules: attempt.policy.rules.iter().map(rule).collect(),
        model: model.to_owned(),
    };
    let mut spend = Spend::default();
    let mut charge = |usage: Usage, prices: Option<Prices>| {
        spend.tokens = spend.tokens.saturating_add(usage.weighted());
        spend.cost = spend.cost + prices.map(|prices| prices.cost(usage)).unwrap_or_default();
    };
    let outcome = match attempt.gate.agent.clone().assess(within(TIMEOUT, request)).await {
        Ok(answer) => {
            let v1::AssessResponse { answer, charges, failure } = answer.into_inner();
            for v1::assess_response::Charge { model, usage } in charges {
                charge(usage.unwrap_or_default().into(), config.prices_of(&model));
            }
            failure.map(Fault::from).map_or(Ok(answer), Err)
        }
        Err(status) => {
            // The model may have used tokens before the timeout.
            if status.code() == tonic::Code::DeadlineExceeded {
                let input = event.text().len().div_ceil(3) as u64;
                charge(Usage { input, ..Usage::default() }, config.highest_prices(model));
            }
            Err(status.into())
        }
    };
    tables::spend::add(&attempt.gate.pool, attempt.event.thread.repo, spend).await?;
    Ok(outcome)
}
