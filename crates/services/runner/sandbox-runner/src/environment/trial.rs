//! Tries a project's own test and format commands on the reviewed commit, and picks those to use.

use airlock_config::{Format, Profile};
use airlock_diff_rules::PathScope;
use airlock_domain::text;
use airlock_environment::{Command, Plan, Project};
use airlock_proto::Fault;
use airlock_sandbox::{Sandbox, StepOutcome};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::failure::Failure;
use super::workshop::Workshop;
use super::{Formatter, Trial, TrialOutcome, VerifyCommand};
use crate::faults;

/// One command that was tried.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Tried {
    argv: Vec<String>,
    trial: Trial,
    /// Why it could not start, unless that is for want of any test.
    problem: Option<String>,
}

#[derive(Default)]
pub(super) struct Chosen {
    pub(super) verify: Vec<VerifyCommand>,
    pub(super) formatters: Vec<Formatter>,
    pub(super) problems: Vec<String>,
}

pub(super) async fn run(
    workshop: &Workshop<'_>,
    sandbox: &Sandbox,
    plan: &Plan,
    tried: &mut Vec<Tried>,
) -> Result<(), Fault> {
    let recipe = workshop.recipe;
    while let Some(argv) = next(plan, &recipe.profile, tried) {
        let line = text::command_line(argv.iter().map(String::as_str));
        workshop.announce(&format!("try {line}"));
        let (started, limit) = (Instant::now(), recipe.limits.suite_time.min(workshop.time_left()));
        let ended = sandbox.run_step(argv.clone(), "", limit).await.map_err(faults::of_sandbox)?;
        let trial = Trial { outcome: judge(&argv, &ended), took: started.elapsed() };
        tracing::info!(command = line.as_str(), ?trial, "tried a command on the base");
        let problem = (trial.outcome == TrialOutcome::CouldNotStart
            && !found_no_test(&argv, &ended))
        .then(|| Failure::of_output(&format!("run {line}"), &ended.tail).to_string());
        tried.push(Tried { argv, trial, problem });
    }
    Ok(())
}

/// The next command to try. What the operator overrides is not tried, and formatters come first,
/// since tests may leave files behind.
pub(super) fn next(plan: &Plan, profile: &Profile, tried: &[Tried]) -> Option<Vec<String>> {
    let formatters = plan.projects.iter().flat_map(|project| &project.format);
    let mut formatters = formatters.map(|it| &it.trial).filter(|_| profile.format.is_none());
    let formatter = formatters.find(|command| find(tried, command).is_none());
    let suites = plan.projects.iter().filter(|_| profile.verify.is_none());
    let mut suites = suites.filter(|project| settled(project, tried).is_none());
    let suite =
        suites.find_map(|it| it.verify.iter().find(|command| find(tried, command).is_none()));
    formatter.or(suite).map(Command::argv)
}

pub(super) fn choose(plan: &Plan, tried: &[Tried]) -> Chosen {
    let mut chosen = Chosen::default();
    let outcome = |command: &Command| find(tried, command).map(|it| it.trial.outcome);
    for project in &plan.projects {
        let can_start = |command: &&Command| outcome(command) != Some(TrialOutcome::CouldNotStart);
        match settled(project, tried).or_else(|| project.verify.iter().find(can_start)) {
            Some(command) => chosen.verify.push(VerifyCommand {
                run: command.argv(),
                paths: scope(command),
                trial: find(tried, command).map(|it| it.trial),
            }),
            None => chosen.problems.extend(
                project.verify.iter().find_map(|command| find(tried, command)?.problem.clone()),
            ),
        }
        // One that fails on the untouched base would rewrite lines that nobody changed.
        let clean =
            project.format.iter().filter(|it| outcome(&it.trial) == Some(TrialOutcome::Passed));
        chosen.formatters.extend(clean.map(|it| Formatter {
            format: Format { run: it.command.argv(), paths: scope(&it.command) },
            check: it.trial.argv(),
        }));
    }
    chosen
}

/// For a newer commit: forgets a project's trials if none could start, since it may have tests by now.
pub(super) fn without_dead_ends(plan: &Plan, mut tried: Vec<Tried>) -> Vec<Tried> {
    for project in &plan.projects {
        let commands = Vec::from_iter(project.verify.iter().map(Command::argv));
        let mut own = tried.iter().filter(|it| commands.contains(&it.argv));
        if own.all(|it| it.trial.outcome == TrialOutcome::CouldNotStart) {
            tried.retain(|it| !commands.contains(&it.argv));
        }
    }
    tried
}

/// The first candidate that passed, or that ran for so long that the others would too.
fn settled<'p>(project: &'p Project, tried: &[Tried]) -> Option<&'p Command> {
    project.verify.iter().find(|command| {
        let outcome = find(tried, command).map(|it| it.trial.outcome);
        matches!(outcome, Some(TrialOutcome::Passed | TrialOutcome::TooSlow))
    })
}

fn find<'t>(tried: &'t [Tried], command: &Command) -> Option<&'t Tried> {
    let argv = command.argv();
    tried.iter().find(|it| it.argv == argv)
}

fn scope(command: &Command) -> Option<PathScope> {
    PathScope::new(&command.paths).ok().filter(|_| !command.paths.is_empty())
}

fn judge(argv: &[String], ended: &StepOutcome) -> TrialOutcome {
    match exit_status(ended) {
        _ if ended.ok => TrialOutcome::Passed,
        _ if ended.timed_out => TrialOutcome::TooSlow,
        // As shells and `env` report a program that is missing or cannot be run.
        Some(126 | 127) => TrialOutcome::CouldNotStart,
        // A plugin, its options or its `conftest.py` failed, or it found no test.
        Some(3..=5) if runs(argv, "pytest") => TrialOutcome::CouldNotStart,
        _ if found_no_test(argv, ended) || ended.tail.starts_with("cannot start") => {
            TrialOutcome::CouldNotStart
        }
        _ => TrialOutcome::Failed,
    }
}

fn found_no_test(argv: &[String], ended: &StepOutcome) -> bool {
    exit_status(ended) == Some(5) && (runs(argv, "pytest") || runs(argv, "unittest"))
}

fn runs(argv: &[String], program: &str) -> bool {
    argv.iter().any(|word| word == program)
}

fn exit_status(ended: &StepOutcome) -> Option<u8> {
    ended.tail.trim_end().strip_suffix(']')?.rsplit_once("[exit status ")?.1.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use airlock_environment::Language;

    use super::TrialOutcome::{CouldNotStart, Failed, Passed, TooSlow};
    use super::*;

    /// Plays a project with a formatter `f` and the suites `a` and `b`. Gives what was tried, and
    /// what is used.
    fn play(profile: &Profile, outcomes: &[TrialOutcome]) -> [String; 2] {
        let command =
            |name: &str| Command { run: vec![name.into()], folder: ".".into(), paths: vec![] };
        let project = Project {
            language: Language::Python,
            manager: "pip",
            folder: ".".into(),
            lock: None,
            verify: vec![command("a"), command("b")],
            format: vec![airlock_environment::Formatter {
                command: command("F"),
                trial: command("f"),
            }],
        };
        let (plan, mut tried) = (Plan { projects: vec![project], ..Plan::default() }, Vec::new());
        while let Some(argv) = next(&plan, profile, &tried) {
            let trial = Trial { outcome: outcomes[tried.len()], took: Duration::ZERO };
            tried.push(Tried { argv, trial, problem: Some("!".into()) });
        }
        let Chosen { verify, formatters, problems } = choose(&plan, &tried);
        let is_retried = next(&plan, profile, &without_dead_ends(&plan, tried.clone())).is_some();
        assert_eq!(is_retried, verify.is_empty(), "only a project without a suite is tried again");
        let used = formatters.into_iter().flat_map(|it| it.format.run);
        let used = used.chain(verify.into_iter().flat_map(|it| it.run)).chain(problems);
        [tried.into_iter().flat_map(|it| it.argv).collect(), used.collect()]
    }

    #[test]
    fn the_first_suite_that_works_is_used_and_only_a_formatter_that_changes_nothing() {
        let usual = Profile::default();
        assert_eq!(play(&usual, &[Passed, Passed]), ["fa", "Fa"]);
        assert_eq!(play(&usual, &[Failed, TooSlow]), ["fa", "a"]);
        assert_eq!(play(&usual, &[CouldNotStart, Failed, Passed]), ["fab", "b"]);
        assert_eq!(play(&usual, &[Passed, Failed, Failed]), ["fab", "Fa"]);
        assert_eq!(play(&usual, &[Failed, CouldNotStart, Failed]), ["fab", "b"]);
        assert_eq!(play(&usual, &[Failed, CouldNotStart, CouldNotStart]), ["fab", "!"]);

        let own = Profile { verify: Some(vec![]), format: Some(vec![]), ..usual };
        assert_eq!(play(&own, &[]), ["", "a"]);
    }

    #[test]
    fn a_suite_that_fails_is_told_from_one_that_never_ran() {
        for (program, status, outcome) in [
            ("pytest", 1, Failed),
            ("pytest", 4, CouldNotStart),
            ("mocha", 4, Failed),
            ("npm", 127, CouldNotStart),
        ] {
            let tail = format!("output\n[exit status {status}]");
            let ended = StepOutcome { ok: false, timed_out: false, tail };
            assert_eq!(judge(&[program.to_owned()], &ended), outcome, "{program} {status}");
        }
    }
}
