//! The system calls that a sandbox is denied. Most also need a capability, which it lacks; the
//! filter keeps it from reaching that code in the kernel at all.

use std::collections::BTreeMap;

use seccompiler::SeccompCmpOp::{Eq, Gt, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

use super::watchdog::PIPE_BYTES;

#[rustfmt::skip]
const DENIED: &[libc::c_long] = &[
    // Namespaces and mounts. A filter cannot read clone3's flags, and libc falls back to clone.
    libc::SYS_clone3, libc::SYS_unshare, libc::SYS_setns, libc::SYS_chroot, libc::SYS_pivot_root,
    libc::SYS_mount, libc::SYS_umount2, libc::SYS_mount_setattr, libc::SYS_move_mount,
    libc::SYS_open_tree, libc::SYS_fsopen, libc::SYS_fsconfig, libc::SYS_fsmount, libc::SYS_fspick,
    libc::SYS_open_by_handle_at,
    // The insides of other processes.
    libc::SYS_ptrace, libc::SYS_process_vm_readv, libc::SYS_process_vm_writev, libc::SYS_pidfd_getfd,
    // Key rings, which namespaces do not separate.
    libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key,
    // Large interfaces with a history of kernel flaws.
    libc::SYS_bpf, libc::SYS_perf_event_open, libc::SYS_userfaultfd,
    libc::SYS_io_uring_setup, libc::SYS_io_uring_enter, libc::SYS_io_uring_register,
    // The machine itself.
    libc::SYS_acct, libc::SYS_init_module, libc::SYS_finit_module, libc::SYS_delete_module,
    libc::SYS_kexec_load, libc::SYS_quotactl, libc::SYS_reboot, libc::SYS_swapon,
    libc::SYS_swapoff, libc::SYS_syslog,
];

/// The families that a network namespace confines. Notably not vsock.
const SOCKET_FAMILIES: [i32; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];

/// Ways to hold memory that a watchdog could not count. Programs fall back to files and to `write`.
const UNCOUNTABLE: [libc::c_long; 5] = [
    libc::SYS_memfd_create,
    libc::SYS_memfd_secret,
    libc::SYS_msgget,
    libc::SYS_semget,
    libc::SYS_vmsplice,
];
/// Postgres needs one System V segment, of a few bytes.
const LARGEST_SEGMENT: u64 = 4096;

type Rules = BTreeMap<libc::c_long, Vec<SeccompRule>>;

/// The filter in the form that `bwrap --seccomp` reads.
pub(super) fn filter(has_watchdog: bool) -> Result<Vec<u8>, BackendError> {
    let new_user = libc::CLONE_NEWUSER as u64;
    let other_family = SOCKET_FAMILIES.map(|family| (0, Ne, family as u64));
    let mut denied: Rules = DENIED.iter().map(|&call| (call, vec![])).collect();
    denied.insert(libc::SYS_clone, vec![when([(0, MaskedEq(new_user), new_user)])?]);
    denied.insert(libc::SYS_socket, vec![when(other_family.clone())?]);
    denied.insert(libc::SYS_socketpair, vec![when(other_family)?]);

    let mut program = deny_x32().to_vec();
    if has_watchdog {
        deny_the_uncountable(&mut denied)?;
        program.extend(falling_through(compile(ignored()?, 0)?));
    }
    // "Not implemented" is the answer that makes programs try another way.
    program.extend(compile(denied, libc::ENOSYS)?);
    let bytes = |step: sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    Ok(program.into_iter().flat_map(bytes).collect())
}

fn deny_the_uncountable(denied: &mut Rules) -> Result<(), BackendError> {
    denied.extend(UNCOUNTABLE.map(|call| (call, vec![])));
    let too_large = SeccompCondition::new(1, SeccompCmpArgLen::Qword, Gt, LARGEST_SEGMENT)?;
    denied.insert(libc::SYS_shmget, vec![SeccompRule::new(vec![too_large])?]);
    let grows_pipe = when([(1, Eq, libc::F_SETPIPE_SZ as u64), (2, Gt, PIPE_BYTES)])?;
    denied.insert(libc::SYS_fcntl, vec![grows_pipe]);
    // The watchdog reads one table of descriptors for each process.
    let (thread, files) = (libc::CLONE_THREAD as u64, libc::CLONE_FILES as u64);
    let own_table = when([(0, MaskedEq(thread | files), thread)])?;
    denied.entry(libc::SYS_clone).or_default().push(own_table);
    let unshare = libc::CLOSE_RANGE_UNSHARE.into();
    denied.insert(libc::SYS_close_range, vec![when([(2, MaskedEq(unshare), unshare)])?]);
    Ok(())
}

/// Under a watchdog these succeed and do nothing, since programs treat their failure as fatal: a
/// sandbox keeps to its cores, and a socket to the usual size of its buffers.
fn ignored() -> Result<Rules, BackendError> {
    let sets = |option: i32| when([(1, Eq, libc::SOL_SOCKET as u64), (2, Eq, option as u64)]);
    let buffers = vec![sets(libc::SO_SNDBUF)?, sets(libc::SO_RCVBUF)?];
    Ok([(libc::SYS_sched_setaffinity, vec![]), (libc::SYS_setsockopt, buffers)].into())
}

/// Matches if each of these arguments, by its position, compares so.
fn when<const N: usize>(tests: [(u8, SeccompCmpOp, u64); N]) -> Result<SeccompRule, BackendError> {
    let condition =
        |(index, test, value)| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value);
    SeccompRule::new(tests.into_iter().map(condition).collect::<Result<_, _>>()?)
}

fn compile(rules: Rules, errno: i32) -> Result<BpfProgram, BackendError> {
    let (answer, arch) = (SeccompAction::Errno(errno as u32), std::env::consts::ARCH.try_into()?);
    SeccompFilter::new(rules, SeccompAction::Allow, answer, arch)?.try_into()
}

/// Where `program` would allow a call, the one that follows it decides.
fn falling_through(program: BpfProgram) -> impl Iterator<Item = sock_filter> {
    let allow = ((libc::BPF_RET | libc::BPF_K) as u16, libc::SECCOMP_RET_ALLOW);
    let jump = |k| sock_filter { code: (libc::BPF_JMP | libc::BPF_JA) as u16, jt: 0, jf: 0, k };
    let steps_after = (0..program.len() as u32).rev();
    let steps = program.into_iter().zip(steps_after);
    steps.map(move |(step, rest)| if (step.code, step.k) == allow { jump(rest) } else { step })
}

/// The x32 interface offers the same calls under higher numbers, past the rules above.
fn deny_x32() -> [sock_filter; 3] {
    const FIRST_X32_CALL: u32 = 0x4000_0000;
    let step = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, 1, FIRST_X32_CALL),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32),
    ]
}
