use std::collections::BTreeMap;

use airlock_domain::InstallationId;
use airlock_forge::{Access, Error, Purpose, Result};
use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::auth::permissions_for;

/// Permissions that would let a stolen key rewrite CI or lift the branch rules.
const NEVER_WRITABLE: [&str; 2] = ["administration", "workflows"];

/// The App as one account has installed it.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Installation {
    pub id: InstallationId,
    pub permissions: BTreeMap<String, Level>,
    pub suspended_at: Option<DateTime<Utc>>,
}

/// How far a permission goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Read,
    Write,
    /// Also any level that GitHub adds later, so that it counts as too much.
    #[serde(other)]
    Admin,
}

impl std::fmt::Display for Level {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        })
    }
}

/// A reason not to publish through an installation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
enum PermissionProblem {
    #[error(
        "The App can write `{0}`, with which its key could get round review. Remove that \
         permission in the App's settings."
    )]
    Excessive(&'static str),
    #[error(
        "The App cannot write `{0}`. Add that permission in the App's settings, then accept the \
         change on the installation."
    )]
    Missing(&'static str),
}

impl Installation {
    /// Refuses an installation that is suspended, can write workflows or administration, or lacks a
    /// required permission.
    pub fn check_access(&self) -> Result<Access> {
        if self.suspended_at.is_some() {
            return Err(Error::Suspended);
        }
        let problems = self.problems();
        if problems.is_empty() {
            return Ok(Access::new(|purpose| self.require(purpose).is_ok()));
        }
        Err(Error::UnsuitableAccess {
            is_excessive: problems.iter().any(|it| matches!(it, PermissionProblem::Excessive(_))),
            explanation: Vec::from_iter(problems.iter().map(ToString::to_string)).join(" "),
        })
    }

    fn problems(&self) -> Vec<PermissionProblem> {
        let excessive = NEVER_WRITABLE
            .into_iter()
            .filter(|name| self.has(name, Level::Write))
            .map(PermissionProblem::Excessive);
        let needed: BTreeMap<_, _> = Purpose::REQUIRED
            .into_iter()
            .flat_map(|purpose| self.lacking(purpose).copied())
            .collect();
        excessive.chain(needed.into_keys().map(PermissionProblem::Missing)).collect()
    }

    pub(crate) fn require(&self, purpose: Purpose) -> Result<()> {
        let needed: Vec<_> =
            self.lacking(purpose).map(|(name, level)| format!("{name}={level}")).collect();
        if needed.is_empty() {
            Ok(())
        } else {
            Err(Error::MissingPermission { needed: needed.join(" and ") })
        }
    }

    fn lacking(&self, purpose: Purpose) -> impl Iterator<Item = &'static (&'static str, Level)> {
        permissions_for(purpose).iter().filter(|(name, level)| !self.has(name, *level))
    }

    fn has(&self, name: &str, level: Level) -> bool {
        self.permissions.get(name).is_some_and(|granted| *granted >= level)
    }
}

#[cfg(test)]
mod tests {
    use airlock_domain::ErrorCode;
    use serde_json::json;

    use super::PermissionProblem::{Excessive, Missing};
    use super::*;

    /// The required permissions, and `name` at `level`.
    fn with(name: &str, level: &str) -> Installation {
        let mut permissions =
            json!({"contents": "write", "issues": "write", "pull_requests": "write"});
        permissions[name] = level.into();
        serde_json::from_value(json!({"id": 1, "permissions": permissions})).unwrap()
    }

    #[test]
    fn writing_workflows_or_administration_is_refused() {
        assert_eq!(with("workflows", "write").problems(), [Excessive("workflows")]);
        assert_eq!(with("administration", "write").problems(), [Excessive("administration")]);
        assert_eq!(with("administration", "novel").problems(), [Excessive("administration")]);
        assert_eq!(with("administration", "read").problems(), []);
        assert_eq!(with("statuses", "write").problems(), []);
    }

    #[test]
    fn a_missing_permission_is_named_once() {
        assert_eq!(with("pull_requests", "read").problems(), [Missing("pull_requests")]);
    }

    #[test]
    fn an_installation_has_just_the_permissions_that_it_needs() {
        let refusal = |installation: Installation| installation.check_access().unwrap_err().code();
        assert_eq!(refusal(with("workflows", "write")), ErrorCode::ExcessivePermission);
        assert_eq!(refusal(with("contents", "read")), ErrorCode::MissingPermission);
        let usable = with("checks", "read");
        let access = usable.check_access().unwrap();
        assert!(access.allows(Purpose::ReadChecks) && !access.allows(Purpose::ReadStatuses));
        let suspended = Installation { suspended_at: Some(DateTime::UNIX_EPOCH), ..usable };
        assert_eq!(refusal(suspended), ErrorCode::InstallationSuspended);
    }
}
