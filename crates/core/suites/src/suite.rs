//! A test command that is understood well enough to choose its tests and read their results.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::command::{Command, words};
use crate::language::Language;
use crate::runners::{self, Runner, Wanted};
use crate::{Captured, Case, ChangedFile, Ending, Results, TestName, paths};

/// Where a runner is told to write its report.
pub const REPORT: &str = "/tmp/airlock-test-report";

/// How pytest-cov, Jest, and Vitest, c8 and nyc say that a threshold was missed.
const COVERAGE: [&str; 3] =
    ["FAIL Required test coverage", "coverage threshold for", "ERROR: Coverage for"];

static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(\[[0-9;]*[A-Za-z]|\(B)").expect("the pattern is a constant")
});

/// A command to run at the top of the workspace.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub reports: Reports,
}

/// The files in which a command leaves its results. Those of an earlier run must be removed first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reports {
    None,
    /// [`REPORT`].
    File,
    /// Each `TEST-*.xml` in a `target/surefire-reports` or `target/failsafe-reports`.
    Surefire,
}

#[derive(Debug, Clone)]
pub struct Suite {
    pub(crate) directory: String,
    pub(crate) runner: Arc<dyn Runner>,
    launcher: Vec<String>,
}

impl Suite {
    /// `package_json` is the text of the file that [`Suite::manifest_for`] names.
    pub fn of(argv: &[String], package_json: Option<&str>) -> Option<Self> {
        let command = Command::of(argv, &runners::PROGRAMS)?;
        let runner = runners::of(&command, package_json)?;
        Some(Self { directory: command.directory, runner, launcher: command.launcher })
    }

    /// The `package.json` that says what this command runs, if it runs a script.
    pub fn manifest_for(argv: &[String]) -> Option<String> {
        let command = Command::of(argv, &runners::PACKAGE_MANAGERS)?;
        Some(paths::join(&command.directory, "package.json"))
    }

    /// The commands that commonly run such a test, likeliest first. `files` are all the repository's.
    pub fn usual_for(test: &str, files: &[String]) -> Vec<Vec<String>> {
        let (manifests, commands): (&[&str], &[&[&str]]) = match Language::of(test) {
            Some(Language::Python) => (
                &["pyproject.toml", "setup.py", "setup.cfg"],
                &[&["python3", "-m", "pytest"], &["python3", "-m", "unittest"]],
            ),
            Some(Language::Rust) => (&["Cargo.toml"], &[&["cargo", "test"]]),
            Some(Language::Go) => (&["go.mod"], &[&["go", "test", "./..."]]),
            Some(Language::JavaScript) => {
                (&["package.json"], &[&["npm", "test"], &["node", "--test"]])
            }
            Some(Language::Java) => (&["pom.xml"], &[&["mvn", "--offline", "test"]]),
            None => return Vec::new(),
        };
        let is_project =
            |folder: &&str| manifests.iter().any(|name| files.contains(&paths::join(folder, name)));
        let enter = match paths::ancestors(test).find(is_project).unwrap_or_default() {
            "" => Vec::new(),
            folder => words(&["env", "-C", folder]),
        };
        commands.iter().map(|command| [enter.clone(), words(command)].concat()).collect()
    }

    /// Whether a test file is of its language, and in its folder.
    pub fn covers(&self, path: &str) -> bool {
        Language::of(path) == Some(self.runner.language()) && self.relative(path).is_some()
    }

    /// Of two suites that cover a file, the one with the greater depth is its own.
    pub fn depth(&self) -> usize {
        self.directory.split_terminator('/').count()
    }

    /// Runs what the command runs, and goes on after a failure.
    pub fn all(&self) -> Invocation {
        self.invocation(self.runner.arguments(None))
    }

    /// Runs the changed tests of these files, and perhaps more.
    pub fn only(&self, files: &[&ChangedFile]) -> Invocation {
        let wanted = files.iter().filter_map(|file| {
            Some(Wanted { path: self.relative(&file.path)?, tests: file.tests.clone() })
        });
        self.choosing(wanted)
    }

    /// Runs all the tests in these files, and perhaps more.
    pub fn files(&self, paths: &[String]) -> Invocation {
        let paths = paths.iter().filter_map(|path| self.relative(path));
        self.choosing(paths.map(|path| Wanted { path, tests: Vec::new() }))
    }

    /// Runs these cases of an earlier run, and perhaps more.
    pub fn again(&self, cases: &[&Case]) -> Invocation {
        if cases.iter().any(|case| case.file.is_empty()) {
            return self.all();
        }
        self.choosing(cases.iter().map(|case| {
            let test = (!case.name.is_empty()).then(|| TestName(case.name.clone()));
            Wanted { path: &case.file, tests: Vec::from_iter(test) }
        }))
    }

    pub fn results(&self, captured: &Captured) -> Results {
        let output = COLOUR.replace_all(&captured.output, "");
        let mut results = self.runner.results(&output, captured);
        results.timed_out = captured.ending == Ending::TimedOut;
        results.is_complete &= !results.timed_out && !captured.is_cut;
        if captured.ending == Ending::Failed && results.failures().next().is_none() {
            // A runner that fails without naming a test has stopped for some other reason.
            results.only_lacks_coverage = std::mem::take(&mut results.is_complete)
                && COVERAGE.iter().any(|words| output.contains(words));
        }
        results
    }

    pub(crate) fn relative<'a>(&self, path: &'a str) -> Option<&'a str> {
        paths::within(&self.directory, path)
    }

    fn choosing<'a>(&self, wanted: impl Iterator<Item = Wanted<'a>>) -> Invocation {
        self.invocation(self.runner.arguments(Some(&Vec::from_iter(wanted))))
    }

    pub(crate) fn invocation(&self, arguments: Vec<String>) -> Invocation {
        let argv = [self.runner.prefix(), self.launcher.clone(), arguments].concat();
        Invocation { argv, reports: self.runner.reports() }
    }
}
