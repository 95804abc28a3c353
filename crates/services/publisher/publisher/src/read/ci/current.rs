//! Which of a commit's checks still count. A commit keeps the checks of every run on it.

use airlock_github::{CheckRun, WorkflowRun};

/// Takes out the runs that another has replaced, and their checks.
pub(super) fn retain(checks: &mut Vec<CheckRun>, runs: &mut Vec<WorkflowRun>) {
    let all = checks.clone();
    checks.retain(|check| match runs.iter().find(|run| is_in(check, run)) {
        Some(run) => !runs.iter().any(|other| {
            let there = all.iter().filter(|it| is_in(it, other));
            replaces(other, run) && (ended(&check.conclusion, "cancelled") || covers(there, check))
        }),
        None => !all.iter().any(|other| repeats(other, check)),
    });
    let all = runs.clone();
    runs.retain(|run| !all.iter().any(|other| replaces(other, run)));
}

fn is_in(check: &CheckRun, run: &WorkflowRun) -> bool {
    check.suite().is_some() && check.suite() == run.check_suite_id
}

/// A push and a pull request test different trees, so both count, unless one was cancelled in favour
/// of the other.
fn replaces(other: &WorkflowRun, run: &WorkflowRun) -> bool {
    let is_later = other.id > run.id && other.event == run.event;
    other.path == run.path
        && has_result(&other.conclusion)
        && (is_later || ended(&run.conclusion, "cancelled"))
}

/// A later run that skipped a job says nothing about it, so the earlier result stands. Which job it
/// skipped cannot be told by name: a skipped matrix is `test`, and not `test (3.12)`.
fn covers<'a>(later: impl Iterator<Item = &'a CheckRun>, check: &CheckRun) -> bool {
    let (skipped, ran): (Vec<_>, Vec<_>) = later.partition(|it| ended(&it.conclusion, "skipped"));
    skipped.is_empty() || ran.iter().any(|it| it.name == check.name)
}

/// For a check of no known workflow, only its App and its name can tell.
fn repeats(other: &CheckRun, check: &CheckRun) -> bool {
    (other.app_slug(), &other.name) == (check.app_slug(), &check.name)
        && other.suite() != check.suite()
        && has_result(&other.conclusion)
        && (other.id > check.id || ended(&check.conclusion, "cancelled"))
}

/// Whether it has a result, or will have one.
fn has_result(conclusion: &Option<String>) -> bool {
    !ended(conclusion, "skipped") && !ended(conclusion, "cancelled")
}

fn ended(conclusion: &Option<String>, how: &str) -> bool {
    conclusion.as_deref() == Some(how)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// Each run is `WORKFLOW EVENT CONCLUSION JOB=CONCLUSION...`, the oldest first. The workflow
    /// `-` is another App's suite. Gives the checks that count.
    fn current(suites: &[&str]) -> String {
        let (mut checks, mut runs) = (Vec::new(), Vec::new());
        for (id, suite) in suites.iter().enumerate() {
            let words: Vec<_> = suite.split(' ').collect();
            let run = json!({
                "id": id, "check_suite_id": id, "path": words[0], "event": words[1],
                "conclusion": words[2],
            });
            runs.extend((words[0] != "-").then(|| from_value(run).unwrap()));
            for (name, conclusion) in words[3..].iter().filter_map(|job| job.split_once('=')) {
                let check = json!({
                    "id": checks.len(), "name": name, "conclusion": conclusion,
                    "check_suite": {"id": id}, "output": {},
                });
                checks.push(from_value(check).unwrap());
            }
        }
        retain(&mut checks, &mut runs);
        let shown = |it: CheckRun| format!("{}={}", it.name, it.conclusion.unwrap());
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
