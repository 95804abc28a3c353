//! The things that must be true of every sandbox.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    Environment,
    Credentials,
    Capabilities,
    NoNewPrivileges,
    NotRoot,
    ReadOnlyRoot,
    Seccomp,
    Network,
    Processes,
    Memory,
    Disk,
    OtherTasks,
}

impl Check {
    pub const ALL: [Self; 12] = [
        Self::Environment,
        Self::Credentials,
        Self::Capabilities,
        Self::NoNewPrivileges,
        Self::NotRoot,
        Self::ReadOnlyRoot,
        Self::Seccomp,
        Self::Network,
        Self::Processes,
        Self::Memory,
        Self::Disk,
        Self::OtherTasks,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Environment => "environment",
            Self::Credentials => "credentials",
            Self::Capabilities => "capabilities",
            Self::NoNewPrivileges => "no-new-privileges",
            Self::NotRoot => "not-root",
            Self::ReadOnlyRoot => "read-only-root",
            Self::Seccomp => "seccomp",
            Self::Network => "network",
            Self::Processes => "processes",
            Self::Memory => "memory",
            Self::Disk => "disk",
            Self::OtherTasks => "other-tasks",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finding {
    pub check: Check,
    pub passed: bool,
    /// What was seen. It may quote the sandbox.
    pub detail: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.check.name(), self.detail)
    }
}
