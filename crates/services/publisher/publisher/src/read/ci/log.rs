//! The part of a CI log that says what failed.

use std::sync::LazyLock;

use airlock_domain::text;
use airlock_redact::Redactor;
use regex::Regex;

/// Enough to reach back past what a runner prints as it cleans up.
pub(super) const READ_BYTES: usize = 128 << 10;
const KEPT_BYTES: usize = 8 << 10;

/// Each line's time, colours, and other control characters.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[0-9]{4}-[0-9T:.-]+Z |\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f]")
        .expect("the pattern is a constant")
});

/// Redacted before it is cut, or half a key could remain.
pub(super) fn tail(log: &str) -> String {
    let log = Redactor::default().redact(&NOISE.replace_all(log, "")).into_owned();
    let last_error = log.rfind("##[error]");
    let end = last_error.and_then(|at| Some(at + log[at..].find('\n')?)).unwrap_or(log.len());
    text::tail(&log[..end], KEPT_BYTES).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_ends_at_the_last_error_and_drops_the_noise() {
        let line = |text: &str| format!("2026-01-02T03:04:05.0000000Z {text}\r\n");
        let log = ["\x1b[31mFAILED\x1b[0m test_sum", "##[error]Exit code 1.", "Post job cleanup."];
        assert_eq!(tail(&log.map(line).concat()), "FAILED test_sum\n##[error]Exit code 1.");
        let long = tail(&format!("{}the end", "é".repeat(KEPT_BYTES)));
        assert!(long.len() <= KEPT_BYTES && long.ends_with("the end"));
    }
}
