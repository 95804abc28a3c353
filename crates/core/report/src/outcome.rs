//! What became of a submitted proposal.

use airlock_domain::{CommitId, ErrorCode, Person};
use serde::{Deserialize, Serialize};

use crate::ApprovalCode;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "state", rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    Held(Held),
    /// It was held, and is now on its way.
    Approved {
        by: String,
    },
    Delayed(Delayed),
    Published(Published),
    Dropped(Dropped),
}

impl Outcome {
    /// The variant's name, such as `held`.
    pub fn state(&self) -> &'static str {
        self.into()
    }
}

/// It waits for a person's approval.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    pub code: ApprovalCode,
    pub approvers: Vec<Person>,
}

/// It waits for something transient: a rate limit, a daily cap, a halt, an outage of the forge.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delayed {
    pub reason: ErrorCode,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    pub pull_request: u64,
    pub url: String,
    pub commit: CommitId,
}

/// It will never be published.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dropped {
    pub reason: ErrorCode,
    /// What happened and what to do next. It can name the change's files, so it is untrusted.
    pub message: String,
    /// Present when a person rejected it.
    pub rejection: Option<Rejection>,
}

impl Dropped {
    pub fn new(reason: ErrorCode, message: impl Into<String>) -> Self {
        Self { reason, message: message.into(), rejection: None }
    }

    pub fn rejected(rejection: Rejection, message: impl Into<String>) -> Self {
        Self { rejection: Some(rejection), ..Self::new(ErrorCode::Rejected, message) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub by: Person,
    /// Starts a follow-up run unless it is empty.
    pub why: String,
}
