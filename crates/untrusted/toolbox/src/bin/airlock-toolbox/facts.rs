//! Asks the kernel about the toolbox's own containment. System calls, not `/proc/self/status`,
//! because gVisor leaves lines out of that file.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::{env, fs, io, ptr};

use airlock_toolbox::{Facts, PROTOCOL_VERSION};
use anyhow::Result;
use rustix::process::{getegid, geteuid};
use rustix::thread::{
    CapabilitySet, SecureComputingMode, capabilities, capability_is_in_bounding_set, no_new_privs,
    secure_computing_mode,
};

pub(crate) fn gather() -> Result<Facts> {
    let sets = capabilities(None)?;
    Ok(Facts {
        protocol: PROTOCOL_VERSION,
        uid: geteuid().as_raw(),
        gid: getegid().as_raw(),
        capabilities: (sets.effective | sets.permitted | sets.inheritable).bits() | bounding_set(),
        no_new_privileges: no_new_privs()?,
        seccomp: secure_computing_mode() == Ok(SecureComputingMode::Filter),
        root_read_only: root_is_read_only(),
        interfaces: interfaces_that_are_up()?.into_iter().collect(),
        environment: env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()).collect(),
    })
}

/// By trying, because gVisor does not report a mount's flags. A lack of permission is not enough.
fn root_is_read_only() -> bool {
    fs::create_dir("/.writable")
        .is_err_and(|error| error.kind() == io::ErrorKind::ReadOnlyFilesystem)
}

/// Asking about a capability that the kernel does not know is an error, and means no.
fn bounding_set() -> u64 {
    let is_in = |bit: &u64| {
        capability_is_in_bounding_set(CapabilitySet::from_bits_retain(*bit)) == Ok(true)
    };
    (0..u64::BITS).map(|number| 1 << number).filter(is_in).sum()
}

/// Some kernels put dormant tunnel devices in every namespace. Raising one takes a capability.
#[expect(unsafe_code, reason = "getifaddrs has no safe wrapper among the dependencies")]
fn interfaces_that_are_up() -> io::Result<BTreeSet<String>> {
    let mut names = BTreeSet::new();
    let mut list = ptr::null_mut();
    // SAFETY: on success `list` heads a null-terminated list whose nodes and names stay valid
    // until it is freed, which happens once, after the last use.
    unsafe {
        if libc::getifaddrs(&mut list) != 0 {
            return Err(io::Error::last_os_error());
        }
        let mut next = list;
        while let Some(interface) = next.as_ref() {
            if interface.ifa_flags & libc::IFF_UP as u32 != 0 {
                names.insert(CStr::from_ptr(interface.ifa_name).to_string_lossy().into_owned());
            }
            next = interface.ifa_next;
        }
        libc::freeifaddrs(list);
    }
    Ok(names)
}
