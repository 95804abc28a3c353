//! node:test, Jest, Vitest and Mocha, run directly or as the last command of a package's script.

use serde_json::Value;

use super::{PACKAGE_MANAGERS, PROGRAMS, Runner, Wanted, files, jest, mocha, node_test};
use crate::command::{Command, options_and_targets, split_line, words};
use crate::language::Language;
use crate::{Captured, Case, REPORT, Reports, Results, Status, paths};

const VALUED: [&str; 21] = [
    "-c",
    "--config",
    "-r",
    "--require",
    "--import",
    "--loader",
    "-R",
    "--reporter",
    "--reporters",
    "-t",
    "--timeout",
    "-u",
    "--ui",
    "--env",
    "--environment",
    "--project",
    "--maxWorkers",
    "--test-reporter",
    "--test-reporter-destination",
    "--extension",
    "--slow",
];
/// How Node and the runners say that an import has failed.
const IMPORT_ERRORS: [&str; 6] = [
    "Cannot find module",
    "Cannot find package",
    "ERR_MODULE_NOT_FOUND",
    "does not provide an export named",
    "Failed to load url",
    "Failed to resolve import",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Framework {
    NodeTest,
    Jest,
    Vitest,
    Mocha,
}

#[derive(Debug)]
pub(super) struct JavaScript {
    framework: Framework,
    /// The command's own arguments, after which more reach the framework.
    start: Vec<String>,
    /// All that the framework is given.
    given: Vec<String>,
    /// It names its tests, so a file that is added would not narrow them, and may be compiled first.
    has_targets: bool,
    /// The folder in which it runs, as its reports spell it.
    root: String,
}

impl JavaScript {
    pub(super) fn new(command: &Command, package_json: Option<&str>) -> Option<Self> {
        let mut start = command.arguments.clone();
        let (program, given) = if PACKAGE_MANAGERS.contains(&command.program.as_str()) {
            let package: Value =
                serde_json::from_str(package_json?.trim_start_matches('\u{feff}')).ok()?;
            let (name, more) = script_call(&start)?;
            let inner = script(&package, name)?;
            let given = [&inner.arguments[..], more].concat();
            if command.program == "npm" && !start.iter().any(|word| word == "--") {
                start.push("--".to_owned());
            }
            (inner.program, given)
        } else {
            (command.program.clone(), start.clone())
        };
        let framework = match program.as_str() {
            "node" | "tsx" if given.iter().any(|word| word == "--test") => Framework::NodeTest,
            "node" if given.iter().any(|word| paths::stem(word) == "jest") => Framework::Jest,
            "jest" => Framework::Jest,
            "vitest" => Framework::Vitest,
            "mocha" => Framework::Mocha,
            _ => return None,
        };
        let (_, targets) = options_and_targets(&given, |option| VALUED.contains(&option));
        let has_targets = targets.iter().any(|it| it != "run" && paths::stem(it) != "jest");
        let root = format!("/{}/", paths::join("workspace", &command.directory));
        Some(Self { framework, start, given, has_targets, root })
    }

    fn count(&self, option: &str) -> usize {
        self.given.iter().filter(|word| word.split('=').next() == Some(option)).count()
    }
}

/// The script's name and its arguments, from those of a package manager.
fn script_call(arguments: &[String]) -> Option<(&str, &[String])> {
    let is_quiet = |word: &&String| matches!(word.as_str(), "-s" | "--silent" | "--offline");
    let arguments = &arguments[arguments.iter().take_while(is_quiet).count()..];
    let (name, more) = match arguments {
        [run, name, more @ ..] if run == "run" || run == "run-script" => (name, more),
        [name, more @ ..] => (name, more),
        [] => return None,
    };
    // Any other option may be the manager's, such as one that runs every workspace.
    match more {
        [dashes, more @ ..] if dashes == "--" => Some((name, more)),
        _ => more.iter().all(|word| is_quiet(&word)).then_some((name, &[][..])),
    }
}

/// The last command of a script, which is the one that gets further arguments.
fn script(package: &Value, name: &str) -> Option<Command> {
    let last = split_line(package["scripts"][name].as_str()?)?.pop()?;
    Command::of(&[words(&["env"]), last].concat(), &PROGRAMS)
}

impl Runner for JavaScript {
    fn language(&self) -> Language {
        Language::JavaScript
    }

    fn reports(&self) -> Reports {
        Reports::File
    }

    fn prefix(&self) -> Vec<String> {
        match self.framework {
            Framework::NodeTest => node_test::prefix(
                self.count("--test-reporter") > self.count("--test-reporter-destination"),
            ),
            _ => Vec::new(),
        }
    }

    fn arguments(&self, wanted: Option<&[Wanted<'_>]>) -> Vec<String> {
        let chosen = wanted.filter(|_| !self.has_targets).map(files).unwrap_or_default();
        let to_report = |option: &str| format!("{option}={REPORT}");
        let ours = match self.framework {
            Framework::NodeTest => Vec::new(),
            Framework::Jest if chosen.is_empty() => words(&["--json", &to_report("--outputFile")]),
            Framework::Jest => words(&["--json", &to_report("--outputFile"), "--runTestsByPath"]),
            Framework::Vitest => {
                let run = (self.count("--run") == 0).then_some("--run");
                let file = to_report("--outputFile.json");
                words(&Vec::from_iter(run.into_iter().chain([
                    "--reporter=default",
                    "--reporter=json",
                    &file,
                ])))
            }
            Framework::Mocha => words(&[
                "--no-bail",
                "--reporter",
                "json",
                "--reporter-option",
                &to_report("output"),
            ]),
        };
        [self.start.clone(), ours, chosen].concat()
    }

    fn can_narrow_to(&self, _: &str) -> bool {
        !self.has_targets
    }

    fn results(&self, output: &str, captured: &Captured) -> Results {
        let report = captured.reports.first().map_or("", String::as_str);
        let read = match self.framework {
            Framework::NodeTest => node_test::read(report, &self.root),
            Framework::Jest | Framework::Vitest => jest::read(report, &self.root),
            Framework::Mocha => mocha::read(report, output, &self.root),
        };
        match read {
            Some(mut results) => {
                results.is_complete &=
                    self.framework == Framework::Mocha || self.count("--bail") == 0;
                results
            }
            None if output.contains("error TS") => Results::unloaded(Status::NotCompiled, output),
            None if IMPORT_ERRORS.iter().any(|it| output.contains(it)) => {
                Results::unloaded(Status::NotImported, output)
            }
            None => Results::default(),
        }
    }

    /// TypeScript may have been compiled into another folder.
    fn holds(&self, path: &str, case: &Case) -> bool {
        let base = |path| paths::name(path).rsplit_once('.').map(|(base, _)| base);
        paths::same_ending(path, &case.file)
            || paths::extension(path) != paths::extension(&case.file)
                && base(path) == base(&case.file)
    }
}

/// `name` is the test's groups and then its title.
pub(super) fn case(file: &str, name: Vec<String>, status: Status, error: &str) -> Case {
    let first_line = error.lines().next().unwrap_or_default();
    let is_import = !first_line.starts_with("Assertion")
        && IMPORT_ERRORS.iter().any(|it| first_line.contains(it));
    let status = if status == Status::Failed && is_import { Status::NotImported } else { status };
    Case::new(format!("{file} > {}", name.join(" > ")), file, name, status).because(error)
}
