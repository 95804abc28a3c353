//! What the toolbox does once, before it serves.

use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

use airlock_toolbox::HOME;
use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::Mode;
use rustix::process::{DumpableBehavior, Resource, Rlimit, getrlimit, setrlimit};

const USAGE: &str =
    "usage: airlock-toolbox --deadline-seconds N [--processes N] [--memory-bytes N]";

pub(crate) fn become_init(mut args: impl Iterator<Item = String>) -> Result<()> {
    // After each request it kills every other process that it can see.
    ensure!(
        process::id() == 1,
        "this program only runs as process 1 of a sandbox; sandbox-runner starts it"
    );
    close_inherited_descriptors()?;
    crate::oom::prepare();
    // Commands run as the same user. This denies them ptrace and /proc/1/{fd,mem}.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::process::umask(Mode::WGRP | Mode::WOTH);
    lower_limit(Resource::Core, 0)?;

    let mut deadline = None;
    while let Some(flag) = args.next() {
        let value: u64 = args.next().and_then(|value| value.parse().ok()).context(USAGE)?;
        match flag.as_str() {
            "--deadline-seconds" => {
                deadline = Instant::now().checked_add(Duration::from_secs(value))
            }
            // Set in here, the limit counts this user namespace and not the user's other processes.
            "--processes" => lower_limit(Resource::Nproc, value)?,
            // Not the address space: Go, Java and Node reserve far more of that than they use.
            "--memory-bytes" => lower_limit(Resource::Data, value)?,
            _ => bail!(USAGE),
        }
    }
    let deadline = deadline.context(USAGE)?;
    fs::create_dir_all(HOME).context("/tmp must be writable")?;
    thread::Builder::new().spawn(move || exit_on_hang_up_or_at(deadline))?;
    Ok(())
}

fn lower_limit(resource: Resource, to: u64) -> Result<()> {
    let limit = Some(getrlimit(resource).maximum.map_or(to, |maximum| maximum.min(to)));
    Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
}

/// Whatever the runner's own parent left open would otherwise reach every command.
#[expect(unsafe_code, reason = "no safe call closes a descriptor that Rust does not own")]
fn close_inherited_descriptors() -> Result<()> {
    let entries = fs::read_dir("/proc/self/fd").context("/proc must be mounted")?;
    let open: Vec<i32> =
        entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: there is one thread and it holds no file, so nothing in this program owns the
        // descriptor. The listing's own is closed already, and closing it again only fails.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// When process 1 exits, the kernel kills the rest of the sandbox.
fn exit_on_hang_up_or_at(deadline: Instant) {
    let stdin = io::stdin();
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        // Not asking for input leaves that to the main thread; a hang-up is reported regardless.
        let mut watched = [PollFd::new(&stdin, PollFlags::RDHUP)];
        match poll(&mut watched, Timespec::try_from(left).ok().as_ref()) {
            Ok(0) | Err(rustix::io::Errno::INTR) => {}
            Ok(_) | Err(_) => process::exit(0),
        }
    }
    eprintln!("airlock-toolbox: the deadline has passed");
    process::exit(1);
}
