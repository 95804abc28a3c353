//! Random mixtures of YAML and expressions.

use proptest::{collection::vec, prelude::*, sample::select};

use crate::{RUNNER, SECRET, lint, workflow};

#[rustfmt::skip]
const YAML: &[&str] = &[
    "on: ", "push", "workflow_call", "\njobs:", "\n  a: ", "\n  \"b\\\"\": ", "\n    ", "\n\t", "{", "}", "[", "]",
    ", ", ": ", "- ", "&x ", "*x", "<<: ", "'", "|", "#", "\n---\n", "é", "needs: a", "if: ",
    "uses: ./.github/workflows/any.yml", "secrets: inherit", RUNNER, SECRET,
];
#[rustfmt::skip]
const EXPRESSION: &[&str] = &[
    "${{", "}}", "(", ")", "[", "]", "!", "&&", "||", "==", "<", ",", ".*", "'agent/'", "'{0}{'", "'é'", "1e999",
    "null", "true", "github.ref", "secrets", "format(", "startsWith(", "fromJSON(", "always()",
];

fn soup(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    vec(select(pieces), 0..12).prop_map(|pieces| pieces.concat())
}

fn any_workflow() -> impl Strategy<Value = String> {
    prop_oneof![
        soup(YAML),
        soup(YAML).prop_map(|jobs| format!("on: push\njobs:\n  a:\n    {jobs}")),
        soup(EXPRESSION).prop_map(|test| workflow("push", &format!("{SECRET}, if: \"{test}\""))),
    ]
}

proptest! {
    #[test]
    fn no_workflow_hides_the_exposed_job_beside_it(text in any_workflow()) {
        let exposed = format!("on: push\njobs: {{leak: {{{SECRET}}}}}");
        let report = lint(&[("any", &text), ("exposed", &exposed)]);
        prop_assert!(report.blocking().any(|job| job.job == "leak"));
        prop_assert!(report.acceptance_toml().parse::<toml::Table>().is_ok());
    }
}
