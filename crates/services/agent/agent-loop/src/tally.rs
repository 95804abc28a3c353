//! The start of each answer to `finish`: what the change touches, and how each check went.

use airlock_domain::{Proof, text};
use airlock_markdown::code_span;
use airlock_markdown::inbound::quote;
use airlock_proto::v1::Verification;
use airlock_proto::v1::session_response::Proposed;

use crate::checks;

const MAX_DIFFSTAT_BYTES: usize = 4000;
const MAX_COMMAND_BYTES: usize = 200;

/// Empty if nothing has changed.
pub(crate) fn of(proposed: &Proposed) -> String {
    if proposed.diffstat.is_empty() {
        return String::new();
    }
    let check = |result: &Verification| {
        let outcome = result.outcome().as_str_name().trim_start_matches("VERIFICATION_OUTCOME_");
        let command = code_span(text::head(&result.argv.join(" "), MAX_COMMAND_BYTES));
        format!("{command}: {}", outcome.to_lowercase().replace('_', " "))
    };
    let mut lines =
        vec![quote("diffstat", &text::both_ends(&proposed.diffstat, MAX_DIFFSTAT_BYTES))];
    lines.extend(proposed.verifications.iter().map(check));
    if proposed.verifications.is_empty() {
        lines.push("No verify command ran.".to_owned());
    }
    // Tests that prove nothing get a message of their own.
    let proof = proposed.proof.clone().and_then(|proof| Proof::try_from(proof).ok());
    if let Some(proof) = proof.filter(|it| !it.tests.is_empty() && !it.is_empty_handed()) {
        lines.push(quote("your tests", &checks::observations(&proof).join("\n")));
    }
    lines.join("\n") + "\n\n"
}
