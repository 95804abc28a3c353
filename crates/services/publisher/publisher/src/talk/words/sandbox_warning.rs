//! What was wrong with a run's sandbox, for people who wonder why its tests failed.

use airlock_proto::v1::SandboxWarning;
use airlock_proto::v1::sandbox_warning::Kind;

const MAX_SHOWN: usize = 5;

/// A sentence or two for each. A sandbox reports the subject, so only a plain name is repeated.
pub(crate) fn sandbox_warnings(all: &[SandboxWarning]) -> Vec<String> {
    let sentence = |sandbox_warning: &SandboxWarning| {
        let subject = &sandbox_warning.subject;
        let is_plain = (1..=100).contains(&subject.len())
            && subject.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_./".contains(&b));
        let name = if is_plain { format!("`{subject}`") } else { "(unnamed)".to_owned() };
        Some(match sandbox_warning.kind() {
            Kind::Unspecified => return None,
            Kind::StaleImage => format!(
                "**The sandbox's image is stale.** It was built for another version of {name}, \
                 which is the likely cause of any missing dependency. An operator can run `airlock \
                 image build`."
            ),
            Kind::SetupFailed => format!("**The sandbox's set-up command {name} failed.**"),
            Kind::ServiceFailed => format!("**The sandbox's service {name} did not start.**"),
            Kind::FormatFailed => format!("**The format command {name} failed.**"),
        })
    };
    all.iter().filter_map(sentence).take(MAX_SHOWN).collect()
}
