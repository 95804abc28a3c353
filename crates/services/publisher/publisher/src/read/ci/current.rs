//! Which of a commit's checks still count. A commit keeps the checks of every run on it.

use airlock_forge::Conclusion::{Cancelled, Skipped};
use airlock_forge::{CheckRun, Conclusion, WorkflowRun};

/// Takes out the runs that another has replaced, and their checks.
pub(super) fn retain(checks: &mut Vec<CheckRun>, runs: &mut Vec<WorkflowRun>) {
    let all = checks.clone();
    checks.retain(|check| match runs.iter().find(|run| is_in(check, run)) {
        Some(run) => !runs.iter().any(|other| {
            let there = all.iter().filter(|it| is_in(it, other));
            replaces(other, run) && (check.conclusion == Some(Cancelled) || covers(there, check))
        }),
        None => !all.iter().any(|other| repeats(other, check)),
    });
    let all = runs.clone();
    runs.retain(|run| !all.iter().any(|other| replaces(other, run)));
}

fn is_in(check: &CheckRun, run: &WorkflowRun) -> bool {
    check.suite.is_some() && check.suite == run.suite
}

/// A push and a pull request test different trees, so both count, unless one was cancelled in favour
/// of the other.
fn replaces(other: &WorkflowRun, run: &WorkflowRun) -> bool {
    let is_later = other.id > run.id && other.event == run.event;
    other.path == run.path
        && has_result(other.conclusion)
        && (is_later || run.conclusion == Some(Cancelled))
}

/// A later run that skipped a job says nothing about it, so the earlier result stands. Which job it
/// skipped cannot be told by name: a skipped matrix is `test`, and not `test (3.12)`.
fn covers<'a>(later: impl Iterator<Item = &'a CheckRun>, check: &CheckRun) -> bool {
    let (skipped, ran): (Vec<_>, Vec<_>) = later.partition(|it| it.conclusion == Some(Skipped));
    skipped.is_empty() || ran.iter().any(|it| it.name == check.name)
}

/// For a check of no known workflow, only its integration and its name can tell.
fn repeats(other: &CheckRun, check: &CheckRun) -> bool {
    (&other.app, &other.name) == (&check.app, &check.name)
        && other.suite != check.suite
        && has_result(other.conclusion)
        && (other.id > check.id || check.conclusion == Some(Cancelled))
}

/// Whether it has a result, or will have one.
fn has_result(conclusion: Option<Conclusion>) -> bool {
    !matches!(conclusion, Some(Skipped | Cancelled))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONCLUSIONS: [(&str, Conclusion); 4] = [
        ("success", Conclusion::Success),
        ("failure", Conclusion::Failure),
        ("cancelled", Cancelled),
        ("skipped", Skipped),
    ];

    /// Each run is `WORKFLOW EVENT CONCLUSION JOB=CONCLUSION...`, the oldest first. The workflow
    /// `-` is another App's suite. Gives the checks that count.
    fn current(suites: &[&str]) -> String {
        let (mut checks, mut runs) = (Vec::new(), Vec::new());
        let parse = |name| CONCLUSIONS.iter().find(|it| it.0 == name).map(|it| it.1);
        for (id, suite) in (0..).zip(suites) {
            let words: Vec<_> = suite.split(' ').collect();
            runs.extend((words[0] != "-").then(|| WorkflowRun {
                id,
                suite: Some(id),
                path: words[0].into(),
                event: words[1].into(),
                conclusion: parse(words[2]),
                awaits_approval: false,
            }));
            for (name, conclusion) in words[3..].iter().filter_map(|job| job.split_once('=')) {
                checks.push(CheckRun {
                    id: checks.len() as u64,
                    name: name.into(),
                    conclusion: parse(conclusion),
                    suite: Some(id),
                    ..CheckRun::default()
                });
            }
        }
        retain(&mut checks, &mut runs);
        let shown = |check: CheckRun| {
            let (name, _) = CONCLUSIONS.iter().find(|it| Some(it.1) == check.conclusion).unwrap();
            format!("{}={name}", check.name)
        };
        Vec::from_iter(checks.into_iter().map(shown)).join(" ")
    }

    #[test]
    fn a_later_run_replaces_an_earlier_and_any_run_replaces_a_cancelled_one() {
        let passed = "ci push success t=success";
        for suites in [
            ["ci push failure t=failure old=cancelled", passed],
            ["ci pull_request cancelled t=cancelled all=failure", passed],
            [passed, "ci pull_request cancelled t=cancelled"],
            ["- - - t=failure", "- - - t=success"],
            ["- - - t=success", "- - - t=cancelled"],
        ] {
            assert_eq!(current(&suites), "t=success", "{suites:?}");
        }
        let cancelled = "ci push cancelled t=cancelled upload=cancelled";
        let skipping = "ci pull_request success t=success upload=skipped";
        assert_eq!(current(&[cancelled, skipping]), "t=success upload=skipped");
        assert_eq!(current(&[passed, "ci push failure t=failure"]), "t=failure");
    }

    #[test]
    fn a_failure_stands_until_the_same_job_has_run_again() {
        for later in [
            "lint push success t=success",
            "ci pull_request success t=success",
            "ci push skipped t=skipped",
            "ci push cancelled t=cancelled",
            "ci push success t=skipped other=success",
        ] {
            assert!(
                current(&["ci push failure t=failure", later]).contains("t=failure"),
                "{later}"
            );
        }
        let matrix = ["ci push failure t(3)=failure", "ci push success t=skipped lint=success"];
        assert!(current(&matrix).contains("t(3)=failure"));
        assert_eq!(current(&["ci push cancelled t=cancelled"]), "t=cancelled");
    }
}
