//! Confinement by Landlock, which also closes other processes' memory and their files in `/proc`.

use std::os::fd::OwnedFd;

use anyhow::{Result, ensure};
use landlock::{
    ABI, Access as _, AccessFs, Ruleset, RulesetAttr as _, RulesetCreatedAttr as _, RulesetStatus,
    Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::view::{Kind, View};

/// An older kernel enforces the part that it knows.
const VERSION: ABI = ABI::V6;
const FROM_THE_KERNEL: [&str; 2] = ["/dev/urandom", "/proc/sys/kernel/random/boot_id"];

pub(super) fn available() -> bool {
    let ruleset = Ruleset::default().handle_access(AccessFs::from_all(ABI::V1));
    ruleset.and_then(Ruleset::create).is_ok_and(|it| Option::<OwnedFd>::from(it).is_some())
}

pub(super) fn enforce(view: &View) -> Result<()> {
    let those = |writable| {
        let entries = view.entries.iter().filter(move |it| (it.kind == Kind::Writable) == writable);
        entries.map(|entry| &entry.real)
    };
    let special = AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::Execute;
    let write = AccessFs::from_all(VERSION) & !special;
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(VERSION))?
        .scope(Scope::from_all(VERSION))?
        .create()?
        .add_rules(path_beneath_rules(those(false), AccessFs::from_read(VERSION)))?
        .add_rules(path_beneath_rules(FROM_THE_KERNEL, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(those(true), write))?
        .add_rules(path_beneath_rules(["/dev/null"], write))?
        .restrict_self()?;
    ensure!(status.ruleset != RulesetStatus::NotEnforced, "the kernel has no Landlock");
    // Root may still read its secrets in another user's folder, and listen on a low port.
    keep_only(CapabilitySet::DAC_OVERRIDE | CapabilitySet::NET_BIND_SERVICE)
}

/// Closes abstract sockets and signals to the outside, where the kernel can. Mounts stay allowed.
pub(super) fn isolate() -> Result<()> {
    Ruleset::default().scope(Scope::from_all(VERSION))?.create()?.restrict_self()?;
    Ok(())
}

/// No program that is run afterwards gets the others back.
pub(super) fn keep_only(wanted: CapabilitySet) -> Result<()> {
    rustix::thread::set_no_new_privs(true)?;
    let kept = rustix::thread::capabilities(None)?.permitted & wanted;
    let inheritable = CapabilitySet::empty();
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable };
    Ok(rustix::thread::set_capabilities(None, sets)?)
}
