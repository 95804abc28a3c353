//! What was wrong with a run's sandbox, for people who wonder why its tests failed.

use airlock_report::{SandboxWarning, WarningKind};

const MAX_SHOWN: usize = 5;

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
        }
    };
    all.iter().take(MAX_SHOWN).map(sentence).collect()
}
