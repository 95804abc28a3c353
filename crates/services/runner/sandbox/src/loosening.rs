use std::path::PathBuf;

/// One protection taken away, for the probe's control run.
///
/// It is private to this crate and no part of a [`Spec`](crate::Spec), so no configuration and no
/// request can name one, and no loosened sandbox is ever handed to a caller.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Loosening {
    None,
    StrayVariable,
    /// A host folder, read-only, at its own path.
    Show(PathBuf),
    Capability,
    NewPrivileges,
    Root,
    WritableRoot,
    NoSeccomp,
    HostNetwork,
    /// A host folder, writable, as `/dev/shm`.
    Share(PathBuf),
}

pub(crate) const STRAY_VARIABLE: &str = "AIRLOCK_PROBE_STRAY";

impl Loosening {
    /// The sandbox's user and group.
    pub(crate) fn user(&self) -> u32 {
        if *self == Self::Root { 0 } else { crate::spec::NOBODY }
    }
}
