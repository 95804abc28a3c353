//! Seccomp notifications: the watchdog decides before a sandbox maps anonymous shared memory.
#![expect(unsafe_code, reason = "no dependency wraps seccomp's notifications")]

use std::io;
use std::os::fd::{AsFd, AsRawFd as _, BorrowedFd, FromRawFd as _, OwnedFd};

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};

const SHARED_AND_ANONYMOUS: u32 = (libc::MAP_SHARED | libc::MAP_ANONYMOUS) as u32;
/// Where the low half of `mmap`'s flags lies in `seccomp_data`, on a little-endian machine.
const FLAGS: u32 = 40;

pub(in crate::bubblewrap) struct Notifications(OwnedFd);

impl Notifications {
    /// Covers this thread and all that it starts, for good. A process can have only one listener,
    /// so where its host has installed one, such mappings are denied and this gives `None`.
    pub(in crate::bubblewrap) fn for_this_thread() -> io::Result<Option<Self>> {
        rustix::thread::set_no_new_privs(true)?;
        match install(libc::SECCOMP_RET_USER_NOTIF, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER) {
            // SAFETY: with that flag the call returns a new descriptor, which nothing else owns.
            Ok(listener) => Ok(Some(Self(unsafe { OwnedFd::from_raw_fd(listener) }))),
            Err(_) => install(libc::SECCOMP_RET_ERRNO | libc::ENOMEM as u32, 0).map(|_| None),
        }
    }

    /// Answers the request that is waiting. Either call fails only if its sender has been interrupted.
    pub(super) fn answer(&self, allows: impl FnOnce(u64) -> bool) {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut request = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        let listener = self.0.as_raw_fd();
        // SAFETY: the call fills in the structure that its number names, and keeps no pointer.
        if unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) } != 0 {
            return;
        }
        // The length is in a register, so the sandbox cannot change it after this look.
        let (error, flags) = match allows(request.data.args[1]) {
            true => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            false => (-libc::ENOMEM, 0),
        };
        let mut response = libc::seccomp_notif_resp { id: request.id, val: 0, error, flags };
        // SAFETY: the call reads the structure that its number names, and keeps no pointer.
        unsafe { libc::ioctl(listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
    }
}

impl AsFd for Notifications {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The sandbox's main filter stops the calls of other architectures.
fn install(action: u32, flags: libc::c_ulong) -> io::Result<i32> {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 4, libc::SYS_mmap as u32),
        step(BPF_LD | BPF_W | BPF_ABS, 0, FLAGS),
        step(BPF_ALU | BPF_AND | BPF_K, 0, SHARED_AND_ANONYMOUS),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, SHARED_AND_ANONYMOUS),
        step(BPF_RET | BPF_K, 0, action),
        step(BPF_RET | BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: `program` points at `steps`, and the kernel copies both before it returns.
    match unsafe {
        libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
    } {
        -1 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    }
}
