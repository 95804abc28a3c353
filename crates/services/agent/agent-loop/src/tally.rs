//! The start of each answer to `finish`: what the change touches, and how each check went.

use airlock_domain::{Proof, SuiteRun, text};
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
        let command = text::command_line(result.argv.iter().map(String::as_str));
        let command = code_span(text::head(&command, MAX_COMMAND_BYTES));
        let mut line = format!("{command}: {}", outcome.to_lowercase().replace('_', " "));
        let tests = SuiteRun::from(result.tests.clone().unwrap_or_default());
        if !tests.narrowed_to.is_empty() {
            line.push_str("; only the tests near your change ran");
        }
        match tests.old_failures.count() {
            0 => line,
            count => format!("{line}; tests that fail without your change too: {count}"),
        }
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
