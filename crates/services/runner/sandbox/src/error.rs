use std::fmt::Display;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The machine, the image or the specification needs the operator's attention.
    #[error("{problem}. {remedy}")]
    Unusable { problem: String, remedy: String },
    #[error("the sandbox is not contained, so it was not used: {}", .0.join("; "))]
    Uncontained(Vec<String>),
    /// The request failed and the sandbox lives on. The text may come from inside it.
    #[error("{0}")]
    Failed(String),
    /// The sandbox lives on.
    #[error("the change is larger than {max_bytes} bytes; remove or ignore what was generated")]
    BundleTooLarge { max_bytes: usize },
    #[error("the sandbox reached its deadline")]
    Deadline,
    #[error("the sandbox was killed")]
    Killed,
    /// It exited, stalled or broke the protocol, and has been killed.
    #[error("the sandbox was lost: {0}")]
    Lost(String),
}

impl Error {
    pub(crate) fn unusable(problem: impl Display, remedy: impl Display) -> Self {
        Self::Unusable { problem: problem.to_string(), remedy: remedy.to_string() }
    }

    /// Whether the sandbox can take another request.
    pub fn sandbox_survives(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::BundleTooLarge { .. })
    }
}
