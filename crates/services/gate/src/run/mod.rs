//! A run and its changes of state, as pure functions. `rows` loads and stores one.

pub(crate) mod rows;
mod status;
#[cfg(test)]
mod tests;

use std::time::Duration;

use airlock_domain::{
    BranchName, CommitId, Digest, Money, Person, RunId, StopReason, Tally, TaskId, Thread, Usage, text,
};
use airlock_policy::budget::{Denials, Prices, RunLimits, Spend};
use airlock_proto::v1::outcome::State as OutcomeState;
use airlock_proto::v1::{self, Waiting};
use chrono::{DateTime, TimeDelta, Utc};

pub(crate) use status::wire_tally;

/// A run that kills its workers must not go round for ever.
const MAX_LAPSES: u32 = 5;
const MAX_DETAIL_BYTES: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub(crate) enum State {
    Queued,
    Running,
    Parked,
    Ended,
}

/// Where a submitted run's proposal stands, as far as gate needs to know.
#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub(crate) enum Proposal {
    Pending,
    Held,
    Published,
    Dropped,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Base {
    pub(crate) branch: BranchName,
    pub(crate) commit: CommitId,
    pub(crate) follow_up: bool,
    pub(crate) answer_only: bool,
    /// For an update, the head of `branch`.
    pub(crate) merged: Option<CommitId>,
}

/// What a run is for, beyond its briefing. A retry has the same.
#[derive(Debug, Clone, Default, PartialEq, Eq, sqlx::FromRow)]
pub(crate) struct Errand {
    /// As the request spells it. Publisher decides whether it is allowed.
    pub(crate) wanted_base: Option<String>,
    pub(crate) merges_base: bool,
    /// The commit whose failed CI the run is to mend.
    pub(crate) failed_commit: Option<String>,
    /// Those that its briefing shows.
    pub(crate) review_threads: Vec<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Run {
    pub(crate) id: RunId,
    pub(crate) task: TaskId,
    pub(crate) thread: Thread,
    pub(crate) requester: Person,
    pub(crate) rules: Vec<String>,
    pub(crate) scope: Option<Vec<String>>,
    pub(crate) resumes: Option<RunId>,
    pub(crate) errand: Errand,
    pub(crate) sandbox_warnings: Vec<v1::SandboxWarning>,
    pub(crate) traceparent: String,
    pub(crate) has_checkpoint: bool,
    /// Its briefing and its steps have been deleted, so it cannot be run again.
    pub(crate) is_pruned: bool,
    /// When the row was read, by the database's clock: the one clock that all replicas share.
    pub(crate) now: DateTime<Utc>,

    pub(crate) state: State,
    pub(crate) waiting: Waiting,
    pub(crate) due_at: DateTime<Utc>,
    pub(crate) base: Option<Base>,
    pub(crate) epoch: i64,
    lapses: u32,
    claimed_at: Option<DateTime<Utc>>,
    /// Time under earlier leases.
    active: Duration,

    pub(crate) calls: u64,
    pub(crate) usage: Usage,
    cost: Option<Money>,
    /// The tokens of a model call that is under way, or zero.
    pub(crate) call_estimate: u64,
    pub(crate) steps: u32,
    denials: Denials,

    pub(crate) ask: Option<v1::Command>,
    decision: Option<v1::CommandDecision>,
    decision_epoch: Option<i64>,

    pub(crate) stop_reason: Option<StopReason>,
    detail: String,
    pub(crate) cancelled: bool,
    pub(crate) proposal: Option<Proposal>,
    outcome: Option<v1::Outcome>,
    outcome_version: i64,
}

impl Run {
    pub(crate) fn spent(&self) -> Tally {
        let time = self.active + self.under_lease_until(self.now);
        Tally { calls: self.calls, tokens: self.usage.weighted(), cost: self.cost, time }
    }

    /// Its proposal may yet be pushed.
    pub(crate) fn is_unsettled(&self) -> bool {
        matches!(self.proposal, Some(Proposal::Pending | Proposal::Held))
    }

    pub(crate) fn claim(&mut self, lease: Duration) {
        self.state = State::Running;
        self.epoch += 1;
        self.claimed_at = Some(self.now);
        if self.decision.is_some() {
            self.decision_epoch.get_or_insert(self.epoch);
        }
        self.due_in(lease);
    }

    pub(crate) fn due_in(&mut self, wait: Duration) {
        let due = TimeDelta::from_std(wait).ok().and_then(|wait| self.now.checked_add_signed(wait));
        self.due_at = due.unwrap_or(self.now + TimeDelta::weeks(5_000));
    }

    /// Takes in a worker's totals, and gives what they add to the day's spend.
    pub(crate) fn absorb(&mut self, calls: u64, reported: Usage, prices: Option<&Prices>) -> Spend {
        let added = Usage {
            input: reported.input.saturating_sub(self.usage.input),
            output: reported.output.saturating_sub(self.usage.output),
            cache_read: reported.cache_read.saturating_sub(self.usage.cache_read),
            cache_write: reported.cache_write.saturating_sub(self.usage.cache_write),
        };
        let cost = prices.map(|prices| prices.cost(added));
        self.calls = self.calls.max(calls);
        self.usage = self.usage + added;
        self.cost = cost.map(|cost| cost + self.cost.unwrap_or_default()).or(self.cost);
        Spend { tokens: added.weighted(), cost: cost.unwrap_or_default() }
    }

    /// Counts the call that a silent worker had under way, since the provider bills it.
    pub(crate) fn charge_lost_call(&mut self, prices: Option<&Prices>) -> Spend {
        match std::mem::take(&mut self.call_estimate) {
            0 => Spend::default(),
            input => {
                let usage = self.usage + Usage { input, ..Usage::default() };
                self.absorb(self.calls.saturating_add(1), usage, prices)
            }
        }
    }

    /// Counts a step, unless it was counted before.
    pub(crate) fn count_step(&mut self, number: u32, denied: bool) -> bool {
        let new = number > self.steps;
        if new {
            self.steps = number;
            // A later step of the same batch does not undo three denials in a row.
            if !self.denials.need_a_person() {
                self.denials = self.denials.after_step(denied);
            }
        }
        new
    }

    /// The limit that ends the run now. Only time cannot wait for the next model call.
    pub(crate) fn limit_reached(
        &self,
        limits: &RunLimits,
        before_model_call: bool,
    ) -> Option<StopReason> {
        let exhausted = limits.exhausted(&self.spent());
        let binding =
            exhausted.filter(|&reason| before_model_call || reason == StopReason::TimeLimit);
        self.denials.need_a_person().then_some(StopReason::Denials).or(binding)
    }

    /// The worker gives the run back.
    pub(crate) fn release(&mut self) {
        self.leave_worker(self.now);
        (self.state, self.waiting) = (State::Queued, Waiting::Worker);
    }

    /// It goes on from its checkpoint when the day's budget has room again.
    pub(crate) fn wait_for_budget(&mut self) {
        self.release();
        self.waiting = Waiting::DailyBudget;
    }

    /// The worker went silent. Should it wake, its epoch is stale.
    pub(crate) fn lapse(&mut self) {
        self.leave_worker(self.due_at);
        self.epoch += 1;
        self.lapses += 1;
        if self.lapses > MAX_LAPSES { self.end(StopReason::WorkerLost, "") } else { self.release() }
    }

    pub(crate) fn park(&mut self, command: v1::Command, expiry: Duration) {
        self.leave_worker(self.now);
        self.state = State::Parked;
        (self.ask, self.decision, self.decision_epoch) = (Some(command), None, None);
        self.due_in(expiry);
    }

    pub(crate) fn ask_digest(&self) -> Option<Digest> {
        self.ask.as_ref().map(|command| command.digest(self.id))
    }

    pub(crate) fn decide(&mut self, decision: v1::CommandDecision) {
        self.decision = Some(decision);
        self.release();
    }

    /// A decision holds for the first claim after it and no other, so an approval works once.
    pub(crate) fn current_decision(&self) -> Option<&v1::CommandDecision> {
        self.decision.as_ref().filter(|_| self.decision_epoch == Some(self.epoch))
    }

    pub(crate) fn end(&mut self, reason: StopReason, detail: &str) {
        self.leave_worker(self.now);
        self.state = State::Ended;
        self.stop_reason = Some(reason);
        text::head(detail, MAX_DETAIL_BYTES).clone_into(&mut self.detail);
        if reason == StopReason::Submitted {
            self.proposal.get_or_insert(Proposal::Pending);
        }
    }

    /// Ends the run and forbids its push. False if there was nothing left to stop.
    pub(crate) fn cancel(&mut self, reason: StopReason, detail: &str) -> bool {
        // A run that is cut short may have submitted a moment before, unknown to gate.
        let may_push = self.is_unsettled() || (self.proposal.is_none() && self.epoch > 0);
        let stopped = !self.cancelled && (self.state != State::Ended || self.is_unsettled());
        self.cancelled |= may_push || stopped;
        if self.state != State::Ended {
            self.end(reason, detail);
        }
        stopped
    }

    /// Takes publisher's word on the proposal. False if it is old news.
    pub(crate) fn settle(&mut self, version: i64, outcome: OutcomeState) -> bool {
        if version <= self.outcome_version {
            return false;
        }
        let proposal = match outcome {
            OutcomeState::Held(_) => Proposal::Held,
            OutcomeState::Approved(_) | OutcomeState::Delayed(_) => Proposal::Pending,
            OutcomeState::Published(_) => Proposal::Published,
            OutcomeState::Dropped(_) => Proposal::Dropped,
        };
        // Whatever else ended the run, a proposal that goes ahead is what people must hear of.
        if self.state != State::Ended || !self.cancelled || proposal == Proposal::Published {
            self.end(StopReason::Submitted, "");
        }
        self.proposal = Some(proposal);
        (self.outcome, self.outcome_version) =
            (Some(v1::Outcome { state: Some(outcome) }), version);
        true
    }

    fn leave_worker(&mut self, at: DateTime<Utc>) {
        self.active += self.under_lease_until(at);
        self.claimed_at = None;
    }

    fn under_lease_until(&self, at: DateTime<Utc>) -> Duration {
        self.claimed_at.and_then(|since| (at - since).to_std().ok()).unwrap_or_default()
    }
}
