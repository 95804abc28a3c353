//! The one place where ingest knows what a forge's webhooks look like.

use airlock_domain::ForgeId;
use airlock_github_events as github;
use secrecy::{ExposeSecret as _, SecretString};

/// The route decides it, and nothing that a sender writes.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Format {
    GitHub,
}

pub(crate) struct HeaderNames {
    pub(crate) signature: &'static str,
    pub(crate) guid: &'static str,
    pub(crate) event: &'static str,
}

pub(crate) enum Signature {
    GitHub(github::Signature),
}

impl Format {
    pub(crate) fn forge(self) -> ForgeId {
        match self {
            Self::GitHub => ForgeId::GITHUB,
        }
    }

    pub(crate) fn headers(self) -> HeaderNames {
        match self {
            Self::GitHub => HeaderNames {
                signature: github::SIGNATURE_HEADER,
                guid: github::DELIVERY_HEADER,
                event: github::EVENT_HEADER,
            },
        }
    }

    pub(crate) fn signature(self, header: &str) -> Option<Signature> {
        match self {
            Self::GitHub => github::Signature::parse(header).map(Signature::GitHub),
        }
    }

    /// The repository that a payload names. It fails only for what is not JSON.
    pub(crate) fn repository_number(self, json: &[u8]) -> serde_json::Result<Option<i64>> {
        match self {
            Self::GitHub => github::repository_number(json),
        }
    }
}

impl Signature {
    pub(crate) fn matches(&self, secret: &SecretString, body: &[u8]) -> bool {
        match self {
            Self::GitHub(signature) => signature.matches(secret.expose_secret().as_bytes(), body),
        }
    }
}
