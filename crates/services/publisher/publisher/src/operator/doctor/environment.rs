//! The environment that a repository's default branch would get.

use airlock_domain::text;
use airlock_environment::{Plan, Project};
use airlock_proto::v1::DoctorLine as Line;
use airlock_proto::v1::dependency_files::Suite;

use crate::context::ConfiguredRepo;

const CHECK: &str = "environment";

pub(super) fn check(repo: &ConfiguredRepo, plan: &Plan) -> Line {
    if !repo.profile().has_environment(repo.config.sandbox.backend) {
        return Line::pass(CHECK, "None is made: the profile supplies its own toolchains.");
    }
    let mut sentences = Vec::from_iter(plan.projects.iter().map(describe));
    let steps = plan.tools.iter().flat_map(|tools| &tools.steps).map(|step| step.name.as_str());
    sentences.push(match Vec::from_iter(steps.filter(|name| name.starts_with("install"))) {
        _ if plan.projects.is_empty() => "None is made: no project was found.".to_owned(),
        steps if steps.is_empty() => "The first task makes it.".to_owned(),
        steps => format!("The first task makes it, and will {}.", steps.join(", ")),
    });
    let detail = [sentences, plan.problems.clone()].concat().join(" ");
    match plan.problems.is_empty() {
        true => Line::pass(CHECK, detail),
        false => {
            Line::confirm(CHECK, detail, "Run `airlock try --repo` on a clone to see the result.")
        }
    }
}

pub(super) fn suites(plan: &Plan) -> Vec<Suite> {
    let commands = plan.projects.iter().filter_map(|project| project.verify.first());
    commands.map(|command| Suite { run: command.argv(), paths: command.paths.clone() }).collect()
}

fn describe(Project { language, manager, folder, lock, verify, .. }: &Project) -> String {
    let place = if folder == "." { String::new() } else { format!(" in {folder}") };
    let lock = lock.as_deref().unwrap_or("no lock file");
    let line = verify.first().map(|it| text::command_line(it.run.iter().map(String::as_str)));
    let tests = line.map(|line| format!(", tested by `{line}`"));
    format!(
        "A {} project{place} ({manager}, {lock}){}.",
        language.name(),
        tests.unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use airlock_environment::{Command, Language};

    use super::*;

    #[test]
    fn a_test_command_is_shown_as_one_would_type_it() {
        let run = ["pytest", "-m", "not slow"].map(str::to_owned).into();
        let project = Project {
            language: Language::Python,
            manager: "pip",
            folder: ".".into(),
            lock: None,
            verify: vec![Command { run, folder: ".".into(), paths: vec![] }],
            format: vec![],
        };
        assert!(describe(&project).ends_with("tested by `pytest -m 'not slow'`."));
    }
}
