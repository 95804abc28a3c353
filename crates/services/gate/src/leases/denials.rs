//! Names the calls whose denial ended a run, so that a person can tell what to allow.

use airlock_domain::RunId;
use airlock_markdown::code_span;
use airlock_store::tables::steps::{self, Step, StepOutcome};
use serde_json::Value;

use crate::context::{Result, Tx};

const MAX_NAMED: usize = 5;
const MAX_CALL_BYTES: usize = 300;

/// The latest that differ, in the order in which they were made.
pub(super) async fn named(tx: &mut Tx, run: RunId) -> Result<String> {
    let steps = steps::of_run(&mut **tx, run, None).await?;
    let mut calls = Vec::new();
    for call in steps.iter().rev().filter(|it| it.outcome == StepOutcome::Denied).map(written) {
        if calls.len() < MAX_NAMED && !calls.contains(&call) {
            calls.insert(0, call);
        }
    }
    Ok(format!("Denied: {}.", calls.join(", ")))
}

fn written(step: &Step) -> String {
    let arguments: Value = serde_json::from_str(&step.arguments).unwrap_or_default();
    let words: Vec<_> = match arguments["argv"].as_array() {
        Some(argv) => argv.iter().filter_map(Value::as_str).collect(),
        None => [step.tool.as_str()].into_iter().chain(arguments["path"].as_str()).collect(),
    };
    code_span(airlock_domain::text::head(&words.join(" "), MAX_CALL_BYTES))
}
