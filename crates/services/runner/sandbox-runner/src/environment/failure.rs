//! A step of a build that failed: why, and how soon it is worth another try.

use std::fmt;
use std::time::Duration;

use airlock_domain::{ErrorCode, text};
use airlock_proto::Fault;
use airlock_redact::Redactor;

const MAX_CAUSE_BYTES: usize = 300;
/// How tools start a line that says what went wrong.
const ERROR_MARKS: [&str; 7] = ["error", "[error]", "npm error", "npm err!", "err_", "fatal", "×"];
const LONGEST_BACKOFF: Duration = Duration::from_hours(12);

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Failure {
    /// Such as "install Python 3.12".
    step: String,
    cause: String,
    kind: Kind,
}

/// In the order of how long a retry waits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// It costs nothing to find out whether broker is back.
    NoBroker,
    /// A service, a sandbox or the disk failed.
    Outage,
    /// A download failed, which may be the registry's fault.
    Download,
    /// The same files will probably fail in the same way.
    Lasting,
}

impl Failure {
    pub(super) fn outage(step: &str, cause: impl fmt::Display) -> Self {
        Self::new(step, &cause.to_string(), Kind::Outage)
    }

    pub(super) fn of_fault(step: &str, fault: &Fault) -> Self {
        let is_missing = fault.code() == ErrorCode::BrokerMissing;
        Self::new(step, fault.message(), if is_missing { Kind::NoBroker } else { Kind::Outage })
    }

    pub(super) fn of_output(step: &str, output: &str) -> Self {
        Self::new(step, &cause_in(output), Kind::Lasting)
    }

    /// `refusals` are broker's. A tool's own words for one are seldom of any help.
    pub(super) fn of_download(step: &str, output: &str, refusals: &[String]) -> Self {
        let causes = Vec::from_iter(refusals.iter().take(2).cloned().chain([cause_in(output)]));
        Self::new(step, &causes.join(" "), Kind::Download)
    }

    pub(super) fn out_of_time(step: &str) -> Self {
        Self::new(step, "the build took longer than `sandbox.environments.time`", Kind::Lasting)
    }

    fn new(step: &str, cause: &str, kind: Kind) -> Self {
        Self { step: step.to_owned(), cause: one_line(cause), kind }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Could not {}: {}", self.step, self.cause)
    }
}

/// How long a build that ended in `failures`, for the nth time in a row, is used as it is.
pub(super) fn backoff(failures: &[Failure], attempts: u32) -> Duration {
    // A later step often fails only because an earlier one did.
    let first = match failures.iter().map(|failure| failure.kind).min() {
        None | Some(Kind::NoBroker) => Duration::ZERO,
        Some(Kind::Outage) => Duration::from_secs(30),
        Some(Kind::Download) => Duration::from_mins(2),
        Some(Kind::Lasting) => Duration::from_mins(30),
    };
    first.saturating_mul(2_u32.saturating_pow(attempts.saturating_sub(1))).min(LONGEST_BACKOFF)
}

/// Redacted and bounded.
pub(super) fn one_line(said: &str) -> String {
    let redactor = Redactor::default();
    let said = redactor.redact(said);
    let words = said.split(|c: char| c.is_whitespace() || c.is_control());
    let line = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
    match text::head(&line, MAX_CAUSE_BYTES) {
        start if start.len() < line.len() => format!("{start}..."),
        _ => line,
    }
}

/// From the last error message in a step's output, or else its last lines.
fn cause_in(output: &str) -> String {
    let lines = output.lines().map(str::trim);
    let lines = Vec::from_iter(lines.filter(|it| !it.is_empty() && !it.starts_with("airlock-")));
    let is_error = |line: &&str| ERROR_MARKS.iter().any(|it| line.to_lowercase().starts_with(it));
    let start = match lines.iter().rposition(is_error) {
        Some(last) => lines[..last].iter().rposition(|it| !is_error(it)).map_or(0, |at| at + 1),
        None => lines.len().saturating_sub(3),
    };
    lines[start..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_is_the_last_error_or_else_the_end_of_the_output() {
        for (output, cause) in [
            ("Resolving\n  × No solution:\n  ╰─▶ no left-pad\n", "× No solution: ╰─▶ no left-pad"),
            ("error: a\nretrying\nnpm error 404\nnpm error gone", "npm error 404 npm error gone"),
            ("1\n2\n3\n\nairlock-installed: x\n[exit status 9]", "2 3 [exit status 9]"),
        ] {
            let said = Failure::of_output("install it", output).to_string();
            assert_eq!(said, format!("Could not install it: {cause}"));
        }
        assert!(Failure::of_output("x", &"é".repeat(9_999)).to_string().len() < 400);
    }

    #[test]
    fn a_passing_cause_is_retried_soon_and_none_is_kept_for_ever() {
        let (lasting, outage) = (Failure::of_output("a", ""), Failure::outage("b", "down"));
        let seconds = |failures: &[&Failure], attempts| {
            backoff(&Vec::from_iter(failures.iter().copied().cloned()), attempts).as_secs()
        };
        assert_eq!([seconds(&[&outage, &lasting], 1), seconds(&[&outage], 3)], [30, 120]);
        assert_eq!([seconds(&[&lasting], 1), seconds(&[&lasting], u32::MAX)], [1_800, 43_200]);
    }
}
