use super::junit::{self, Outcome, Testcase};
use super::{Runner, Wanted, files, is_python_import_error, is_targeted};
use crate::command::{options_and_targets, words};
use crate::language::Language;
use crate::{Captured, Case, REPORT, Reports, Results, Status};

/// Plugins add options, so any other is taken to have a value. A mistake only runs more tests.
const FLAGS: [&str; 14] = [
    "--verbose",
    "--quiet",
    "--exitfirst",
    "--strict",
    "--strict-markers",
    "--strict-config",
    "--showlocals",
    "--doctest-modules",
    "--no-header",
    "--no-cov",
    "--cov-branch",
    "--disable-warnings",
    "--pyargs",
    "--continue-on-collection-errors",
];

#[derive(Debug)]
pub(super) struct Pytest {
    options: Vec<String>,
    targets: Vec<String>,
}

impl Pytest {
    pub(super) fn new(arguments: &[String]) -> Self {
        let takes_value = |option: &str| match option.starts_with("--") {
            true => !FLAGS.contains(&option),
            false => matches!(option, "-k" | "-m" | "-p" | "-c" | "-o" | "-W" | "-n" | "-r"),
        };
        let (options, targets) = options_and_targets(arguments, takes_value);
        Self { options, targets }
    }
}

impl Runner for Pytest {
    fn language(&self) -> Language {
        Language::Python
    }

    fn reports(&self) -> Reports {
        Reports::File
    }

    fn arguments(&self, wanted: Option<&[Wanted<'_>]>) -> Vec<String> {
        let report = format!("--junitxml={REPORT}");
        // Only the older family names each test's file.
        let ours = [
            &report,
            "-o",
            "junit_family=xunit1",
            "--maxfail=0",
            "--continue-on-collection-errors",
        ];
        [self.options.clone(), words(&ours), wanted.map_or_else(|| self.targets.clone(), files)]
            .concat()
    }

    fn can_narrow_to(&self, path: &str) -> bool {
        is_targeted(&self.targets, path)
    }

    fn results(&self, output: &str, captured: &Captured) -> Results {
        match captured.reports.first().and_then(|xml| junit::read(xml)) {
            Some(found) => {
                let stopped = [
                    "! Interrupted",
                    "! _pytest.outcomes.Exit",
                    "! KeyboardInterrupt",
                    "INTERNALERROR>",
                ];
                let is_complete = !stopped.iter().any(|mark| output.contains(mark));
                let mut cases: Vec<_> =
                    found.iter().filter(|it| !it.name.is_empty()).map(case).collect();
                // A test that fails, and whose teardown fails too, is listed twice.
                cases.dedup_by(|next, first| next.id == first.id && first.status.is_failure());
                Results::new(cases, is_complete)
            }
            None if output.contains("ImportError while loading conftest") => {
                Results::unloaded(Status::NotImported, output)
            }
            None => Results::default(),
        }
    }
}

fn case(found: &Testcase) -> Case {
    let cause = found.message.trim_start_matches("failed on setup with \"");
    let lacks_fixture = cause.contains("fixture '") && cause.contains("' not found");
    let status = match found.outcome {
        Outcome::Passed => Status::Passed,
        Outcome::Skipped => Status::Skipped,
        Outcome::Failed if cause == "collection failure" => Status::NotImported,
        Outcome::Failed if is_python_import_error(cause) || lacks_fixture => Status::NotImported,
        Outcome::Failed => Status::Failed,
    };
    if found.class.is_empty() {
        let file = if found.file.is_empty() { &found.name } else { &found.file };
        return Case::unloaded(file, status, &found.detail);
    }
    let (file, classes) = place(found);
    let id = [&[file.as_str()], &classes[..], &[found.name.as_str()]].concat().join("::");
    let function = found.name.split('[').next().unwrap_or_default();
    Case::new(id, &file, words(&[&classes[..], &[function]].concat()), status)
        .because(&found.detail)
}

/// The file that was collected, and the classes in it. The report's own `file` is where the function
/// was written, which differs for one that is inherited.
fn place(found: &Testcase) -> (String, Vec<&str>) {
    let module = found.file.trim_end_matches(".py").replace('/', ".");
    match found.class.strip_prefix(&module).filter(|_| !module.is_empty()) {
        Some(rest) if rest.is_empty() || rest.starts_with('.') => {
            (found.file.clone(), rest.split('.').skip(1).collect())
        }
        _ => {
            let mut parts: Vec<_> = found.class.split('.').collect();
            let modules = parts.iter().rposition(|it| !it.starts_with(char::is_uppercase));
            let classes = parts.split_off(modules.map_or(0, |last| last + 1));
            (parts.join("/") + ".py", classes)
        }
    }
}
