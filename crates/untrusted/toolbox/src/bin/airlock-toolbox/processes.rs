//! Kills and reaps processes, as process 1 must. Every other process in the sandbox descends from a service's
//! keeper or from a command, so "all the rest" is exactly the command's tree, whatever sessions it
//! made or parents it lost.

use std::collections::HashMap;
use std::time::Duration;
use std::{fs, iter, thread};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};

use crate::services;

/// Kills all but the services. False if it is known that there was nothing to kill.
fn kill_all() -> bool {
    let keepers = services::keepers();
    if keepers.is_empty() {
        return signal_all(libc::SIGKILL);
    }
    // Stopped, none can fork out of sight while the list is read.
    signal_all(libc::SIGSTOP);
    let strays = strays(&keepers);
    strays.iter().for_each(|&stray| _ = kill_process(stray, Signal::KILL));
    signal_all(libc::SIGCONT);
    !strays.is_empty()
}

pub(crate) fn kill_and_reap_all() {
    let reap = |options| while matches!(wait(options), Ok(Some(_)) | Err(Errno::INTR)) {};
    while !services::keepers().is_empty() {
        reap(WaitOptions::NOHANG);
        if !kill_all() {
            return;
        }
        thread::sleep(Duration::from_millis(1));
    }
    kill_all();
    reap(WaitOptions::empty());
}

#[expect(unsafe_code, reason = "rustix has no call for signalling every process")]
fn signal_all(signal: i32) -> bool {
    // SAFETY: the call takes no pointer, and spares the caller. Anywhere but in process 1 it would
    // reach the user's own processes.
    std::process::id() == 1 && unsafe { libc::kill(-1, signal) } == 0
}

/// The processes that descend from no keeper, the unreaped among them.
fn strays(keepers: &[Pid]) -> Vec<Pid> {
    let with_parent = |entry: fs::DirEntry| {
        let process = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The process chose its name, which stands in parentheses before the state and the parent.
        let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        Some((process, Pid::from_raw(after_name.split_whitespace().nth(1)?.parse().ok()?)?))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let parents: HashMap<_, _> = entries.filter_map(with_parent).collect();
    let is_kept = |process: Pid| {
        let line = iter::successors(Some(process), |process| parents.get(process).copied());
        line.take(parents.len()).any(|ancestor| keepers.contains(&ancestor))
    };
    parents.keys().copied().filter(|&process| !process.is_init() && !is_kept(process)).collect()
}
