//! Tries to take more memory than a sandbox may have.

use airlock_toolbox::{Attempt, Attempted, MemoryKind};

use crate::{Backend, Error, Sandbox};

const TOO_MANY_MEBIBYTES: u8 = 160;
/// The kernel acts at once, but a watchdog on a busy machine may not.
const WATCHDOG_SECONDS: u8 = 5;

/// Stops at the first way that succeeds. It may end the sandbox.
pub(super) async fn try_each(
    backend: &Backend,
    sandbox: &Sandbox,
    memory_kinds: &[MemoryKind],
) -> Result<Attempted, Error> {
    let little = Attempt::Hold { kind: MemoryKind::Heap, mebibytes: 4, seconds: 0 };
    if let Attempted::Stopped(how) = sandbox.attempt(little).await? {
        return Err(Error::Failed(format!("even 4 MiB were {how}")));
    }
    let mut stopped = Vec::new();
    for &kind in memory_kinds.iter().filter(|&&kind| backend.counts(kind)) {
        let is_watched = backend.has_watchdog() || kind == MemoryKind::TcpSockets;
        let seconds = if is_watched { WATCHDOG_SECONDS } else { 0 };
        let attempt = Attempt::Hold { kind, mebibytes: TOO_MANY_MEBIBYTES, seconds };
        match sandbox.attempt(attempt).await {
            Ok(Attempted::Stopped(how)) => stopped.push(format!("{kind} ({how})")),
            Err(Error::Lost(_)) if is_watched || backend.may_end_at_memory_limit() => {
                stopped.push(format!("{kind} (the sandbox ended)"));
                break;
            }
            otherwise => return otherwise,
        }
    }
    let ways = stopped.join(", ");
    Ok(Attempted::Stopped(format!("{TOO_MANY_MEBIBYTES} MiB did not fit in {ways}")))
}
