use airlock_domain::StopReason;
use airlock_report::{Command, Waiting};
use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{Proposal, ProposalState};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    Queued {
        waiting: Waiting,
        /// The earliest time to ask publisher for a base, if the run has none yet.
        prepare_at: DateTime<Utc>,
    },
    /// A worker has a lease on it.
    Running {
        claimed_at: DateTime<Utc>,
        lease_ends_at: DateTime<Utc>,
    },
    /// It waits for a person's decision on a command.
    Parked {
        command: Command,
        expires_at: DateTime<Utc>,
    },
    Ended(Ending),
}

/// A [`State`] without its data, as records and JSON name it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[cfg_attr(feature = "postgres", derive(sqlx::Type))]
#[cfg_attr(feature = "postgres", sqlx(type_name = "text", rename_all = "kebab-case"))]
pub enum StateName {
    Queued,
    Running,
    Parked,
    Ended,
}

impl State {
    pub fn name(&self) -> StateName {
        match self {
            Self::Queued { .. } => StateName::Queued,
            Self::Running { .. } => StateName::Running,
            Self::Parked { .. } => StateName::Parked,
            Self::Ended(_) => StateName::Ended,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ending {
    pub reason: StopReason,
    /// The model's answer, or the cause of the stop. Untrusted.
    pub detail: String,
    /// Set by a stop. Publisher pushes nothing of a cancelled run.
    pub cancelled: bool,
    pub proposal: Option<Proposal>,
    /// Until then, the last worker may still report a model call that it had under way.
    pub report_by: DateTime<Utc>,
}

impl Ending {
    pub fn proposal_state(&self) -> Option<ProposalState> {
        self.proposal.as_ref().map(Proposal::state)
    }
}
