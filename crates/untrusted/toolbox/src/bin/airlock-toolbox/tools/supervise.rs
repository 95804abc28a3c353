//! Watches a command's output, its end and the clock, all from one thread. Starting others would
//! cost a short command a good part of its time.

use std::io::{self, PipeReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionread};
use rustix::process::{Pid, WaitOptions, wait};

use crate::{oom, processes};

/// How the command ended, unless it timed out. `output` gets stdout and stderr in the order written.
pub(crate) fn supervise(
    command: Command,
    timeout: Duration,
    output: &mut impl Write,
) -> io::Result<Option<ExitStatus>> {
    supervise_with_input(command, Stdio::null(), timeout, output)
}

pub(super) fn supervise_with_input(
    mut command: Command,
    input: Stdio,
    timeout: Duration,
    output: &mut impl Write,
) -> io::Result<Option<ExitStatus>> {
    let exits = exits()?;
    let (reader, writer) = io::pipe()?;
    command.stdin(input).stdout(writer.try_clone()?).stderr(writer).process_group(0);
    let child = oom::as_first_oom_victim(|| command.spawn())?;
    // Its copies of the pipe would keep the reader waiting.
    drop(command);

    let status = watch(Pid::from_child(&child), exits, &reader, output, timeout);
    processes::kill_and_reap_all();
    // Only what is there already: a service may have been handed the pipe, and keep it open.
    let rest = ioctl_fionread(&reader)?;
    io::copy(&mut reader.take(rest), output)?;
    status
}

fn watch(
    child: Pid,
    mut exits: &UnixStream,
    mut pipe: &PipeReader,
    output: &mut impl Write,
    timeout: Duration,
) -> io::Result<Option<ExitStatus>> {
    let (started, mut buffer, mut pipe_is_open) = (Instant::now(), [0; 16 << 10], true);
    while let Some(left) = timeout.checked_sub(started.elapsed()) {
        match wait(WaitOptions::NOHANG)? {
            Some((pid, status)) if pid == child => {
                return Ok(Some(ExitStatus::from_raw(status.as_raw())));
            }
            // An orphan. Reaping it frees its place under the process limit.
            Some(_) => continue,
            None => {}
        }
        let mut both = [PollFd::new(exits, PollFlags::IN), PollFd::new(pipe, PollFlags::IN)];
        let watched = if pipe_is_open { &mut both[..] } else { &mut both[..1] };
        match poll(watched, Timespec::try_from(left).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let [exited, wrote] = both.map(|it| !it.revents().is_empty());
        if exited {
            _ = exits.read(&mut buffer)?;
        }
        if wrote {
            let length = pipe.read(&mut buffer)?;
            output.write_all(&buffer[..length])?;
            pipe_is_open = length > 0;
        }
    }
    Ok(None)
}

/// Has something to read whenever a child has ended. A pidfd would not tell of orphans.
fn exits() -> io::Result<&'static UnixStream> {
    static EXITS: OnceLock<UnixStream> = OnceLock::new();
    if let Some(exits) = EXITS.get() {
        return Ok(exits);
    }
    let (reader, writer) = UnixStream::pair()?;
    signal_hook::low_level::pipe::register(libc::SIGCHLD, writer)?;
    Ok(EXITS.get_or_init(|| reader))
}
