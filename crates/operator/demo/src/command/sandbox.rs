//! Finding a sandbox that works here, before anything else is started.

use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;

use airlock_command::output::Output;
use airlock_config::Config;
use airlock_sandbox::{Backend, BubblewrapOptions, DockerOptions, Error, Spec, Toolbox};
use anyhow::{Result, anyhow};
use clap::ValueEnum;
use toml::{Table, toml};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum SandboxChoice {
    Docker,
    Bubblewrap,
}

impl SandboxChoice {
    /// `None` for Kubernetes, since a try runs on this machine.
    pub(super) fn of(backend: airlock_config::Backend) -> Option<Self> {
        match backend {
            airlock_config::Backend::Docker => Some(Self::Docker),
            airlock_config::Backend::Bubblewrap => Some(Self::Bubblewrap),
            airlock_config::Backend::Kubernetes => None,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker",
            Self::Bubblewrap => "bubblewrap",
        }
    }

    pub(super) fn settings(self) -> Table {
        let name = self.name();
        toml! { sandbox = { backend = name } }
    }

    async fn check(self, toolbox: Toolbox, config: &Config, spec: &Spec) -> Result<Self, Error> {
        let backend = match self {
            Self::Docker => {
                let host = config.sandbox.docker_host.clone();
                Backend::docker(toolbox, DockerOptions { host, ..DockerOptions::default() }).await?
            }
            Self::Bubblewrap => Backend::bubblewrap(toolbox, BubblewrapOptions::default()).await?,
        };
        backend.check(spec).await.map(|()| self)
    }
}

pub(super) async fn choose(
    wanted: Option<SandboxChoice>,
    config: &Config,
    output: &Output,
) -> Result<SandboxChoice> {
    let toolbox = Toolbox::find()?;
    let mut spec = Spec::new("airlock-try");
    if let Some(profile) = config.profiles.get(&config.policy.profile) {
        spec.image.clone_from(&profile.image);
    }
    let first = match wanted
        .unwrap_or(SandboxChoice::Bubblewrap)
        .check(toolbox.clone(), config, &spec)
        .await
    {
        Err(error) if wanted.is_none() => error,
        outcome => return Ok(outcome?),
    };
    let docker = SandboxChoice::Docker.check(toolbox, config, &spec).await.map_err(|second| {
        anyhow!("no sandbox works here, and Airlock never runs without one.\n- {first}\n- {second}")
    })?;
    output.note(format_args!("Taking Docker, since {first}"));
    Ok(docker)
}

/// Settings that mount the user's Rust in bubblewrap, which unlike most toolchains lives outside `/usr`.
pub(super) async fn rust_toolchain() -> Option<Table> {
    let mut rustc = tokio::process::Command::new("rustc");
    let printed = rustc.args(["--print", "sysroot"]).current_dir("/").output().await.ok()?.stdout;
    let sysroot = str::from_utf8(&printed).ok()?.trim();
    // Under root, a sandbox is started by nobody.
    let reachable = |folder: &Path| {
        let mode = folder.metadata().map(|folder| folder.permissions().mode());
        mode.is_ok_and(|mode| mode & 0o001 != 0 || !rustix::process::geteuid().is_root())
    };
    let is_own_folder = Path::new(sysroot).parent()?.ends_with("toolchains");
    let path = format!("{sysroot}/bin:/usr/local/bin:/usr/bin:/bin");
    (is_own_folder && Path::new(sysroot).ancestors().all(reachable)).then(|| {
        toml! {
            [profiles.default]
            read_only = [sysroot]
            env = { PATH = path }
        }
    })
}
