//! node:test. Its own reporters do not name each test's file, so it is given one that does.

use std::collections::HashMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

use super::javascript::case;
use crate::command::words;
use crate::{Case, REPORT, Results, Status, paths};

const REPORTER: &str = include_str!("node_reporter.mjs");
const MAX_NESTING: usize = 32;

/// Node takes no option after a file's name, so ours go into its environment.
pub(super) fn prefix(has_reporter: bool) -> Vec<String> {
    let module = utf8_percent_encode(REPORTER, NON_ALPHANUMERIC);
    let theirs = match has_reporter {
        true => "--test-reporter-destination=stdout",
        false => "--test-reporter=spec --test-reporter-destination=stdout",
    };
    let options = format!(
        "--test-reporter=data:text/javascript,{module} --test-reporter-destination={REPORT} {theirs}"
    );
    words(&["sh", "-c", r#"NODE_OPTIONS="$NODE_OPTIONS $0" exec "$@""#, &options])
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    r#type: String,
    file: String,
    name: String,
    nesting: usize,
    skipped: bool,
    suite: bool,
    why: String,
    error: String,
}

pub(super) fn read(lines: &str, root: &str) -> Option<Results> {
    let (mut cases, mut groups, mut is_complete) = (Vec::new(), Vec::new(), false);
    let mut printed = HashMap::<String, String>::new();
    for event in lines.lines().filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
        let file = event.file.trim_start_matches("file://");
        let file = file.strip_prefix(root).unwrap_or(file);
        let is_the_file = event.nesting == 0 && paths::same_ending(&event.name, file);
        let status = match event.r#type.as_str() {
            "test:pass" | "test:fail" if event.skipped => Status::Skipped,
            "test:pass" => Status::Passed,
            "test:fail" => Status::Failed,
            other => {
                is_complete = other == "end";
                if other == "test:start" && event.nesting < MAX_NESTING {
                    groups.truncate(event.nesting);
                    groups.push(airlock_domain::text::head(&event.name, 500).to_owned());
                } else {
                    printed.entry(file.to_owned()).or_default().push_str(&event.error);
                }
                continue;
            }
        };
        if is_the_file && status == Status::Failed {
            let has_run = cases.last().is_some_and(|last: &Case| last.file == file);
            let status = if has_run { Status::Failed } else { Status::NotImported };
            cases.push(Case::unloaded(file, status, &printed.remove(file).unwrap_or_default()));
        } else if !is_the_file
            && !(event.suite && (status != Status::Failed || event.why == "subtestsFailed"))
        {
            let name = groups.iter().take(event.nesting).cloned().chain([event.name.clone()]);
            cases.push(case(file, name.collect(), status, &event.error));
        }
    }
    (!cases.is_empty()).then(|| Results::new(cases, is_complete))
}
