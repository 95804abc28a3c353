use airlock_domain::ErrorCode;
use prost::Message as _;
use tonic::{Code, Status};

use crate::v1::Problem;

/// An error between services: a stable code, a sentence for a person, whether to try again, and an
/// id that finds it in the log of the service that answered.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{} ({})", .problem.message, .problem.code)]
pub struct Fault {
    status: Code,
    problem: Problem,
}

impl Fault {
    /// A local rule says no, and will say no again.
    pub fn refused(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::new(Code::FailedPrecondition, code, message.into(), false)
    }

    /// The caller's grant or identity does not cover this.
    pub fn denied(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::new(Code::PermissionDenied, code, message.into(), false)
    }

    pub fn not_found(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::new(Code::NotFound, code, message.into(), false)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, ErrorCode::InvalidMessage, message.into(), false)
    }

    /// Something failed that may work later.
    pub fn transient(code: ErrorCode, message: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, code, message.into(), true)
    }

    /// The run has passed to another worker, or is no longer running.
    pub fn stale_epoch() -> Self {
        Self::denied(ErrorCode::StaleEpoch, "This worker no longer holds the run's lease.")
    }

    fn new(status: Code, code: ErrorCode, message: String, retryable: bool) -> Self {
        let request_id = format!("{:016x}", rand::random::<u64>());
        Self { status, problem: Problem { code: code.to_string(), message, retryable, request_id } }
    }

    pub fn code(&self) -> ErrorCode {
        ErrorCode::from_name(&self.problem.code)
    }

    pub fn message(&self) -> &str {
        &self.problem.message
    }

    pub fn is_retryable(&self) -> bool {
        self.problem.retryable
    }

    pub fn request_id(&self) -> &str {
        &self.problem.request_id
    }
}

/// For a problem that was sent inside an answer.
impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        let status = if problem.retryable { Code::Unavailable } else { Code::FailedPrecondition };
        Self { status, problem }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        fault.problem
    }
}

/// Answering with a fault logs it, so that its request id can be found.
impl From<Fault> for Status {
    fn from(Fault { status, problem }: Fault) -> Self {
        tracing::info!(
            code = problem.code,
            request_id = problem.request_id,
            "call failed: {}",
            problem.message
        );
        Self::with_details(status, problem.message.clone(), problem.encode_to_vec().into())
    }
}

impl From<Status> for Fault {
    fn from(status: Status) -> Self {
        match Problem::decode(status.details()) {
            Ok(problem) if !problem.code.is_empty() => Self { status: status.code(), problem },
            // With no details it comes from the transport, not from a service.
            _ => {
                let (code, retryable) = match status.code() {
                    Code::PermissionDenied => (ErrorCode::BusDenied, false),
                    Code::DeadlineExceeded => (ErrorCode::BusTimeout, true),
                    Code::OutOfRange | Code::InvalidArgument | Code::Unimplemented => {
                        (ErrorCode::BusRefused, false)
                    }
                    _ => (ErrorCode::BusUnavailable, true),
                };
                Self::new(status.code(), code, status.message().to_owned(), retryable)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_crosses_the_wire_whole() {
        let sent = Fault::refused(ErrorCode::ThreadClosed, "Reopen the issue.");
        assert_eq!(Fault::from(Status::from(sent.clone())), sent);
    }

    #[test]
    fn a_lost_peer_is_worth_a_retry_and_a_denial_is_not() {
        assert!(Fault::from(Status::unavailable("no responders")).is_retryable());
        assert!(!Fault::from(Status::permission_denied("forbidden")).is_retryable());
    }
}
