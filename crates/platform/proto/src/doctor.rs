//! Writing a line of `airlock doctor`.

use std::fmt::Display;

use crate::v1::DoctorLine;
use crate::v1::doctor_line::Severity;

/// The check of the App's identity and permissions.
pub const APP: &str = "app";
/// The check of the App's webhook.
pub const WEBHOOK: &str = "webhook";
/// The check of what CI would give to a pushed change.
pub const CI_EXPOSURE: &str = "ci-exposure";

impl DoctorLine {
    pub fn pass(check: &str, detail: impl Display) -> Self {
        Self::new(check, Severity::Pass, detail, "")
    }

    pub fn fail(check: &str, detail: impl Display, remedy: impl Display) -> Self {
        Self::new(check, Severity::Fail, detail, remedy)
    }

    /// For what only a person can tell.
    pub fn confirm(check: &str, detail: impl Display, what: impl Display) -> Self {
        Self::new(check, Severity::Confirm, detail, what)
    }

    pub fn about(self, subject: impl Display) -> Self {
        Self { subject: subject.to_string(), ..self }
    }

    fn new(check: &str, severity: Severity, detail: impl Display, remedy: impl Display) -> Self {
        Self {
            check: check.to_owned(),
            subject: String::new(),
            severity: severity.into(),
            detail: detail.to_string(),
            remedy: remedy.to_string(),
        }
    }
}
