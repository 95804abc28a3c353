//! Jest's JSON report, which Vitest writes too.

use serde::Deserialize;

use super::javascript::case;
use crate::{Case, Results, Status};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
    /// Only Jest has this.
    was_interrupted: Option<bool>,
    #[serde(default)]
    num_total_test_suites: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: Option<String>,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

pub(super) fn read(json: &str, root: &str) -> Option<Results> {
    let report: Report = serde_json::from_str(json).ok()?;
    // With `bail` in its configuration, Jest leaves out the files that it did not reach.
    let is_complete = report.was_interrupted.is_none_or(|interrupted| {
        !interrupted && report.test_results.len() >= report.num_total_test_suites
    });
    let cases = report.test_results.into_iter().flat_map(|file| cases(file, root));
    Some(Results::new(cases.collect(), is_complete))
}

fn cases(file: File, root: &str) -> Vec<Case> {
    let path = file.name.strip_prefix(root).unwrap_or(&file.name);
    let of_test = |test: Test| {
        let status = match test.status.as_str() {
            "passed" => Status::Passed,
            "failed" => Status::Failed,
            _ => Status::Skipped,
        };
        // Older versions of Vitest begin with an empty title for the file.
        let name = test.ancestor_titles.into_iter().filter(|it| !it.is_empty()).chain([test.title]);
        case(path, name.collect(), status, &test.failure_messages.unwrap_or_default().join("\n"))
    };
    let mut cases: Vec<_> = file.assertion_results.into_iter().map(of_test).collect();
    if file.status == "failed" && !cases.iter().any(|case| case.status.is_failure()) {
        let message = file.message.unwrap_or_default();
        let status = match cases.is_empty() {
            true if message.contains("TS2") => Status::NotCompiled,
            true => Status::NotImported,
            false => Status::Failed,
        };
        cases.push(Case::unloaded(path, status, &message));
    }
    cases
}
