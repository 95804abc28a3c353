use std::num::NonZeroUsize;

use airlock_diff_rules::PathScope;
use serde::Deserialize;

/// The `[sandbox]` table: how a runner starts sandboxes.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub backend: Backend,
    /// Runs at once, on each runner.
    pub capacity: NonZeroUsize,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { backend: Backend::Docker, capacity: const { NonZeroUsize::new(4).unwrap() } }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Docker,
    Bubblewrap,
}

/// A `[profiles.<name>]` table: what a repository's sandboxes are like.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    pub image: String,
    pub verify: Vec<Verify>,
}

impl Default for Profile {
    fn default() -> Self {
        Self { image: "airlock-sandbox:base".to_owned(), verify: Vec::new() }
    }
}

/// A command that must pass on the proposed tree.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    pub run: Vec<String>,
    /// It runs only if one of these changed. Unset: always.
    pub paths: Option<PathScope>,
}
