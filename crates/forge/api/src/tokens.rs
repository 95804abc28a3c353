//! What tokens are for, and how publisher records and paces their use.

use std::collections::BTreeSet;

use airlock_domain::{Digest, RepoId};
use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::Error;

/// What a token is for. A forge gives each purpose the least that it needs.
///
/// The variants' names are in the audit log.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Purpose {
    Read,
    Comment,
    PullRequests,
    AskTeams,
    /// Minted only by a [`crate::WriteTokenSource`].
    WriteContents,
    /// Minted only by a [`crate::WriteTokenSource`].
    MarkReady,
    CommitStatus,
    ReadClassicProtection,
    ReadEnvironments,
    ReadChecks,
    ReadStatuses,
    ReadActionsSettings,
    ReadRuns,
}

impl Purpose {
    /// What Airlock cannot publish without.
    pub const REQUIRED: [Self; 4] =
        [Self::Read, Self::Comment, Self::PullRequests, Self::WriteContents];

    /// What it uses where it may.
    pub const OPTIONAL: [Self; 9] = [
        Self::AskTeams,
        Self::MarkReady,
        Self::CommitStatus,
        Self::ReadClassicProtection,
        Self::ReadEnvironments,
        Self::ReadChecks,
        Self::ReadStatuses,
        Self::ReadActionsSettings,
        Self::ReadRuns,
    ];
}

/// What the bot may do in a repository where it is safe to publish.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Access(BTreeSet<Purpose>);

impl Access {
    /// The required purposes, and the optional ones that are `allowed`.
    pub fn new(allowed: impl Fn(Purpose) -> bool) -> Self {
        let optional = Purpose::OPTIONAL.into_iter().filter(|purpose| allowed(*purpose));
        Self(optional.chain(Purpose::REQUIRED).collect())
    }

    pub fn allows(&self, purpose: Purpose) -> bool {
        self.0.contains(&purpose)
    }
}

/// A token was minted or revoked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenEvent {
    pub repo: RepoId,
    pub purpose: Purpose,
    /// Of the token, which is itself never shown.
    pub digest: Digest,
    pub revoked: bool,
}

/// Is called for each token before its first use, and after its revocation.
#[async_trait]
pub trait TokenObserver: Send + Sync {
    async fn observe(&self, event: TokenEvent);
}

/// A rate limit on the API calls that create or edit content, which forges limit separately.
#[async_trait]
pub trait WriteThrottle: Send + Sync {
    /// Returns when one write may go. After an error nothing is sent.
    ///
    /// `key` names the allowance that the write counts against, and begins with the forge's id:
    /// `github:<installation>`.
    async fn admit(&self, key: &str, purpose: Purpose) -> Result<(), ThrottleError>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ThrottleError {
    Exhausted {
        retry_at: DateTime<Utc>,
    },
    /// The throttle itself failed, for this cause.
    Failed(String),
}

impl ThrottleError {
    /// The error of the call that was held back.
    pub fn into_error(self, forge: &'static str) -> Error {
        match self {
            Self::Exhausted { retry_at } => Error::RateLimited { forge, retry_at },
            Self::Failed(cause) => Error::local("count a write", cause),
        }
    }
}
