//! A repository's toolchains and dependencies.
#![allow(dead_code, reason = "the build that makes these values follows")]

use std::time::Duration;

use airlock_config::Format;
use airlock_diff_rules::PathScope;

#[derive(Debug, Clone, Default)]
pub(crate) struct Environment {
    pub(crate) verify: Vec<VerifyCommand>,
    pub(crate) format: Vec<Format>,
}

/// A command that must pass on a proposed tree. It runs from the top of the workspace.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct VerifyCommand {
    pub(crate) run: Vec<String>,
    /// It runs only if one of these changed. `None`: always.
    pub(crate) paths: Option<PathScope>,
    /// `None` for the operator's own commands, which are not tried.
    pub(crate) trial: Option<Trial>,
}

/// How a command did when the environment was made, perhaps on an older commit than a run's base.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Trial {
    pub(crate) outcome: TrialOutcome,
    pub(crate) took: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TrialOutcome {
    Passed,
    Failed,
    CouldNotStart,
    TooSlow,
}

/// What the model is told. Sandboxes wrote part of the text.
#[derive(Debug, Clone, Default)]
pub(crate) struct Summary {
    pub(crate) toolchains: Vec<String>,
    pub(crate) missing: Vec<String>,
}

impl Environment {
    pub(crate) fn summary(&self) -> Summary {
        Summary::default()
    }
}
