//! What agent-loop is told when a session ends badly. A fault is retryable when a new session,
//! opened from the last checkpoint, may fare better.

use airlock_domain::ErrorCode;
use airlock_proto::Fault;
use airlock_sandbox::Error;

pub(crate) fn of_sandbox(error: Error) -> Fault {
    match error {
        Error::Unusable { .. } => Fault::refused(ErrorCode::SandboxUnusable, sentence(&error)),
        Error::Uncontained(_) => Fault::refused(ErrorCode::SandboxUncontained, sentence(&error)),
        Error::Deadline => Fault::refused(ErrorCode::SandboxDeadline, "The run's time is up."),
        Error::Killed | Error::Lost(_) => {
            Fault::transient(ErrorCode::SandboxLost, sentence(&error))
        }
        Error::Failed(_) | Error::BundleTooLarge { .. } => Fault::refused(
            ErrorCode::WorkspaceFailed,
            format!(
                "The workspace could not be set up: {error}. If it ran out of room, raise the \
                 profile's `limits.workspace`."
            ),
        ),
    }
}

fn sentence(error: &Error) -> String {
    format!("The sandbox failed: {}.", error.to_string().trim_end_matches('.'))
}
