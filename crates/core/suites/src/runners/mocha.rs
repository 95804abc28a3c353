//! Mocha's JSON report.

use serde::Deserialize;

use super::javascript::case;
use crate::{Results, Status};

#[derive(Deserialize)]
struct Report {
    passes: Vec<Test>,
    pending: Vec<Test>,
    /// Hooks too.
    failures: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    title: String,
    full_title: String,
    file: Option<String>,
    #[serde(default)]
    err: serde_json::Value,
}

/// Before version 9.1, Mocha prints its report instead of writing it to a file.
pub(super) fn read(json: &str, output: &str, root: &str) -> Option<Results> {
    let printed = || output.rfind("{\n  \"stats\": {").map(|start| &output[start..]);
    let json = if json.is_empty() { printed()? } else { json };
    let Report { passes, pending, failures } =
        serde_json::Deserializer::from_str(json).into_iter().next()?.ok()?;
    let lists = [(passes, Status::Passed), (pending, Status::Skipped), (failures, Status::Failed)];
    let cases = lists.iter().flat_map(|(tests, status)| {
        tests.iter().map(|Test { title, full_title, file, err }| {
            let file = file.as_deref().unwrap_or_default();
            let groups = full_title.strip_suffix(title).unwrap_or_default().trim_end();
            let name = [groups, title].into_iter().filter(|it| !it.is_empty()).map(str::to_owned);
            let error = err["stack"].as_str().or(err["message"].as_str()).unwrap_or_default();
            case(file.strip_prefix(root).unwrap_or(file), name.collect(), *status, error)
        })
    });
    Some(Results::new(cases.collect(), true))
}
