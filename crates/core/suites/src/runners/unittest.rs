//! Tests can print into unittest's progress lines, so failures are read from the summary after them.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Runner, Wanted, distinct, files, is_python_import_error};
use crate::command::{options_and_targets, without, words};
use crate::language::Language;
use crate::{Captured, Case, Reports, Results, Status, paths};

const THICK_RULE: &str =
    "\n======================================================================\n";
const NOT_LOADED: &str = "unittest.loader._FailedTest";

/// `test_x (module.Class.test_x) (i=1)`. Before Python 3.11 the brackets end with the class.
const TEST: &str = r"(?<name>[\w.]+) \((?<place>[\w.]+)\)";
static STARTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"(?m)(^|\.\.\. ){TEST}( \.\.\.|$)")));
static FAILED: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^(FAIL|ERROR|UNEXPECTED SUCCESS): {TEST}(?<subtest>.*)")));
static SKIPPED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)(^|\.\.\. | )(skipped ['"].*|expected failure)$"#));
static ENDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^-{70}\nRan \d+ tests? in "));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

#[derive(Debug)]
pub(super) struct Unittest {
    arguments: Vec<String>,
}

impl Unittest {
    pub(super) fn new(arguments: &[String]) -> Self {
        Self { arguments: without(arguments, &["-f", "--failfast", "-q", "--quiet"], &[]) }
    }
}

impl Runner for Unittest {
    fn language(&self) -> Language {
        Language::Python
    }

    fn reports(&self) -> Reports {
        Reports::None
    }

    fn arguments(&self, wanted: Option<&[Wanted<'_>]>) -> Vec<String> {
        let verbose = words(&["-v"]);
        let Some(wanted) = wanted else { return [self.arguments.clone(), verbose].concat() };
        if self.arguments.first().is_some_and(|first| first == "discover") {
            // Its folders decide what modules are called, so the discovery stays as it is.
            let patterns = distinct(wanted.iter().map(|it| format!("*{}.*", paths::stem(it.path))));
            let patterns = patterns.into_iter().flat_map(|pattern| ["-k".to_owned(), pattern]);
            return [without(&self.arguments, &[], &["-k"]), verbose, patterns.collect()].concat();
        }
        let (options, _) = options_and_targets(&self.arguments, |option| option == "-k");
        [options, verbose, files(wanted)].concat()
    }

    fn results(&self, output: &str, _: &Captured) -> Results {
        let Some(end) = ENDED.find_iter(output).last() else {
            let crashed_early =
                output.contains("in loadTestsFromName") && !STARTED.is_match(output);
            return match crashed_early {
                true => Results::unloaded(Status::NotImported, output),
                false => Results::default(),
            };
        };
        let output = &output[..end.start()];
        let sections: Vec<_> = output.split(THICK_RULE).collect();
        let failures = sections.iter().skip(1).filter_map(|it| Some((FAILED.captures(it)?, *it)));
        let failures: Vec<_> = failures.collect();
        let progress = sections.iter().filter(|it| !FAILED.is_match(it));
        let mut cases: Vec<_> = progress.flat_map(|section| started(section)).collect();

        let mut places: HashMap<_, _> = cases.iter().map(|case| case.id.clone()).zip(0..).collect();
        for (heading, detail) in failures {
            let failed = failure(&heading, detail);
            let subtest = heading["subtest"].trim();
            if !subtest.is_empty() {
                cases.push(Case { id: format!("{} {subtest}", failed.id), ..failed.clone() });
            }
            match *places.entry(failed.id.clone()).or_insert(cases.len()) {
                index if index < cases.len() => cases[index] = failed,
                _ => cases.push(failed),
            }
        }
        Results::new(cases, true)
    }
}

/// Each test that started, as passed unless it was skipped.
fn started(progress: &str) -> Vec<Case> {
    let all: Vec<_> = STARTED.captures_iter(progress).collect();
    let starts = all.iter().map(|it| it.get_match().start()).skip(1).chain([progress.len()]);
    let with_status = |(heading, end): (&Captures<'_>, usize)| {
        let own = progress.get(heading.get_match().start()..end).unwrap_or_default();
        case(heading, if SKIPPED.is_match(own) { Status::Skipped } else { Status::Passed })
    };
    let mut cases: Vec<_> = all.iter().zip(starts).map(with_status).collect();
    cases.dedup_by(|next, first| next.id == first.id);
    cases
}

fn failure(heading: &Captures<'_>, detail: &str) -> Case {
    let raised =
        detail.lines().rfind(|line| line.split(':').next().is_some_and(|it| it.ends_with("Error")));
    let is_import =
        heading["place"].starts_with(NOT_LOADED) || raised.is_some_and(is_python_import_error);
    case(heading, if is_import { Status::NotImported } else { Status::Failed }).because(detail)
}

fn case(heading: &Captures<'_>, status: Status) -> Case {
    let (name, place) = (&heading["name"], &heading["place"]);
    let file = |module: &str| module.replace('.', "/") + ".py";
    if place.starts_with("unittest.loader.") {
        return Case::unloaded(&file(name), status, "");
    }
    let class = place.strip_suffix(name).and_then(|it| it.strip_suffix('.')).unwrap_or(place);
    let (module, own_class) = class.rsplit_once('.').unwrap_or((class, ""));
    Case::new(format!("{class}.{name}"), &file(module), words(&[own_class, name]), status)
}
