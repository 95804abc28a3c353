//! A repository's toolchains and dependencies, as read-only layers that its sandboxes are shown.
//!
//! Publisher supplies the reviewed commit's `manifests`, and with the profile they make a `recipe`.
//! The `additions` that people approved for a run are applied to those manifests first.
//! Runs with one recipe share one of the `builds`. It goes through the `stages`, each of which is
//! found in the cache or run in the `workshop`, and ends with a `trial` of the project's commands.

mod additions;
mod builds;
mod failure;
mod kept;
mod manifests;
mod recipe;
mod records;
mod sponsors;
mod stages;
mod trial;
mod workshop;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use airlock_config::Format;
use airlock_diff_rules::PathScope;
use airlock_domain::Digest;
use airlock_environment::Step;
use airlock_proto::v1;
use airlock_sandbox::{Error, Layers, Sandbox};
use serde::{Deserialize, Serialize};

pub(crate) use self::additions::{Added, Additions};
pub(crate) use self::builds::{Environments, Request};
use self::failure::Failure;

/// The default is that of a repository with no project: nothing at all.
#[derive(Debug, Clone, Default)]
pub(crate) struct Environment {
    digest: Option<Digest>,
    /// It was made just now, and no step failed.
    built: bool,
    pub(crate) layers: Layers,
    variables: BTreeMap<String, String>,
    prepare: Vec<Step>,
    toolchains: Vec<String>,
    problems: Vec<String>,
    pub(crate) verify: Vec<VerifyCommand>,
    pub(crate) formatters: Vec<Formatter>,
    /// The run's own: a build that is shared has none.
    pub(crate) additions: Option<Arc<Additions>>,
    /// A person asked for the work, and broker is running.
    pub(crate) can_add_dependencies: bool,
}

/// One of the project's own, which left the source as it was when the environment was made.
#[derive(Debug, Clone)]
pub(crate) struct Formatter {
    pub(crate) format: Format,
    /// Passes on a tree that it would not change.
    pub(crate) check: Vec<String>,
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
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trial {
    pub(crate) outcome: TrialOutcome,
    pub(crate) took: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TrialOutcome {
    Passed,
    Failed,
    CouldNotStart,
    TooSlow,
}

impl Environment {
    /// As they were installed, such as `python 3.12.4`. A sandbox wrote them.
    pub(crate) fn toolchains(&self) -> &[String] {
        &self.toolchains
    }

    /// What it lacks and why, a line for each. Sandboxes wrote part of the text.
    pub(crate) fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Sets the variables, and copies the seeds to where they can be written. Gives a line for each
    /// step that failed, or `None` if there was nothing to do.
    pub(crate) async fn install_in(
        &self,
        sandbox: &Sandbox,
        time_limit: Duration,
    ) -> Result<Option<Vec<String>>, Error> {
        if self.variables.is_empty() && self.prepare.is_empty() {
            return Ok(None);
        }
        sandbox.set_variables(&self.variables).await?;
        let mut failures = Vec::new();
        for step in &self.prepare {
            let outcome = sandbox.run_step(step.argv(), "", time_limit).await?;
            if !outcome.ok {
                failures.push(Failure::of_output(&step.name, &outcome.tail).to_string());
            }
        }
        Ok(Some(failures))
    }

    pub(crate) fn to_wire(&self) -> Option<v1::Environment> {
        (self.digest.is_some() || !self.problems.is_empty()).then(|| v1::Environment {
            digest: self.digest.as_ref().map(ToString::to_string).unwrap_or_default(),
            built: self.built,
            toolchains: self.toolchains.clone(),
            problems: self.problems.clone(),
        })
    }
}
