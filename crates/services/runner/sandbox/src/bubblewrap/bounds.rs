//! What holds a whole sandbox to its memory and CPU. Bubblewrap itself has no limits.

use super::cgroup::Hierarchy;
use super::scope::Scopes;

pub(super) enum Bounds {
    /// A cgroup for each sandbox, which this process makes.
    Cgroup(Hierarchy),
    /// A cgroup for each sandbox, which systemd makes.
    Scope(Scopes),
    /// A thread that counts what the sandbox holds.
    Watchdog,
}

impl Bounds {
    /// The first that works here.
    pub(super) async fn find() -> Self {
        if let Some(hierarchy) = Hierarchy::find() {
            return Self::Cgroup(hierarchy);
        }
        Scopes::find().await.map_or(Self::Watchdog, Self::Scope)
    }
}
