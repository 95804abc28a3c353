use super::junit::{self, Outcome, Testcase};
use super::{Runner, Wanted, distinct};
use crate::command::words;
use crate::language::Language;
use crate::{Captured, Case, Ending, Reports, Results, Status, paths};

#[derive(Debug)]
pub(super) struct Maven {
    arguments: Vec<String>,
}

impl Maven {
    pub(super) fn new(arguments: &[String]) -> Option<Self> {
        let has = |words: &[&str]| arguments.iter().any(|word| words.contains(&word.as_str()));
        let runs_tests = has(&["test", "verify", "package", "install"]) && !has(&["-DskipTests"]);
        runs_tests.then(|| Self { arguments: arguments.to_vec() })
    }
}

impl Runner for Maven {
    fn language(&self) -> Language {
        Language::Java
    }

    fn reports(&self) -> Reports {
        Reports::Surefire
    }

    /// Maven then exits with 0 though tests fail, and goes on to the modules that depend on them.
    fn arguments(&self, wanted: Option<&[Wanted<'_>]>) -> Vec<String> {
        let mut arguments =
            [self.arguments.clone(), words(&["-Dmaven.test.failure.ignore=true"])].concat();
        if let Some(wanted) = wanted {
            let classes = distinct(wanted.iter().map(|it| paths::stem(it.path).to_owned()));
            let nested = classes.iter().map(|class| format!("{class},{class}$*"));
            arguments.push(format!("-Dtest={}", Vec::from_iter(nested).join(",")));
            arguments.extend(words(&[
                "-DfailIfNoTests=false",
                "-Dsurefire.failIfNoSpecifiedTests=false",
            ]));
        }
        arguments
    }

    fn results(&self, output: &str, captured: &Captured) -> Results {
        let reports: Vec<_> = captured.reports.iter().map(|xml| junit::read(xml)).collect();
        let mut cases: Vec<_> = reports.iter().flatten().flatten().map(case).collect();
        if let Some(at) = output.find("COMPILATION ERROR") {
            cases.push(Case::unloaded("", Status::NotCompiled, &output[at..]));
        }
        let is_complete = captured.ending == Ending::Succeeded
            && reports.iter().all(Option::is_some)
            && !output.contains("terminated without properly saying goodbye");
        Results::new(cases, is_complete)
    }
}

fn case(found: &Testcase) -> Case {
    let lacks_class = ["java.lang.NoClassDefFoundError", "java.lang.ClassNotFoundException"];
    let status = match found.outcome {
        Outcome::Passed => Status::Passed,
        Outcome::Skipped => Status::Skipped,
        Outcome::Failed if lacks_class.iter().any(|it| found.detail.starts_with(it)) => {
            Status::NotImported
        }
        Outcome::Failed => Status::Failed,
    };
    let file = found.class.split('$').next().unwrap_or_default().replace('.', "/") + ".java";
    let classes = found.class.rsplit('.').next().unwrap_or_default().split('$');
    let method = found.name.split(['(', '[', '{']).next().unwrap_or_default();
    let name = classes.chain([method]).map(str::to_owned).collect();
    Case::new(format!("{}#{}", found.class, found.name), &file, name, status).because(&found.detail)
}
