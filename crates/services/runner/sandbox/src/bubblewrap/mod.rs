//! The bubblewrap back end, for machines without Docker.

mod bounds;
mod cgroup;
mod command;
mod copies;
mod parent;
mod remedy;
mod scope;
mod seccomp;
mod staging;
mod watchdog;

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use futures::FutureExt;
use tokio::io::AsyncReadExt;
use tokio::process::Command;
use tokio::time::timeout;

use self::bounds::Bounds;
use self::parent::Monitoring;
use self::staging::Staging;
use crate::loosening::Loosening;
use crate::process::{Expected, Process, Stderr};
use crate::{Error, Layer, Spec, Toolbox};

const INSTALL: &str = "Install bubblewrap 0.5 or later: `apt install bubblewrap`.";
const TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct BubblewrapOptions {
    /// An absolute path, or a name in `/usr/local/bin`, `/usr/bin` or `/bin`.
    pub program: PathBuf,
    /// Whether to look for a cgroup. Without one, a watchdog holds sandboxes to their limits.
    pub cgroups: bool,
}

impl Default for BubblewrapOptions {
    fn default() -> Self {
        Self { program: "bwrap".into(), cgroups: true }
    }
}

pub(crate) struct Bubblewrap {
    options: BubblewrapOptions,
    /// Whether it has the options of version 0.8.
    is_recent: bool,
    bounds: Bounds,
    toolbox: Toolbox,
}

impl Bubblewrap {
    pub(crate) async fn find(toolbox: Toolbox, options: BubblewrapOptions) -> Result<Self, Error> {
        let mut help = Command::new(&options.program);
        help.arg("--help").env_clear().env("PATH", command::PATH).kill_on_drop(true);
        let help = timeout(TIMEOUT, help.output()).await.unwrap_or_else(|late| Err(late.into()));
        let help = help.map_err(|error| {
            Error::unusable(format!("cannot run {}: {error}", options.program.display()), INSTALL)
        })?;
        let help = String::from_utf8_lossy(&help.stdout);
        if !help.contains("--clearenv") {
            return Err(Error::unusable("this bubblewrap is too old", INSTALL));
        }
        let bounds = if options.cgroups { Bounds::find().await } else { Bounds::Watchdog };
        Ok(Self { is_recent: help.contains("--disable-userns"), options, bounds, toolbox })
    }

    pub(crate) fn has_watchdog(&self) -> bool {
        matches!(self.bounds, Bounds::Watchdog)
    }

    pub(crate) async fn load(layer: &Layer) -> Result<(), Error> {
        layer.unpack().await.map_err(|error| {
            let problem = format!("cannot unpack a layer: {error}");
            Error::unusable(problem, "Check that there is room in `paths.cache`.")
        })
    }

    pub(crate) async fn launch(
        &self,
        spec: &Spec,
        loosening: &Loosening,
    ) -> Result<Process, Error> {
        check_shown(&spec.read_only)?;
        futures::future::try_join_all(spec.layers.values().map(Self::load)).await?;
        let staging = Staging::of(&spec.layers).map_err(|error| {
            let problem = format!("cannot make a folder for a sandbox's layers: {error}");
            Error::unusable(problem, "Check that /var/tmp can be written, or run as another user.")
        })?;
        let failed = |error| Error::unusable(format!("cannot start bubblewrap: {error}"), INSTALL);
        let mut command = command::build(self, spec, &staging, loosening).map_err(failed)?;
        let (limits, mut cgroup, mut monitoring) = (spec.limits, None, Monitoring::None);
        match &self.bounds {
            Bounds::Cgroup(hierarchy) => {
                let made = hierarchy.make(limits).map_err(unbounded)?;
                monitoring = made.tcp.clone().map_or(Monitoring::None, Monitoring::WatchTcp);
                cgroup.insert(made).admit(&mut command).map_err(unbounded)?;
            }
            Bounds::Scope(_) => {}
            Bounds::Watchdog => {
                watchdog::restrict(&mut command, limits).map_err(unbounded)?;
                let filtered = *loosening != Loosening::NoSeccomp;
                monitoring = Monitoring::Watch { limits, writable: spec.writable(), filtered };
            }
        }
        let (mut command, stderr) = (Command::from(command), Stderr::default());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, parent) =
            parent::spawn(command, staging, monitoring, stderr.clone()).await.map_err(failed)?;
        let (Some(stdin), Some(stdout), Some(mut pipe)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(failed(io::ErrorKind::BrokenPipe.into()));
        };

        let complaints = stderr.clone();
        let listener = tokio::spawn(async move {
            let mut buffer = [0; 1024];
            while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
                complaints.push(&buffer[..length]);
            }
        });
        // If this is dropped without being awaited, the sandbox must end before its cgroup is removed.
        let in_order = (parent, cgroup);
        let destroy = async move {
            let whole = in_order;
            let (parent, cgroup) = whole;
            let _ = child.kill().await;
            drop(parent);
            // Stderr closes when the toolbox has died too, and the rest goes with it.
            let _ = timeout(TIMEOUT, listener).await;
            let _ = tokio::task::spawn_blocking(|| drop(cgroup)).await;
        };
        let environment = spec.environment().into_keys().chain(["PATH", "PWD"].map(String::from));
        Ok(Process {
            stdin: Box::pin(stdin),
            stdout: Box::pin(stdout),
            stderr,
            expected: Expected {
                environment: Some(environment.collect()),
                seccomp: true,
                isolation: None,
            },
            destroy: destroy.boxed(),
        })
    }

    /// Finds the remedy for a sandbox that ended before its first answer.
    pub(crate) fn explain(why: &str) -> Error {
        remedy::explain(why)
    }
}

fn unbounded(error: io::Error) -> Error {
    Error::unusable(
        format!("cannot limit a sandbox's memory and CPU: {error}"),
        "If the runner's cgroup has changed, restart the runner.",
    )
}

fn check_shown(paths: &[PathBuf]) -> Result<(), Error> {
    for path in paths {
        // A socket can be used through a read-only mount, and these are where they live.
        let is_specific = path.canonicalize().is_ok_and(|real| {
            !["/run", "/proc", "/sys", "/dev"].iter().any(|system| real.starts_with(system))
                && !["/", "/tmp", "/var"].iter().any(|shared| real.as_os_str() == *shared)
        });
        if !path.is_absolute() || !is_specific {
            return Err(Error::unusable(
                format!("{} cannot be shown to sandboxes", path.display()),
                "List the absolute path of a toolchain's own folder, and make sure it exists.",
            ));
        }
    }
    Ok(())
}
