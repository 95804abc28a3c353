//! Holds a sandbox to its limits where no cgroup is available.
//!
//! A thread of the runner counts what the sandbox holds. Over the limit it kills the command, and
//! if that does not help it returns, which ends the sandbox: the thread is the sandbox's parent.
//! What it could not count, the seccomp filter denies.

mod counter;
mod mappings;
mod notifications;

use std::io::{self, PipeReader};
use std::os::unix::process::CommandExt as _;
use std::process::Command;
use std::time::{Duration, Instant};

use rand::seq::IteratorRandom as _;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use self::counter::MemoryCounter;
pub(super) use self::counter::PIPE_BYTES;
use self::mappings::Mappings;
pub(super) use self::notifications::Notifications;
use crate::Limits;

/// About as fast as one core can fill memory.
const BYTES_A_SECOND: f64 = (4_u64 << 30) as f64;
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// How long killed commands have to give their memory back.
const GRACE: Duration = Duration::from_secs(2);

/// Sets what the kernel can enforce without a cgroup: which cores the sandbox runs on, and how many
/// descriptors a process has, which is also how many may be in flight between processes.
#[expect(unsafe_code, reason = "the standard library can set neither for a child")]
pub(super) fn restrict(command: &mut Command, limits: Limits) -> io::Result<()> {
    let (allowed, mut cores) = (sched_getaffinity(None)?, CpuSet::new());
    let count = (limits.cpus.ceil() as usize).min(CpuSet::MAX_CPU);
    let allowed = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    allowed.choose_multiple(&mut rand::rng(), count).into_iter().for_each(|core| cores.set(core));

    let most = (limits.memory_bytes / 4 / PIPE_BYTES).max(1024);
    let lower = |limit: Option<u64>| Some(limit.map_or(most, |limit| limit.min(most)));
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let descriptors = Rlimit { current: lower(current), maximum: lower(maximum) };
    let apply = move || {
        sched_setaffinity(None, &cores)?;
        Ok(setrlimit(Resource::Nofile, descriptors)?)
    };
    // SAFETY: between fork and exec this makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(apply) };
    Ok(())
}

/// Watches the sandbox that the process `bubblewrap` starts, until `released` is closed. An error
/// says why the sandbox must end.
pub(super) fn watch(
    bubblewrap: u32,
    limits: Limits,
    writable: &[&'static str],
    notifications: Option<&Notifications>,
    released: &PipeReader,
) -> io::Result<()> {
    let counter = loop {
        if let Some(counter) = MemoryCounter::of_child(bubblewrap, writable)? {
            break counter;
        }
        if wait(released, None, Duration::from_millis(2))? == Event::Released {
            return Ok(());
        }
    };
    let (limit, mut mappings, mut state) = (limits.memory_bytes, Mappings::default(), State::Under);
    let mut event = Event::Time;
    while event != Event::Released {
        // Listed before the count, so that a command that starts after it is not killed for it.
        let suspects =
            if state == State::Under { Vec::new() } else { counter.folders().unwrap_or_default() };
        // The toolbox has exited by itself.
        let Some(used) = counter.count(limit, &mut mappings)? else { return Ok(()) };
        state = state.after(used, limit, Instant::now()).ok_or_else(|| {
            io::Error::other(format!("it held more than its {} MiB of memory", limit >> 20))
        })?;
        if matches!(state, State::Over { .. }) {
            counter::kill_commands(&suspects);
        }
        if let Some(notifications) = notifications.filter(|_| event == Event::Notice) {
            notifications.answer(|bytes| {
                let fits = used.saturating_add(bytes) <= limit;
                if fits {
                    mappings.expect(bytes, Instant::now());
                }
                fits
            });
        }
        let room = limit.saturating_sub(used) as f64;
        let pause = (room / BYTES_A_SECOND / limits.cpus.ceil()).min(LONGEST_PAUSE.as_secs_f64());
        event = wait(released, notifications, Duration::from_secs_f64(pause).max(SHORTEST_PAUSE))?;
    }
    Ok(())
}

/// Makes one check over and over, until it fails or `released` is closed.
pub(super) fn repeat(check: impl Fn() -> io::Result<()>, released: &PipeReader) -> io::Result<()> {
    while wait(released, None, LONGEST_PAUSE)? != Event::Released {
        check()?;
    }
    Ok(())
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Under,
    /// One count can be wrong: between `vfork` and `exec`, two processes show the same memory.
    Suspected,
    /// Commands are being killed.
    Over {
        since: Instant,
        used: u64,
    },
}

impl State {
    /// `None` if the sandbox must end.
    fn after(self, used: u64, limit: u64, now: Instant) -> Option<Self> {
        match self {
            _ if used <= limit => Some(Self::Under),
            Self::Under => Some(Self::Suspected),
            Self::Suspected => Some(Self::Over { since: now, used }),
            Self::Over { since, used: at_first } => {
                (now - since < GRACE && used.saturating_sub(at_first) < limit / 2).then_some(self)
            }
        }
    }
}

#[derive(PartialEq, Eq)]
enum Event {
    Time,
    Notice,
    Released,
}

fn wait(
    released: &PipeReader,
    notifications: Option<&Notifications>,
    pause: Duration,
) -> io::Result<Event> {
    let mut watched = vec![PollFd::new(released, PollFlags::IN)];
    watched.extend(notifications.map(|notifications| PollFd::new(notifications, PollFlags::IN)));
    match poll(&mut watched, Timespec::try_from(pause).ok().as_ref()) {
        Ok(_) | Err(Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(match watched.iter().position(|it| !it.revents().is_empty()) {
        None => Event::Time,
        Some(0) => Event::Released,
        Some(_) => Event::Notice,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The state after counts that are a second apart, under a limit of 100.
    fn after(counts: &[u64]) -> Option<State> {
        let start = Instant::now();
        (0..).zip(counts).try_fold(State::Under, |state, (second, &used)| {
            state.after(used, 100, start + Duration::from_secs(second))
        })
    }

    #[test]
    fn a_command_goes_first_and_the_sandbox_only_if_that_does_not_help() {
        assert_eq!(after(&[100, 200, 100, 200]), Some(State::Suspected));
        assert!(matches!(after(&[101, 101, 140]), Some(State::Over { .. })));
        assert_eq!(after(&[101, 101, 101, 50]), Some(State::Under));
        assert_eq!(after(&[101, 101, 101, 101]), None, "it stays over");
        assert_eq!(after(&[101, 101, 160]), None, "it still grows");
    }
}
