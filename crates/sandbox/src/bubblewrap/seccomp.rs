//! The system calls that a sandbox is denied. Most also need a capability, which it lacks; the
//! filter keeps it from reaching that code in the kernel at all.

use std::collections::BTreeMap;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter,
};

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

/// The filter in the form that `bwrap --seccomp` reads.
pub(super) fn filter() -> Result<Vec<u8>, BackendError> {
    let first_argument =
        |test, value: u64| SeccompCondition::new(0, SeccompCmpArgLen::Dword, test, value);
    let new_user = libc::CLONE_NEWUSER as u64;
    let makes_user_namespace = vec![first_argument(SeccompCmpOp::MaskedEq(new_user), new_user)?];
    let other_family =
        SOCKET_FAMILIES.map(|family| first_argument(SeccompCmpOp::Ne, family as u64));
    let other_family = SeccompRule::new(other_family.into_iter().collect::<Result<_, _>>()?)?;

    let mut rules: BTreeMap<_, _> = DENIED.iter().map(|&call| (call, vec![])).collect();
    rules.insert(libc::SYS_clone, vec![SeccompRule::new(makes_user_namespace)?]);
    rules.insert(libc::SYS_socket, vec![other_family.clone()]);
    rules.insert(libc::SYS_socketpair, vec![other_family]);

    // "Not implemented" is the answer that makes programs try another way.
    let deny = SeccompAction::Errno(libc::ENOSYS as u32);
    let arch = std::env::consts::ARCH.try_into()?;
    let program: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, deny, arch)?.try_into()?;
    let bytes = |step: sock_filter| {
        [&step.code.to_ne_bytes()[..], &[step.jt, step.jf], &step.k.to_ne_bytes()].concat()
    };
    Ok(deny_x32().into_iter().chain(program).flat_map(bytes).collect())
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
