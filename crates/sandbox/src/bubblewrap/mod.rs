//! The bubblewrap back end, for machines without Docker.

mod command;
mod seccomp;

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use std::{io, thread};

use futures::FutureExt;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::loosening::Loosening;
use crate::process::{Expected, Process, Stderr};
use crate::{Error, Spec, Toolbox};

const INSTALL: &str = "Install bubblewrap 0.5 or later: `apt install bubblewrap`.";
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Debug, Clone)]
pub struct BubblewrapOptions {
    /// An absolute path, or a name in `/usr/local/bin`, `/usr/bin` or `/bin`.
    pub program: PathBuf,
}

impl Default for BubblewrapOptions {
    fn default() -> Self {
        Self { program: "bwrap".into() }
    }
}

pub(crate) struct Bubblewrap {
    options: BubblewrapOptions,
    /// Whether it has the options of version 0.8.
    is_recent: bool,
    toolbox: Toolbox,
}

impl Bubblewrap {
    pub(crate) async fn find(toolbox: Toolbox, options: BubblewrapOptions) -> Result<Self, Error> {
        let mut help = Command::new(&options.program);
        help.arg("--help").env_clear().env("PATH", command::PATH).kill_on_drop(true);
        let help = timeout(PATIENCE, help.output()).await.unwrap_or_else(|late| Err(late.into()));
        let help = help.map_err(|error| {
            Error::unusable(format!("cannot run {}: {error}", options.program.display()), INSTALL)
        })?;
        let help = String::from_utf8_lossy(&help.stdout);
        if !help.contains("--clearenv") {
            return Err(Error::unusable("this bubblewrap is too old", INSTALL));
        }
        Ok(Self { is_recent: help.contains("--disable-userns"), options, toolbox })
    }

    pub(crate) async fn launch(
        &self,
        spec: &Spec,
        loosening: &Loosening,
    ) -> Result<Process, Error> {
        check_shown(&spec.read_only)?;
        let failed = |error| Error::unusable(format!("cannot start bubblewrap: {error}"), INSTALL);
        let mut command = Command::from(command::build(self, spec, loosening).map_err(failed)?);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, parent) = spawn_from_own_thread(command).await.map_err(failed)?;
        let (Some(stdin), Some(stdout), Some(mut pipe)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(failed(io::ErrorKind::BrokenPipe.into()));
        };

        let stderr = Stderr::default();
        let complaints = stderr.clone();
        let listener = tokio::spawn(async move {
            let mut buffer = [0; 1024];
            while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
                complaints.push(&buffer[..length]);
            }
        });
        let destroy = async move {
            let _ = child.kill().await;
            drop(parent);
            // Stderr closes when the toolbox has died too, and the rest goes with it.
            let _ = timeout(PATIENCE, listener).await;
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
        let mentions = |words: &[&str]| words.iter().any(|word| why.contains(word));
        let remedy = if mentions(&["namespace", "uid map", "RTM_NEW", "unshare"]) {
            "Allow unprivileged user namespaces. On Ubuntu 24.04 and later, load the AppArmor \
             profile bwrap-userns-restrict; elsewhere, see the sysctls user.max_user_namespaces \
             and kernel.unprivileged_userns_clone. Inside a container, use Docker instead."
        } else if mentions(&["source path"]) {
            "Let the sandbox's user reach each read-only path. When Airlock runs as root, that \
             user is nobody."
        } else {
            "Check that `bwrap --unshare-all --ro-bind / / --proc /proc true` works for an \
             ordinary user, or use Docker instead."
        };
        Error::unusable(format!("bubblewrap could not start a sandbox: {why}"), remedy)
    }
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

/// To the kernel, the parent in `--die-with-parent` is a thread, and the runtime's threads come and
/// go. This one lives until the sender returned is dropped.
async fn spawn_from_own_thread(mut command: Command) -> io::Result<(Child, oneshot::Sender<()>)> {
    let (send_child, child) = oneshot::channel();
    let (parent, released) = oneshot::channel();
    let runtime = Handle::current();
    thread::Builder::new().name("sandbox-parent".into()).spawn(move || {
        let entered = runtime.enter();
        let _ = send_child.send(command.spawn());
        drop((command, entered));
        let _ = released.blocking_recv();
    })?;
    Ok((child.await.map_err(io::Error::other)??, parent))
}
