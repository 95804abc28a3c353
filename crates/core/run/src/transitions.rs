//! Every change of state. A transition does nothing in a state that it does not start from.

use std::time::Duration;

use airlock_domain::{StopReason, text};
use airlock_report::{Command, Decision, Outcome, Waiting};
use chrono::{DateTime, Utc};

use crate::{DecidedCommand, Ending, Proposal, ProposalState, Run, State};

/// A run that kills its workers must not be retried for ever.
pub(crate) const MAX_LAPSES: u32 = 5;
const MAX_DETAIL_BYTES: usize = 20_000;
/// About a century, which keeps any configured wait within the calendar.
const LONGEST_WAIT: Duration = Duration::from_hours(5_000 * 7 * 24);

impl Run {
    /// Changes what a queued run is said to wait for. `false` if that is no change.
    pub fn wait_for(&mut self, cause: Waiting) -> bool {
        let State::Queued { waiting, .. } = &mut self.state else { return false };
        std::mem::replace(waiting, cause) != cause
    }

    /// Puts off the next attempt to pin a queued run's base.
    pub fn prepare_in(&mut self, wait: Duration) {
        if let State::Queued { waiting, .. } = self.state {
            self.state = State::Queued { waiting, prepare_at: self.after(wait) };
        }
    }

    /// Leases a queued run to a worker, under a new epoch.
    pub fn claim(&mut self, lease: Duration) {
        let State::Queued { .. } = self.state else { return };
        self.stop_waiting_for_environment();
        self.state = State::Running { claimed_at: self.now, lease_ends_at: self.after(lease) };
        self.epoch += 1;
        if let Some(decided) = &mut self.decided {
            decided.epoch.get_or_insert(self.epoch);
        }
    }

    pub fn renew(&mut self, lease: Duration) {
        if let State::Running { claimed_at, .. } = self.state {
            self.state = State::Running { claimed_at, lease_ends_at: self.after(lease) };
        }
    }

    /// Puts a running run back in the queue, to go on from its checkpoint.
    pub fn release(&mut self, waiting: Waiting) {
        if self.is_running() {
            self.enter(State::Queued { waiting, prepare_at: self.now });
        }
    }

    /// The lease has expired. The new epoch fences out its worker, should it wake.
    pub fn lapse(&mut self) {
        let State::Running { lease_ends_at, .. } = self.state else { return };
        // The time since the lease ended is not the run's to pay for.
        self.counters.active += self.leased_until(lease_ends_at);
        self.state = State::Queued { waiting: Waiting::Worker, prepare_at: self.now };
        self.epoch += 1;
        self.counters.lapses += 1;
        if self.counters.lapses > MAX_LAPSES {
            self.end(StopReason::WorkerLost, "");
        }
    }

    /// A running run waits, for at most `expiry`, for a decision on `command`.
    pub fn park(&mut self, command: Command, expiry: Duration) {
        if self.is_running() {
            self.decided = None;
            self.enter(State::Parked { command, expires_at: self.after(expiry) });
        }
    }

    /// Queues a parked run again, with the decision for its next worker.
    pub fn decide(&mut self, decision: Decision) {
        let State::Parked { command, .. } = &self.state else { return };
        if let Command::AddDependency(dependency) = command
            && decision.approved
        {
            self.dependencies.push(dependency.clone());
        }
        self.decided = Some(DecidedCommand { command: command.clone(), decision, epoch: None });
        self.enter(State::Queued { waiting: Waiting::Worker, prepare_at: self.now });
    }

    /// Ends a run that has not ended.
    pub fn end(&mut self, reason: StopReason, detail: &str) {
        let report_by = match self.state {
            State::Running { lease_ends_at, .. } => lease_ends_at,
            State::Queued { .. } | State::Parked { .. } => self.now,
            State::Ended(_) => return,
        };
        self.enter(State::Ended(Ending {
            reason,
            detail: text::head(detail, MAX_DETAIL_BYTES).to_owned(),
            cancelled: false,
            proposal: (reason == StopReason::Submitted).then(Proposal::default),
            report_by,
        }));
    }

    /// Ends the run and forbids its push. `false` if there was nothing left to stop.
    pub fn cancel(&mut self, reason: StopReason) -> bool {
        let State::Ended(ending) = &mut self.state else {
            self.end(reason, "");
            if let State::Ended(ending) = &mut self.state {
                ending.cancelled = true;
            }
            return true;
        };
        match ending.proposal_state() {
            Some(ProposalState::Pending | ProposalState::Held) => {
                !std::mem::replace(&mut ending.cancelled, true)
            }
            Some(ProposalState::Published | ProposalState::Dropped) => false,
            None => {
                // A run that was cut short may have submitted a moment before, unknown to gate.
                ending.cancelled |= self.epoch > 0;
                false
            }
        }
    }

    /// Records what publisher says became of the proposal. `false` if a later version is known.
    pub fn settle(&mut self, version: i64, outcome: Outcome) -> bool {
        let known = self.ending().and_then(|ending| ending.proposal.as_ref());
        if version <= known.map_or(0, |proposal| proposal.version) {
            return false;
        }
        self.end(StopReason::Submitted, "");
        if let State::Ended(ending) = &mut self.state {
            // Whatever else ended the run, a proposal that goes ahead is what people must hear of.
            if !ending.cancelled || matches!(outcome, Outcome::Published(_)) {
                (ending.reason, ending.detail) = (StopReason::Submitted, String::new());
            }
            ending.proposal = Some(Proposal { outcome: Some(outcome), version });
        }
        true
    }

    /// Counts the time under the current lease, if there is one, and changes state.
    fn enter(&mut self, state: State) {
        self.counters.active += self.leased_until(self.now);
        self.state = state;
    }

    fn after(&self, wait: Duration) -> DateTime<Utc> {
        self.now + wait.min(LONGEST_WAIT)
    }
}
