//! `cargo test`, whose only stable output is text.

use std::collections::{BTreeSet, HashMap};

use super::{Runner, Wanted, distinct};
use crate::command::{options_and_targets, without, words};
use crate::language::Language;
use crate::near::Nearby;
use crate::{Captured, Case, Reports, Results, Status, paths};

const VALUED: [&str; 18] = [
    "-p",
    "--package",
    "--exclude",
    "-F",
    "--features",
    "--test",
    "--bin",
    "--example",
    "--bench",
    "--target",
    "--target-dir",
    "--manifest-path",
    "--profile",
    "-j",
    "--jobs",
    "--color",
    "--config",
    "-Z",
];
const TARGET_FLAGS: [&str; 7] =
    ["--lib", "--bins", "--tests", "--examples", "--benches", "--all-targets", "--doc"];
const QUIET: [&str; 2] = ["-q", "--quiet"];
const DOC_TESTS: &str = "doc";

#[derive(Debug)]
pub(super) struct Cargo {
    /// Up to and including `test`.
    start: Vec<String>,
    options: Vec<String>,
    filters: Vec<String>,
    /// What follows `--`.
    for_tests: Vec<String>,
}

impl Cargo {
    pub(super) fn new(arguments: &[String]) -> Option<Self> {
        let verb = arguments.iter().position(|word| !word.starts_with(['+', '-']))?;
        if arguments[verb] != "test" || arguments.iter().any(|word| word == "--no-run") {
            return None;
        }
        let (start, rest) = arguments.split_at(verb + 1);
        let mut parts = rest.splitn(2, |word| word == "--");
        let own = without(parts.next()?, &["-q", "--quiet", "--no-fail-fast"], &[]);
        let (options, filters) = options_and_targets(&own, |option| VALUED.contains(&option));
        let for_tests = without(parts.next().unwrap_or_default(), &QUIET, &["--format"]);
        Some(Self { start: without(start, &QUIET, &[]), options, filters, for_tests })
    }

    fn with(&self, options: Vec<String>, filters: Vec<String>) -> Vec<String> {
        let ours = words(&["--no-fail-fast", "--"]);
        [self.start.clone(), options, ours, self.for_tests.clone(), filters].concat()
    }

    fn has(&self, names: &[&str]) -> bool {
        self.options.iter().any(|it| names.contains(&it.split('=').next().unwrap_or_default()))
    }
}

impl Runner for Cargo {
    fn language(&self) -> Language {
        Language::Rust
    }

    fn reports(&self) -> Reports {
        Reports::None
    }

    /// Tests are chosen by name and not by target, so that nothing is compiled with other features.
    fn arguments(&self, wanted: Option<&[Wanted<'_>]>) -> Vec<String> {
        let mut options = self.options.clone();
        let Some(wanted) = wanted else { return self.with(options, self.filters.clone()) };
        let is_in_a_member = |it: &Wanted<'_>| {
            it.path.ends_with(".rs")
                && !it.path.starts_with("src/")
                && !it.path.starts_with("tests/")
        };
        if wanted.iter().any(is_in_a_member)
            && !self.has(&["-p", "--package", "--workspace", "--all"])
        {
            options.push("--workspace".to_owned());
        }
        if !self.has(&TARGET_FLAGS)
            && !self.has(&["--test", "--bin"])
            && wanted.iter().all(|it| it.path != DOC_TESTS)
        {
            options.push("--tests".to_owned());
        }
        let filters = distinct(wanted.iter().flat_map(|it| match &it.tests[..] {
            [] => vec![self.module_of(it.path).join("::")],
            tests => tests.iter().map(|test| test.own().to_owned()).collect(),
        }));
        let is_usable = |filter: &String| !filter.is_empty() && !filter.starts_with('-');
        self.with(options, if filters.iter().all(is_usable) { filters } else { Vec::new() })
    }

    /// The unit tests of the changed package, and its integration tests near the change.
    fn narrowed(&self, nearby: &Nearby<'_>) -> Option<(Vec<String>, Vec<String>)> {
        let has = |folder: &str, file| nearby.files.contains(&paths::join(folder, file).as_str());
        let package_of = |path| paths::ancestors(path).find(|folder| has(folder, "Cargo.toml"));
        let sources = nearby.changed.iter().filter(|path| path.ends_with(".rs"));
        let packages = BTreeSet::from_iter(sources.filter_map(|path| package_of(*path)));
        let mut options =
            without(&self.options, &TARGET_FLAGS, &["--test", "--bin", "--example", "--bench"]);
        match Vec::from_iter(&packages)[..] {
            [] => return None,
            [package] => {
                let others = ["-p", "--package", "--exclude", "--manifest-path"];
                options = without(&options, &["--workspace", "--all"], &others);
                options.push(format!("--manifest-path={}", paths::join(package, "Cargo.toml")));
            }
            _ if self.has(&["-p", "--package", "--workspace", "--all"]) => {}
            _ => options.push("--workspace".to_owned()),
        }
        let mut places = Vec::from_iter(packages.iter().map(|package| paths::join(package, "src")));
        options.extend(packages.iter().any(|it| has(it, "src/lib.rs")).then(|| "--lib".to_owned()));
        options.push("--bins".to_owned());
        let targets = nearby.tests.iter().filter_map(|path| {
            let package = package_of(path).filter(|package| packages.contains(package))?;
            let folder = paths::join(package, "tests");
            let first = paths::within(&folder, path)?.split('/').next()?;
            let is_target = first.ends_with(".rs") || has(&paths::join(&folder, first), "main.rs");
            is_target.then(|| paths::join(&folder, first))
        });
        for target in distinct(targets) {
            options.push(format!("--test={}", paths::stem(&target)));
            places.push(target);
        }
        Some((self.with(options, Vec::new()), places))
    }

    fn results(&self, output: &str, _: &Captured) -> Results {
        let binaries = binaries(output);
        if binaries.is_empty()
            && output.lines().any(|line| line.starts_with("error: could not compile"))
        {
            let errors = output.find("\nerror").unwrap_or_default();
            return Results::unloaded(Status::NotCompiled, &output[errors..]);
        }
        let (mut cases, mut is_complete) = (Vec::new(), !binaries.is_empty());
        for binary in &binaries {
            // One with a harness of its own has no summary, and cargo says if it failed.
            let found = binary.cases().unwrap_or_default();
            let has_failed = binary.lines.iter().any(|line| {
                line.starts_with("error: test failed") || line.starts_with("error: doctest failed")
            });
            is_complete &= !has_failed || found.iter().any(|case| case.status.is_failure());
            cases.extend(found);
        }
        Results::new(cases, is_complete)
    }

    fn holds(&self, path: &str, case: &Case) -> bool {
        let module = self.module_of(path);
        let is_unit_test =
            |path: &str| !path.split('/').take_while(|it| *it != "src").any(|it| it == "tests");
        if module.is_empty() {
            // With `autotests = false`, a file in `tests` may be a module of another.
            return paths::same_ending(path, &case.file)
                || !is_unit_test(path)
                    && case.name.first().is_some_and(|it| it == paths::stem(path));
        }
        case.file != DOC_TESTS
            && is_unit_test(path) == is_unit_test(&case.file)
            && case.name.starts_with(&module)
    }

    fn module_of(&self, path: &str) -> Vec<String> {
        let parts: Vec<_> = path.trim_end_matches(".rs").split('/').collect();
        let root = match (
            parts.iter().rposition(|it| *it == "src"),
            parts.iter().position(|it| *it == "tests"),
        ) {
            (Some(src), _) if parts.get(src + 1) == Some(&"bin") => src + 3,
            (Some(src), _) => src + 1,
            (None, Some(tests)) => tests + 2,
            (None, None) => parts.len(),
        };
        match parts.get(root..).unwrap_or_default() {
            ["lib" | "main"] => Vec::new(),
            [module @ .., "mod"] | module => words(module),
        }
    }
}

/// What one test binary printed.
struct Binary<'a> {
    name: &'a str,
    file: &'a str,
    lines: Vec<&'a str>,
}

fn binaries(output: &str) -> Vec<Binary<'_>> {
    let mut all: Vec<Binary<'_>> = Vec::new();
    for line in output.lines() {
        let running = line.strip_prefix("     Running ").and_then(|rest| {
            let (file, program) = rest.trim_start_matches("unittests ").split_once(" (")?;
            Some((paths::name(program).rsplit_once('-')?.0, file))
        });
        let documented = line.strip_prefix("   Doc-tests ").map(|name| (name, DOC_TESTS));
        match (running.or(documented), all.last_mut()) {
            (Some((name, file)), _) => all.push(Binary { name, file, lines: Vec::new() }),
            (None, Some(last)) => last.lines.push(line),
            (None, None) => {}
        }
    }
    all
}

impl Binary<'_> {
    /// `None` if it did not reach its summary. Failures are read from there, since a child process can
    /// print into the line of a test's result.
    fn cases(&self) -> Option<Vec<Case>> {
        self.lines.iter().rfind(|line| line.starts_with("test result: "))?;
        let (mut started, mut failed, mut details) =
            (Vec::new(), BTreeSet::new(), HashMap::<_, String>::new());
        let (mut in_failures, mut printing) = (false, None);
        for &line in &self.lines {
            if line == "failures:" || line == "successes:" {
                (in_failures, printing) = (line == "failures:", None);
            } else if let Some(name) =
                line.strip_prefix("---- ").and_then(|it| it.strip_suffix(" stdout ----"))
            {
                printing = Some(name);
            } else if let Some(name) = printing {
                details.entry(name).or_default().extend([line, "\n"]);
            } else if line.starts_with("test result: ") {
                in_failures = false;
            } else if let Some(name) = line.strip_prefix("    ").filter(|_| in_failures) {
                failed.insert(name);
            } else if let Some(test) =
                line.strip_prefix("test ").and_then(|it| it.split_once(" ... "))
            {
                started.push(test);
            }
        }
        // Tests end in any order, and those of one name are numbered by their place here.
        started.sort_unstable();
        let case = |(name, result): (&str, &str)| {
            let modes = [" - should panic", " - compile fail", " - compile"];
            let name = modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
            let status = match result {
                _ if failed.contains(name) || result == "FAILED" => Status::Failed,
                _ if result.starts_with("ignored") => Status::Skipped,
                _ => Status::Passed,
            };
            let detail = details.get(name).map_or("", String::as_str);
            // An edit above a doc test moves it to another line.
            let name = name.split(" (line ").next().unwrap_or_default();
            let parts = name.split("::").map(str::to_owned).collect();
            Case::new(format!("{}::{name}", self.name), self.file, parts, status).because(detail)
        };
        Some(started.into_iter().map(case).collect())
    }
}
