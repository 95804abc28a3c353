use std::collections::BTreeMap;

use airlock_domain::InstallationId;
use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::{Error, Purpose, Result};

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
pub enum PermissionProblem {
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
    pub fn allows(&self, purpose: Purpose) -> bool {
        self.require(purpose).is_ok()
    }

    /// Refuses an installation that can write workflows or administration, or cannot do the job.
    pub fn check_permissions(&self) -> Result<(), Vec<PermissionProblem>> {
        let excessive = NEVER_WRITABLE
            .into_iter()
            .filter(|name| self.has(name, Level::Write))
            .map(PermissionProblem::Excessive);
        let needed: BTreeMap<_, _> = Purpose::REQUIRED
            .into_iter()
            .flat_map(|purpose| self.lacking(purpose).copied())
            .collect();
        let problems: Vec<_> =
            excessive.chain(needed.into_keys().map(PermissionProblem::Missing)).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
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
        purpose.permissions().iter().filter(|(name, level)| !self.has(name, *level))
    }

    fn has(&self, name: &str, level: Level) -> bool {
        self.permissions.get(name).is_some_and(|granted| *granted >= level)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::PermissionProblem::{Excessive, Missing};
    use super::*;

    fn check(name: &str, level: &str) -> Result<(), Vec<PermissionProblem>> {
        let mut permissions =
            json!({"contents": "write", "issues": "write", "pull_requests": "write"});
        permissions[name] = level.into();
        serde_json::from_value::<Installation>(json!({"id": 1, "permissions": permissions}))
            .unwrap()
            .check_permissions()
    }

    #[test]
    fn writing_workflows_or_administration_is_refused() {
        assert_eq!(check("workflows", "write"), Err(vec![Excessive("workflows")]));
        assert_eq!(check("administration", "write"), Err(vec![Excessive("administration")]));
        assert_eq!(check("administration", "novel"), Err(vec![Excessive("administration")]));
        assert_eq!(check("administration", "read"), Ok(()));
        assert_eq!(check("statuses", "write"), Ok(()));
    }

    #[test]
    fn a_missing_permission_is_named_once() {
        assert_eq!(check("pull_requests", "read"), Err(vec![Missing("pull_requests")]));
    }
}
