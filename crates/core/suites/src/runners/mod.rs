//! What each test runner takes on its command line, and how it gives its results.

mod cargo;
mod go;
mod javascript;
mod jest;
mod junit;
mod maven;
mod mocha;
mod node_test;
mod pytest;
mod unittest;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use crate::command::Command;
use crate::language::Language;
use crate::near::Nearby;
use crate::{Captured, Case, Reports, Results, TestName, paths};

pub(crate) const PACKAGE_MANAGERS: [&str; 3] = ["npm", "pnpm", "yarn"];
pub(crate) const PROGRAMS: [&str; 15] = [
    "pytest", "py.test", "unittest", "cargo", "go", "mvn", "mvnw", "npm", "pnpm", "yarn", "node",
    "tsx", "jest", "vitest", "mocha",
];

/// Tests to run. Paths here, as in all of this module, are from the folder in which the runner runs.
pub(crate) struct Wanted<'a> {
    pub(crate) path: &'a str,
    /// Empty for all that the file has.
    pub(crate) tests: Vec<TestName>,
}

pub(crate) trait Runner: Debug + Send + Sync {
    fn language(&self) -> Language;

    fn reports(&self) -> Reports;

    /// What goes in front of the whole command.
    fn prefix(&self) -> Vec<String> {
        Vec::new()
    }

    /// Arguments that run at least what is `wanted`, or else all that the command ran. They give a
    /// result for each test, and do not stop at a failure.
    fn arguments(&self, wanted: Option<&[Wanted<'_>]>) -> Vec<String>;

    /// Arguments that run only the tests near a change, and where those lie.
    fn narrowed(&self, nearby: &Nearby<'_>) -> Option<(Vec<String>, Vec<String>)> {
        let files = nearby.tests.iter().filter(|path| self.can_narrow_to(path));
        let wanted = Vec::from_iter(files.map(|path| Wanted { path, tests: Vec::new() }));
        let places = wanted.iter().map(|it| it.path.to_owned()).collect();
        (!wanted.is_empty()).then(|| (self.arguments(Some(&wanted)), places))
    }

    /// Whether the command runs this test file, and can be told to leave out others.
    fn can_narrow_to(&self, _path: &str) -> bool {
        true
    }

    /// `output` is that of `captured`, without colours.
    fn results(&self, output: &str, captured: &Captured) -> Results;

    /// Whether a case comes from the file at `path`.
    fn holds(&self, path: &str, case: &Case) -> bool {
        paths::same_ending(path, &case.file)
    }

    /// What the names of a file's cases begin with.
    fn module_of(&self, _path: &str) -> Vec<String> {
        Vec::new()
    }
}

pub(crate) fn of(command: &Command, package_json: Option<&str>) -> Option<Arc<dyn Runner>> {
    let arguments = &command.arguments[..];
    Some(match command.program.as_str() {
        "pytest" | "py.test" => Arc::new(pytest::Pytest::new(arguments)),
        "unittest" => Arc::new(unittest::Unittest::new(arguments)),
        "cargo" => Arc::new(cargo::Cargo::new(arguments)?),
        "go" => Arc::new(go::Go::new(arguments)?),
        "mvn" | "mvnw" => Arc::new(maven::Maven::new(arguments)?),
        _ => Arc::new(javascript::JavaScript::new(command, package_json)?),
    })
}

/// Each file once, in a form that cannot pass for an option.
fn files(wanted: &[Wanted<'_>]) -> Vec<String> {
    let argument = |path: &str| match path.starts_with(['-', '@']) {
        true => format!("./{path}"),
        false => path.to_owned(),
    };
    distinct(wanted.iter().map(|it| argument(it.path)))
}

fn distinct(words: impl IntoIterator<Item = String>) -> Vec<String> {
    Vec::from_iter(BTreeSet::from_iter(words))
}

/// Whether `path` is among the files or folders that a command names. If it names none, any is.
fn is_targeted(targets: &[String], path: &str) -> bool {
    let holds = |target: &String| {
        let target = paths::join("", target);
        target == path || paths::within(&target, path).is_some()
    };
    targets.is_empty() || targets.iter().any(holds)
}

/// Whether a line begins with Python's words for a failed import.
fn is_python_import_error(line: &str) -> bool {
    line.starts_with("ImportError") || line.starts_with("ModuleNotFoundError")
}
