//! A run as its status comment should show it.

use airlock_domain::StopReason;
use airlock_policy::Policy;
use airlock_domain::Tally;
use airlock_proto::v1::{self, run_status};

use super::{Proposal, Run, State};

impl Run {
    pub(crate) fn status(&self, policy: &Policy) -> v1::RunStatus {
        let state = match self.state {
            State::Queued => run_status::State::Queued(self.waiting.into()),
            State::Running => run_status::State::Working(run_status::Working {}),
            State::Parked => run_status::State::Parked(run_status::Parked {
                code: self.ask_code().unwrap_or_default(),
                approvers: self.approvers(policy),
            }),
            State::Ended => run_status::State::Ended(run_status::Ended {
                stop_reason: self.stop_reason.map(|reason| reason.to_string()).unwrap_or_default(),
                detail: self.detail.clone(),
                resumable: self.is_resumable(),
                outcome: self.outcome.clone(),
            }),
        };
        v1::RunStatus {
            task_id: self.task.to_string(),
            requester: Some(self.requester.clone().into()),
            rules: self.rules.clone(),
            spent: Some(wire_tally(&self.spent())),
            state: Some(state),
            sandbox_warnings: self.sandbox_warnings.clone(),
        }
    }

    pub(crate) fn command_card(&self, policy: &Policy) -> v1::CommandCard {
        v1::CommandCard {
            task_id: self.task.to_string(),
            requester: Some(self.requester.clone().into()),
            command: self.ask.clone(),
            code: self.ask_code().unwrap_or_default(),
            approvers: self.approvers(policy),
            expires_at: self.due_at.timestamp(),
        }
    }

    /// It has ended, and nothing of it is published or on its way.
    pub(crate) fn is_repeatable(&self) -> bool {
        let nothing_published = match self.proposal {
            None | Some(Proposal::Dropped) => true,
            Some(Proposal::Pending | Proposal::Held) => self.cancelled,
            Some(Proposal::Published) => false,
        };
        self.state == State::Ended && nothing_published
    }

    pub(crate) fn is_resumable(&self) -> bool {
        // A closing has its checkpoint deleted within a minute.
        self.is_repeatable() && self.has_checkpoint && self.stop_reason != Some(StopReason::Closed)
    }

    pub(super) fn ask_code(&self) -> Option<String> {
        self.ask_digest().map(|digest| digest.code().to_owned())
    }

    fn approvers(&self, policy: &Policy) -> Vec<v1::Person> {
        policy.approvers_to_notify(&self.requester).into_iter().map(Into::into).collect()
    }
}

pub(crate) fn wire_tally(tally: &Tally) -> v1::Tally {
    v1::Tally {
        calls: tally.calls,
        tokens: tally.tokens,
        cost_micros: tally.cost.map(|cost| cost.micros),
        milliseconds: tally.time.as_millis().try_into().unwrap_or(u64::MAX),
    }
}
