//! Confinement by namespaces: a root that holds only the service's view, and no other processes.
//!
//! Three processes take part. The caller stays outside and passes signals on; its child is process
//! 1 inside; and that one's child is the service.

#![expect(unsafe_code, reason = "namespaces, forks and signal masks have no safe interface")]

mod root;

use std::os::unix::process::CommandExt as _;
use std::process::{Command, ExitCode};
use std::{fs, io, mem, ptr};

use anyhow::{Context as _, Result};
use rustix::process::{
    DumpableBehavior, Gid, Pid, Signal, Uid, WaitOptions, getegid, geteuid, kill_process,
    set_dumpable_behavior, set_parent_process_death_signal, setsid, wait,
};
use rustix::thread::{CapabilitySet, set_thread_gid, set_thread_groups, set_thread_uid};

use super::{Confinement, filter, rules};

/// Root's service runs as this user and group. With root's id it could mount a `/proc` of its own,
/// and change the kernel's settings through that.
const NOBODY: u32 = 65534;

pub(super) fn run(confinement: &Confinement, command: Command) -> Result<ExitCode> {
    let (uid, gid) = (geteuid(), getegid());
    let other_user = uid.is_root().then_some(NOBODY);
    if other_user.is_none() {
        unshare(libc::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{0} {0} 1", uid.as_raw()))?;
        fs::write("/proc/self/gid_map", format!("{0} {0} 1", gid.as_raw()))?;
    }
    unshare(libc::CLONE_NEWPID)?;
    let signals = Signals::hold()?;
    // The child cannot see its parent. If nobody reads this, the parent is dead.
    let (alive, is_alive) = io::pipe()?;
    // SAFETY: this process has one thread, so the child may do all that it could.
    if let Some(child) = Pid::from_raw(check(unsafe { libc::fork() })?) {
        return signals.relay_to(child);
    }

    drop(alive);
    unshare(libc::CLONE_NEWNS | libc::CLONE_NEWIPC)?;
    root::enter(confinement, other_user)?;
    // Without a terminal, it cannot type into the operator's.
    setsid()?;
    if let Some(id) = other_user {
        set_thread_groups(&[])?;
        set_thread_gid(Gid::from_raw(id))?;
        set_thread_uid(Uid::from_raw(id))?;
    }
    rules::keep_only(CapabilitySet::empty())?;
    rules::isolate()?;
    // Avahi's is the only socket in its view.
    if !confinement.uses_avahi {
        filter::apply()?;
    }
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    set_parent_process_death_signal(Some(Signal::KILL))?;
    io::Write::write_all(&mut &is_alive, b".").context("the parent has died")?;
    signals.relay_to(signals.spawn(command)?)
}

/// Blocked, so that they wait until they are asked for.
struct Signals(libc::sigset_t);

impl Signals {
    fn hold() -> io::Result<Self> {
        // SAFETY: a set of signals is plain data, and each call is given a valid one.
        unsafe {
            let mut set = mem::zeroed();
            libc::sigemptyset(&raw mut set);
            for signal in [libc::SIGCHLD, libc::SIGINT, libc::SIGTERM] {
                libc::sigaddset(&raw mut set, signal);
            }
            check(libc::sigprocmask(libc::SIG_BLOCK, &raw const set, ptr::null_mut()))?;
            Ok(Self(set))
        }
    }

    fn spawn(&self, mut command: Command) -> Result<Pid> {
        let set = self.0;
        // SAFETY: the set is valid, and the hook makes one system call.
        let release = move || unsafe {
            check(libc::sigprocmask(libc::SIG_UNBLOCK, &raw const set, ptr::null_mut())).map(drop)
        };
        // SAFETY: the hook neither allocates nor takes a lock.
        let child = unsafe { command.pre_exec(release) }.spawn();
        let child = child.with_context(|| format!("cannot start {:?}", command.get_program()))?;
        Ok(Pid::from_child(&child))
    }

    /// Until `child` ends. Orphans are reaped on the way.
    fn relay_to(&self, child: Pid) -> Result<ExitCode> {
        loop {
            let mut signal = 0;
            // SAFETY: both point to valid memory.
            unsafe { libc::sigwait(&raw const self.0, &raw mut signal) };
            if matches!(signal, libc::SIGINT | libc::SIGTERM) {
                _ = kill_process(child, Signal::TERM);
            }
            while let Some((ended, status)) = wait(WaitOptions::NOHANG)? {
                if ended == child {
                    let killed = status.terminating_signal().map(|signal| 128 + signal);
                    return Ok(ExitCode::from(status.exit_status().or(killed).unwrap_or(1) as u8));
                }
            }
        }
    }
}

fn unshare(namespaces: libc::c_int) -> Result<()> {
    // SAFETY: none of these namespaces changes what a descriptor or an address means.
    check(unsafe { libc::unshare(namespaces) }).context("the kernel refused a namespace")?;
    Ok(())
}

fn check<T: Default + PartialOrd>(result: T) -> io::Result<T> {
    if result < T::default() { Err(io::Error::last_os_error()) } else { Ok(result) }
}
