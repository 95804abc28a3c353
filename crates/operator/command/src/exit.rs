//! How a command ends, and the exit status that follows from it.

use std::fmt::Display;
use std::process::ExitCode;

use crate::output::Output;

pub const HELP: &str =
    "Exit status: 0 fine, 1 a finding or a failure, 2 bad usage or unreadable input.";

pub type Outcome = Result<Status, Failure>;

/// How a command ended, after it printed its result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Fine,
    /// A finding, or a run that failed.
    Finding,
}

impl Status {
    pub fn fine_if(fine: bool) -> Self {
        if fine { Self::Fine } else { Self::Finding }
    }
}

/// Why a command has no result. `?` turns any error into `Failed`.
#[derive(Debug)]
pub enum Failure {
    Failed(anyhow::Error),
    BadInput(anyhow::Error),
}

impl Failure {
    pub fn failed(message: impl Display) -> Self {
        Self::Failed(anyhow::anyhow!("{message}"))
    }

    pub fn bad_input(message: impl Display) -> Self {
        Self::BadInput(anyhow::anyhow!("{message}"))
    }

    pub fn message(&self) -> String {
        let (Self::Failed(error) | Self::BadInput(error)) = self;
        airlock_domain::causes(error.as_ref())
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

pub trait OrBadInput<T> {
    /// Marks an error as caused by the user's input.
    fn or_bad_input(self) -> Result<T, Failure>;
}

impl<T, E: Into<anyhow::Error>> OrBadInput<T> for Result<T, E> {
    fn or_bad_input(self) -> Result<T, Failure> {
        self.map_err(|error| Failure::BadInput(error.into()))
    }
}

pub fn conclude(outcome: Outcome, output: &Output) -> ExitCode {
    if let Err(failure) = &outcome {
        output.error(&failure.message());
    }
    ExitCode::from(match outcome {
        Ok(Status::Fine) => 0,
        Ok(Status::Finding) | Err(Failure::Failed(_)) => 1,
        Err(Failure::BadInput(_)) => 2,
    })
}
