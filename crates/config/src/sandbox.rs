use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use airlock_diff_rules::PathScope;
use airlock_policy::commands::Commands;
use serde::Deserialize;

use crate::Size;

/// The `[sandbox]` table: how a runner starts sandboxes.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub backend: Backend,
    /// Runs at once, on each runner.
    pub capacity: NonZeroUsize,
    /// Such as `unix:///run/user/1000/docker.sock`. Unset: `DOCKER_HOST`, or the usual socket.
    pub docker_host: Option<String>,
    /// One of the Docker engine's runtimes. Unset: gVisor's `runsc` if the engine has it.
    pub runtime: Option<String>,
    /// How much source a runner keeps on disk.
    pub source_cache: Size,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            backend: Backend::Docker,
            capacity: const { NonZeroUsize::new(4).unwrap() },
            docker_host: None,
            runtime: None,
            source_cache: Size::gibibytes(2),
        }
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
    pub limits: SandboxLimits,
    /// Every command sees these, so none may be a secret.
    pub env: BTreeMap<String, String>,
    /// Host folders that bubblewrap shows besides `/usr`, such as toolchains.
    pub read_only: Vec<PathBuf>,
    pub commands: Commands,
    pub verify: Vec<Verify>,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            image: "airlock-sandbox:base".to_owned(),
            limits: SandboxLimits::default(),
            env: BTreeMap::new(),
            read_only: Vec::new(),
            commands: Commands::default(),
            verify: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxLimits {
    pub memory: Size,
    pub cpus: f64,
    /// Threads count too.
    pub processes: u32,
    /// The size of `/workspace`, and of `/tmp`.
    pub workspace: Size,
}

impl Default for SandboxLimits {
    fn default() -> Self {
        Self {
            memory: Size::gibibytes(4),
            cpus: 2.0,
            processes: 512,
            workspace: Size::gibibytes(2),
        }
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
