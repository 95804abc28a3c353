//! People, organisations, and what they and the App may do.

use std::collections::BTreeMap;

use airlock_domain::{InstallationId, UserId};
use serde::{Deserialize, Serialize};

use super::Time;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    pub id: UserId,
    pub login: String,
    pub kind: UserKind,
}

impl User {
    /// GitHub's placeholder for an actor that it cannot name.
    pub fn ghost() -> Self {
        Self { id: UserId::github(10137), login: "ghost".to_owned(), kind: UserKind::User }
    }

    pub(crate) fn email(&self) -> String {
        format!("{}+{}@users.noreply.github.com", self.id, self.login)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum UserKind {
    User,
    Bot,
    Organization,
}

/// A person's role in one repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    None,
    Read,
    Triage,
    Write,
    Maintain,
    Admin,
}

impl Role {
    /// The older, coarser scale that the API's `permission` field uses.
    pub(crate) fn folded(self) -> Self {
        match self {
            Self::Triage => Self::Read,
            Self::Maintain => Self::Write,
            other => other,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

/// What an installation or a token may do, by GitHub's names, such as `pull_requests`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Permissions(BTreeMap<String, Access>);

impl Permissions {
    /// What a coding agent's App is usually granted: neither Workflows nor Administration.
    pub fn usual() -> Self {
        let read = ["metadata", "actions", "checks"].map(|name| (name.to_owned(), Access::Read));
        let write = ["contents", "issues", "pull_requests", "statuses"]
            .map(|name| (name.to_owned(), Access::Write));
        Self(read.into_iter().chain(write).collect())
    }

    pub fn with(mut self, name: &str, access: Access) -> Self {
        self.0.insert(name.to_owned(), access);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.remove(name);
        self
    }

    pub fn allows(&self, name: &str, access: Access) -> bool {
        self.0.get(name).is_some_and(|held| *held >= access)
    }

    /// The part of these permissions that `grant` covers.
    pub(crate) fn within(&self, grant: &Self) -> Self {
        let covered = |(name, access): (&String, &Access)| {
            Some((name.clone(), *access.min(grant.0.get(name)?)))
        };
        Self(self.0.iter().filter_map(covered).collect())
    }
}

/// The App's installation on one account.
#[derive(Debug, Clone)]
pub(crate) struct Installation {
    pub id: InstallationId,
    pub account: User,
    pub permissions: Permissions,
    pub created_at: Time,
    pub suspended: Option<(User, Time)>,
}
