//! The thread that a sandbox dies with. To the kernel, the parent in `--die-with-parent` is a
//! thread, and the runtime's threads come and go.

use std::io::{self, PipeWriter, Read as _};
use std::thread;

use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::cgroup::TcpBuffers;
use super::staging::Staging;
use super::watchdog::{self, Notifications};
use crate::Limits;
use crate::process::Stderr;

/// What the thread watches while it lives.
pub(super) enum Monitoring {
    None,
    WatchTcp(TcpBuffers),
    Watch { limits: Limits, writable: Vec<&'static str>, filtered: bool },
}

/// The thread lives until the pipe returned is dropped, or until as watchdog it ends the sandbox,
/// which it explains in `stderr`.
pub(super) async fn spawn(
    mut command: Command,
    staging: Staging,
    monitoring: Monitoring,
    stderr: Stderr,
) -> io::Result<(Child, PipeWriter)> {
    let (send_child, child) = oneshot::channel();
    let (mut released, parent) = io::pipe()?;
    let runtime = Handle::current();
    thread::Builder::new().name("sandbox-parent".into()).spawn(move || {
        let notifications = staging.apply_to_this_thread().and_then(|()| match monitoring {
            Monitoring::Watch { filtered: true, .. } => Notifications::for_this_thread(),
            _ => Ok(None),
        });
        let notifications = match notifications {
            Ok(notifications) => notifications,
            Err(error) => return drop(send_child.send(Err(error))),
        };
        let entered = runtime.enter();
        let child = command.spawn();
        let id = child.as_ref().ok().and_then(Child::id);
        drop((send_child.send(child), command, entered));
        let watched = match (monitoring, id) {
            (Monitoring::Watch { limits, writable, .. }, Some(id)) => {
                watchdog::watch(id, limits, &writable, notifications.as_ref(), &released)
            }
            (Monitoring::WatchTcp(buffers), _) => watchdog::repeat(|| buffers.check(), &released),
            _ => released.read_to_end(&mut Vec::new()).map(drop),
        };
        if let Err(why) = watched {
            stderr.push(format!("the watchdog ended it: {why}").as_bytes());
        }
    })?;
    Ok((child.await.map_err(io::Error::other)??, parent))
}
