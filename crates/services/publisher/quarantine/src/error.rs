use std::{io, path::PathBuf};

use airlock_diff_rules::{Finding, Level, RepoPath, Rule};
use airlock_domain::CommitId;

/// A local failure. It says nothing about the bundle, which has not passed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git was not found: install version 2.39 or later")]
    NoGit,
    #[error("{} is not the top folder of a git repository", .0.display())]
    NotARepository(PathBuf),
    #[error("the repository does not have the base commit {0}: fetch it first")]
    BaseMissing(CommitId),
    #[error("cannot read the bundle {}: {cause}", .path.display())]
    UnreadableBundle { path: PathBuf, cause: io::Error },
    #[error("the check ran out of time, probably because the machine is busy: try again")]
    TimedOut,
    #[error("cannot confine git: {0}")]
    Confinement(#[from] landlock::RulesetError),
    #[error("git {command} failed: {detail}")]
    Git { command: &'static str, detail: String },
    #[error("cannot run git in a temporary folder: {0}")]
    Io(#[from] io::Error),
}

impl Error {
    pub(crate) fn unexpected_output(command: &'static str) -> Self {
        Self::Git { command, detail: "its output has an unexpected form".to_owned() }
    }
}

/// Why a bundle yielded no changes.
#[derive(Debug, thiserror::Error)]
pub enum InspectError {
    /// The bundle is bad, and will be bad next time.
    #[error("{0}")]
    Refused(Finding),
    #[error(transparent)]
    Failed(#[from] Error),
}

impl InspectError {
    pub(crate) fn refused(rule: Rule, message: &str) -> Self {
        Self::Refused(Finding::new(rule, Level::Refuse, None, message))
    }

    pub(crate) fn refused_at(rule: Rule, path: &RepoPath, message: &str) -> Self {
        Self::Refused(Finding::new(rule, Level::Refuse, Some(path), message))
    }

    pub(crate) fn too_costly(what: &str) -> Self {
        let message = format!(
            "The bundle {what}. Leave out large or generated files, and bundle only the commits \
             after the base."
        );
        Self::refused(Rule::ResourceLimit, &message)
    }
}
