use airlock_report::Outcome;
use serde::Serialize;

/// What gate knows of the change that a run submitted. Publisher holds the change itself.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Proposal {
    /// The latest that publisher has reported.
    pub outcome: Option<Outcome>,
    /// Grows with each outcome, so that a late report cannot undo a newer one. Zero before the first.
    pub version: i64,
}

/// A summary of a proposal's [`Outcome`], for decisions and queries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[cfg_attr(feature = "postgres", derive(sqlx::Type))]
#[cfg_attr(feature = "postgres", sqlx(type_name = "text", rename_all = "kebab-case"))]
pub enum ProposalState {
    /// Publisher is working on it.
    Pending,
    /// It waits for a person's approval.
    Held,
    Published,
    Dropped,
}

impl Proposal {
    pub fn state(&self) -> ProposalState {
        match self.outcome {
            None | Some(Outcome::Approved { .. } | Outcome::Delayed(_)) => ProposalState::Pending,
            Some(Outcome::Held(_)) => ProposalState::Held,
            Some(Outcome::Published(_)) => ProposalState::Published,
            Some(Outcome::Dropped(_)) => ProposalState::Dropped,
        }
    }
}
