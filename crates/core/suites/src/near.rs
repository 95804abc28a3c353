//! Narrows a slow suite to the tests near a change, by the names of files alone.

use std::collections::BTreeSet;

use crate::{Invocation, Role, Suite, paths, role_of};

/// More than this is hardly narrower than the whole.
const MAX_FILES: usize = 40;

impl Suite {
    /// How to run the tests near the `changed` files, and where those tests lie. `files` are all that
    /// the tree has. `None` if no test is near, or the command cannot be told what to run.
    pub fn near(&self, changed: &[String], files: &[String]) -> Option<(Invocation, Vec<String>)> {
        let changed = Vec::from_iter(changed.iter().filter_map(|path| self.relative(path)));
        let files = Vec::from_iter(files.iter().filter_map(|path| self.relative(path)));
        let is_ours = |path: &&str| {
            role_of(path) == Role::Test && self.covers(&paths::join(&self.directory, path))
        };
        let tests = Vec::from_iter(files.iter().copied().filter(is_ours));
        let nearby = Nearby { tests: closest(&changed, &tests), changed, files };
        let (arguments, places) = self.runner.narrowed(&nearby)?;
        let place = |place: &String| match paths::join(&self.directory, place) {
            top if top.is_empty() => ".".to_owned(),
            place => place,
        };
        Some((self.invocation(arguments), places.iter().map(place).collect()))
    }
}

/// The test files among `files` that are likely to use the `changed` fixtures and helpers.
pub fn tests_using(changed: &[&str], files: &[String]) -> Vec<String> {
    let tests = files.iter().map(String::as_str).filter(|path| role_of(path) == Role::Test);
    closest(changed, &Vec::from_iter(tests)).into_iter().map(str::to_owned).collect()
}

/// Paths here are from the suite's folder.
pub(crate) struct Nearby<'a> {
    pub(crate) changed: Vec<&'a str>,
    pub(crate) files: Vec<&'a str>,
    /// The test files near the change, closest first.
    pub(crate) tests: Vec<&'a str>,
}

fn closest<'a>(changed: &[&str], tests: &[&'a str]) -> Vec<&'a str> {
    let mut found: Vec<_> = tests.iter().copied().filter(|test| changed.contains(test)).collect();
    for path in changed {
        found.extend(match role_of(path) {
            Role::Code => of_source(path, tests),
            Role::Support => beside(path, tests),
            Role::Test | Role::Docs => Vec::new(),
        });
    }
    let mut seen = BTreeSet::new();
    found.into_iter().filter(|test| seen.insert(*test)).take(MAX_FILES).collect()
}

/// The tests that are named after the file, or else after the folder that holds it.
fn of_source<'a>(path: &str, tests: &[&'a str]) -> Vec<&'a str> {
    let own =
        Some(paths::stem(path)).filter(|it| !["__init__", "index", "mod", "lib"].contains(it));
    let folder = Some(paths::name(paths::folder(path))).filter(|it| !["src", "lib"].contains(it));
    let named_after = |subject: &str| {
        let subject = subject.trim_matches('_').to_lowercase();
        let is_named = |test: &&str| {
            let name = paths::stem(test).to_lowercase().replace('-', "_");
            let name = name.trim_end_matches("tests").trim_end_matches("test");
            format!("_{name}_").contains(&format!("_{}_", subject.replace('-', "_")))
                || paths::folder(test)
                    .split('/')
                    .any(|it| it.trim_start_matches("test_") == subject)
        };
        Vec::from_iter(tests.iter().copied().filter(is_named))
    };
    let subjects = own.into_iter().chain(folder).filter(|subject| !subject.is_empty());
    subjects.map(named_after).find(|found| !found.is_empty()).unwrap_or_default()
}

/// The tests in the closest folder around a fixture that has any.
fn beside<'a>(path: &str, tests: &[&'a str]) -> Vec<&'a str> {
    let is_in = |folder: &str, test: &str| paths::folder(test) == folder;
    let folder = paths::ancestors(path).find(|folder| tests.iter().any(|test| is_in(folder, test)));
    let all =
        Vec::from_iter(tests.iter().copied().filter(|it| folder.is_some_and(|at| is_in(at, it))));
    // A snapshot is often named after its test.
    let named = of_source(path, &all);
    if named.is_empty() { all } else { named }
}
