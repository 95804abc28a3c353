//! What a run of a test command left, and its result for each test.

use std::collections::HashMap;

use airlock_domain::text;
use serde::{Deserialize, Serialize};

const MAX_DETAIL_BYTES: usize = 3_000;
const MAX_CASES: usize = 200_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Succeeded,
    Failed,
    TimedOut,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Captured {
    pub ending: Ending,
    /// Standard output and standard error, in the order written.
    pub output: String,
    /// The contents of the files that [`Reports`](crate::Reports) names.
    pub reports: Vec<String>,
    /// Some of the output, or a report, was too large to keep.
    pub is_cut: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Passed,
    /// Or it failed as it was expected to.
    Skipped,
    /// An assertion failed, or an exception left the test or its set-up.
    Failed,
    /// It could not be collected, or it failed on an import.
    NotImported,
    NotCompiled,
}

impl Status {
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Passed | Self::Skipped)
    }
}

/// One test, or one set of its parameters. A file that cannot be loaded is a case with no `name`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    /// The same in each run. For pytest it is the node id.
    pub id: String,
    /// As the runner gives it: a file, a test binary's root or a package. Empty for the whole run.
    pub file: String,
    /// Its modules, classes or groups, and then its own name, without parameters.
    pub name: Vec<String>,
    pub status: Status,
    /// Both ends of what the runner says of a failure.
    pub detail: String,
}

impl Case {
    pub(crate) fn new(id: String, file: &str, name: Vec<String>, status: Status) -> Self {
        Self { id, file: file.to_owned(), name, status, detail: String::new() }
    }

    /// For a file whose tests never started. An empty `file` stands for all.
    pub(crate) fn unloaded(file: &str, status: Status, detail: &str) -> Self {
        let id = if file.is_empty() { "(all tests)" } else { file };
        Self::new(id.to_owned(), file, Vec::new(), status).because(detail)
    }

    pub(crate) fn because(self, detail: &str) -> Self {
        Self { detail: text::both_ends(detail.trim(), MAX_DETAIL_BYTES), ..self }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Results {
    pub cases: Vec<Case>,
    /// The run reached its end, so no failure can have kept a later test from running.
    pub is_complete: bool,
    pub timed_out: bool,
    /// No test failed, and the command did only because too little of the code was covered.
    pub only_lacks_coverage: bool,
    by_id: HashMap<String, usize>,
}

impl Results {
    /// Tests of one name get a number, so that one's result cannot stand for another's.
    pub(crate) fn new(mut cases: Vec<Case>, is_complete: bool) -> Self {
        let is_complete = is_complete && cases.len() <= MAX_CASES;
        cases.truncate(MAX_CASES);
        let mut seen = HashMap::<String, usize>::new();
        for case in &mut cases {
            let count = seen.entry(case.id.clone()).or_default();
            *count += 1;
            if *count > 1 {
                case.id = format!("{} #{count}", case.id);
            }
        }
        let by_id =
            cases.iter().enumerate().map(|(index, case)| (case.id.clone(), index)).collect();
        Self { cases, is_complete, timed_out: false, only_lacks_coverage: false, by_id }
    }

    /// No test started, since they could not be loaded.
    pub(crate) fn unloaded(status: Status, detail: &str) -> Self {
        Self::new(vec![Case::unloaded("", status, detail)], false)
    }

    pub fn get(&self, id: &str) -> Option<&Case> {
        self.cases.get(*self.by_id.get(id)?)
    }

    pub fn passed(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| case.status == Status::Passed)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Case> {
        self.cases.iter().filter(|case| case.status.is_failure())
    }
}
