//! The line for a check that ended in an error.

use airlock_proto::v1::DoctorLine as Line;

use crate::error::Result;

/// A check that could not be made has not passed.
pub(super) fn or_failed(check: &str, line: Result<Line>) -> Line {
    line.unwrap_or_else(|error| {
        let detail = format!("It could not be checked. {}", error.fault().message());
        Line::fail(check, detail, "Mend that, then check again.")
    })
}
