//! The one place where gate knows which formats a forge has.

use airlock_domain::{ForgeId, Subject};
use airlock_github_events as github;
use airlock_policy::event::{Event, Parsed};
use airlock_proto::Fault;

#[derive(Debug, Clone, Copy)]
pub(super) enum Format {
    GitHub,
}

#[derive(Debug, thiserror::Error)]
#[error("no forge is called {0}")]
pub(super) struct UnknownForge(ForgeId);

impl From<UnknownForge> for Fault {
    fn from(unknown: UnknownForge) -> Self {
        Self::invalid(unknown.to_string())
    }
}

impl Format {
    pub(super) fn of(forge: ForgeId) -> Result<Self, UnknownForge> {
        if forge == ForgeId::GITHUB { Ok(Self::GitHub) } else { Err(UnknownForge(forge)) }
    }

    /// The error says why the webhook is unreadable.
    pub(super) fn parse(self, name: &str, body: &[u8]) -> Result<Parsed, String> {
        match self {
            Self::GitHub => github::parse(name, body).map_err(|error| error.to_string()),
        }
    }

    /// What the forge calls the webhook of such an event.
    pub(super) fn event_name(self, event: &Event) -> &'static str {
        match self {
            Self::GitHub => github::event_name(event),
        }
    }

    /// The comment that a link names after its `#`.
    pub(super) fn comment_at_anchor(self, anchor: &str) -> Option<Subject> {
        match self {
            Self::GitHub => github::comment_at_anchor(anchor),
        }
    }
}
