#![allow(clippy::unwrap_used)]

mod commands;
mod judging;
mod outputs;
mod sources;

use airlock_suites::{Captured, ChangedFile, Edit, Ending, Results, Suite, survey};

fn words(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}

fn suite(line: &str) -> Suite {
    Suite::of(&words(line), None).unwrap()
}

fn changed(path: &str, old: &str, new: &str) -> ChangedFile {
    survey(&[Edit { path, old: Some(old), new: Some(new) }]).remove(0)
}

/// `text` is given both as the output and as the report.
fn results(line: &str, ending: Ending, text: &str) -> Results {
    let (output, reports) = (text.to_owned(), vec![text.to_owned()]);
    suite(line).results(&Captured { ending, output, reports, is_cut: false })
}
