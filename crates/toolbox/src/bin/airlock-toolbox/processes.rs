//! Process 1's powers and duties. Every other process in the sandbox descends from a command, so
//! "all of them" is exactly the command's tree, whatever sessions it made or parents it shed.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};

use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, wait};

#[expect(unsafe_code, reason = "rustix has no call for signalling every process")]
pub(crate) fn kill_all() {
    // Anywhere else this would reach the user's own processes.
    if std::process::id() == 1 {
        // SAFETY: the call takes no pointer, and spares the caller.
        unsafe { libc::kill(-1, libc::SIGKILL) };
    }
}

pub(crate) fn kill_and_reap_all() {
    kill_all();
    while matches!(wait(WaitOptions::empty()), Ok(_) | Err(Errno::INTR)) {}
}

/// Waits for `child`, reaping the orphans that exit meanwhile so that they free their places.
pub(crate) fn wait_for(child: &Child) -> io::Result<ExitStatus> {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == Pid::from_child(child) => {
                return Ok(ExitStatus::from_raw(status.as_raw()));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}
