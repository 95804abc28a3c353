use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::{Runner, Wanted, distinct};
use crate::command::{options_and_targets, without, words};
use crate::language::Language;
use crate::near::Nearby;
use crate::{Captured, Case, Reports, Results, Status, paths};

const FLAGS: [&str; 9] =
    ["-v", "-race", "-short", "-cover", "-trimpath", "-fullpath", "-benchmem", "-a", "-x"];

#[derive(Debug)]
pub(super) struct Go {
    options: Vec<String>,
    packages: Vec<String>,
}

impl Go {
    pub(super) fn new(arguments: &[String]) -> Option<Self> {
        let (verb, rest) = arguments.split_first()?;
        let rest = without(rest, &["-json", "-failfast"], &["-count"]);
        let (options, packages) = options_and_targets(&rest, |option| !FLAGS.contains(&option));
        let is_plain = !rest.iter().any(|word| word == "-args" || word == "-C");
        (verb == "test" && is_plain).then_some(Self { options, packages })
    }

    /// With a count, no result comes from the cache.
    fn with(options: Vec<String>, packages: Vec<String>) -> Vec<String> {
        [words(&["test", "-json", "-count=1"]), options, packages].concat()
    }
}

/// A case has its package's import path, where others have a file.
fn package_of(path: &str) -> String {
    if path.ends_with(".go") { format!("./{}", paths::folder(path)) } else { path.to_owned() }
}

impl Runner for Go {
    fn language(&self) -> Language {
        Language::Go
    }

    fn reports(&self) -> Reports {
        Reports::None
    }

    fn arguments(&self, wanted: Option<&[Wanted<'_>]>) -> Vec<String> {
        let Some(wanted) = wanted else {
            return Self::with(self.options.clone(), self.packages.clone());
        };
        let mut options = self.options.clone();
        if wanted.iter().all(|it| !it.tests.is_empty()) {
            let names = wanted.iter().flat_map(|it| &it.tests).filter_map(|test| test.0.first());
            options.push(format!(
                "-run=^({})$",
                distinct(names.map(|it| regex::escape(it))).join("|")
            ));
        }
        let packages =
            wanted.iter().map(|it| package_of(it.path)).filter(|it| !it.starts_with('-'));
        Self::with(options, distinct(packages))
    }

    /// The packages of the changed files.
    fn narrowed(&self, nearby: &Nearby<'_>) -> Option<(Vec<String>, Vec<String>)> {
        let is_beside = |test: &&&str| {
            test.ends_with("_test.go")
                && nearby.changed.iter().any(|path| paths::folder(path) == paths::folder(test))
        };
        let tests = nearby.files.iter().filter(is_beside).chain(&nearby.tests);
        let packages = distinct(tests.map(|path| package_of(path)));
        (!packages.is_empty())
            .then(|| (Self::with(self.options.clone(), packages.clone()), packages))
    }

    fn results(&self, output: &str, _: &Captured) -> Results {
        let mut run = Run::default();
        for line in output.lines() {
            match serde_json::from_str(line) {
                Ok(event) => run.see(event),
                Err(_) => run.see_text(line),
            }
        }
        let is_complete = !run.was_cut_short && !run.cases.is_empty();
        Results::new(run.cases, is_complete)
    }

    fn holds(&self, path: &str, case: &Case) -> bool {
        paths::folder(path).is_empty() || paths::same_ending(paths::folder(path), &case.file)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
}

#[derive(Default)]
struct Run {
    cases: Vec<Case>,
    /// By package and test.
    printed: HashMap<(String, String), String>,
    compiler: String,
    /// The packages in which something is known to have failed.
    failing: HashSet<String>,
    was_cut_short: bool,
}

impl Run {
    fn see(&mut self, Event { action, package, test, output }: Event) {
        let status = match action.as_str() {
            "pass" => Status::Passed,
            "skip" => Status::Skipped,
            "fail" => Status::Failed,
            "output" if !test.is_empty() => {
                // A panic ends its package's run, and the later tests never start.
                self.was_cut_short |= output.starts_with("panic: ");
                return self.printed.entry((package, test)).or_default().push_str(&output);
            }
            _ => return self.see_text(output.trim_end()),
        };
        if test.is_empty() {
            self.was_cut_short |= status == Status::Failed && !self.failing.contains(&package);
            return;
        }
        self.failing.extend(status.is_failure().then(|| package.clone()));
        let name = test.split('/').map(str::to_owned).collect();
        let case = Case::new(format!("{package}.{test}"), &package, name, status);
        let printed = self.printed.remove(&(package, test)).filter(|_| status.is_failure());
        self.cases.push(case.because(&printed.unwrap_or_default()));
    }

    /// Before Go 1.24, what the compiler says is not JSON.
    fn see_text(&mut self, line: &str) {
        self.was_cut_short |= line.starts_with("panic: ");
        match line.strip_prefix("FAIL\t").and_then(|rest| rest.split_once(' ')) {
            Some((package, "[build failed]" | "[setup failed]")) => {
                self.failing.insert(package.to_owned());
                let said = std::mem::take(&mut self.compiler);
                self.cases.push(Case::unloaded(package, Status::NotCompiled, &said));
            }
            _ if line.contains(".go:") => self.compiler.extend([line, "\n"]),
            _ => {}
        }
    }
}
