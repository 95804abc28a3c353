//! A change's diff, in the form that each of its readers needs. Each form has every added byte.

use airlock_diff_rules::Change;
use airlock_markdown::exact;
use airlock_redact::Redactor;

/// Ends a diff that is not whole, so that nobody takes it for all of the change.
const CUT: &[u8] =
    b"\nTHE DIFF IS CUT HERE. The rest of the change is too long to keep for review.\n";

pub(crate) struct Diff {
    bytes: Vec<u8>,
    is_whole: bool,
    /// Only where the operator has softened the `secret` rule.
    adds_credential: bool,
}

impl Diff {
    pub(crate) fn new(bytes: &[u8], is_whole: bool, changes: &[Change]) -> Self {
        let adds_credential = changes.iter().any(|change| {
            let added = change.added.iter().flat_map(|line| [&line.text, "\n"]);
            airlock_redact::find(&String::from_iter(added)).next().is_some()
        });
        let bytes = [bytes, if is_whole { &[] } else { CUT }].concat();
        Self { bytes, is_whole, adds_credential }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// For the operator's hook.
    pub(crate) fn text(&self) -> String {
        exact::diff_as_text(&self.bytes)
    }

    /// `None` if posting it would publish a credential that nobody has approved yet.
    pub(crate) fn for_a_card(&self) -> Option<String> {
        (!self.adds_credential).then(|| exact::diff_for_reading(&self.bytes))
    }

    /// A model's provider never gets a credential.
    pub(crate) fn for_a_model(&self) -> String {
        self.for_a_card().unwrap_or_else(|| Redactor::default().redact(&self.text()).into_owned())
    }
}
