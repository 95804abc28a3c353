//! Writing a line of `airlock doctor`.

use std::fmt::Display;

use crate::v1::CheckupLine;
use crate::v1::checkup_line::Standing;

impl CheckupLine {
    pub fn pass(check: &str, detail: impl Display) -> Self {
        Self::new(check, Standing::Pass, detail, "")
    }

    pub fn fail(check: &str, detail: impl Display, remedy: impl Display) -> Self {
        Self::new(check, Standing::Fail, detail, remedy)
    }

    /// For what only a person can tell.
    pub fn confirm(check: &str, detail: impl Display, what: impl Display) -> Self {
        Self::new(check, Standing::Confirm, detail, what)
    }

    pub fn about(self, subject: impl Display) -> Self {
        Self { subject: subject.to_string(), ..self }
    }

    fn new(check: &str, standing: Standing, detail: impl Display, remedy: impl Display) -> Self {
        Self {
            check: check.to_owned(),
            subject: String::new(),
            standing: standing.into(),
            detail: detail.to_string(),
            remedy: remedy.to_string(),
        }
    }
}
