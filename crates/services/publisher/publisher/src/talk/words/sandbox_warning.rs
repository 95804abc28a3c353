//! What was wrong with a run's sandbox, for people who wonder why its tests failed.

use airlock_domain::text;
use airlock_redact::Redactor;
use airlock_report::{SandboxWarning, WarningKind};

const MAX_SHOWN: usize = 5;
const MAX_LINE_BYTES: usize = 400;

/// A sentence or two for each. A sandbox reports the subject, so only a plain name is repeated.
pub(crate) fn sandbox_warnings(all: &[SandboxWarning]) -> Vec<String> {
    let sentence = |SandboxWarning { kind, subject }: &SandboxWarning| {
        let is_plain = (1..=100).contains(&subject.len())
            && subject.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./".contains(&b));
        let name = if is_plain { format!("`{subject}`") } else { "(unnamed)".to_owned() };
        match kind {
            WarningKind::StaleImage => format!(
                "**The sandbox's image is stale.** It was built for another version of {name}, \
                 which is the likely cause of any missing dependency. An operator can run `airlock \
                 image build`."
            ),
            WarningKind::SetupFailed => format!("**The sandbox's set-up command {name} failed.**"),
            WarningKind::ServiceFailed => {
                format!("**The sandbox's service {name} did not start.**")
            }
            WarningKind::FormatFailed => format!("**The format command {name} failed.**"),
            WarningKind::Environment => {
                format!("**The environment is incomplete:** {}", plain_line(subject))
            }
        }
    };
    all.iter().take(MAX_SHOWN).map(sentence).collect()
}

/// A line from a build, as code. It keeps no character that could end the span or address someone.
pub(super) fn plain_line(line: &str) -> String {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || "-_./:,;=<>()[]'\"+*~^!?".contains(c);
    let redactor = Redactor::default();
    let line = redactor.redact(line).replace('`', "'");
    let words = Vec::from_iter(line.split(|c| !is_kept(c)).filter(|word| !word.is_empty()));
    match text::head(&words.join(" "), MAX_LINE_BYTES) {
        "" => "(unnamed)".to_owned(),
        line => format!("`{line}`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_from_a_build_stays_one_span_of_code() {
        assert_eq!(plain_line("install: no click>=9.1"), "`install: no click>=9.1`");
        assert_eq!(plain_line("a`\n\n# @team\u{202e} <b>"), "`a' team <b>`");
        assert_eq!(plain_line("\n"), "(unnamed)");
    }
}
