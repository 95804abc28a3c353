use serde::{Deserialize, Serialize};

/// Something wrong with a run's sandbox that may explain a failing build or test.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxWarning {
    pub kind: WarningKind,
    /// A file, a service or a program, as the kind says. The sandbox wrote it, so it is untrusted.
    pub subject: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WarningKind {
    /// The image was built for another version of this file.
    StaleImage,
    SetupFailed,
    ServiceFailed,
    FormatFailed,
    /// The subject is a step of the environment's build and why it failed, or another gap in it.
    Environment,
}
