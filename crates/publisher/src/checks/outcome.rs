//! How CI has come out on one commit.

use airlock_domain::CommitId;
use airlock_github::{CheckRun, ReportedStatus, WorkflowRun};

use crate::context::Listed;
use crate::error::Result;
use crate::second_person;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Passed,
    Failed(Vec<Failed>),
    /// It is running, was cancelled, has not reported, or cannot all be read.
    Open,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Failed {
    pub(super) name: String,
    pub(super) report: String,
    /// For GitHub Actions, which has a log.
    pub(super) job: Option<u64>,
}

impl Outcome {
    pub(super) async fn read(repo: &Listed, commit: &CommitId) -> Result<Self> {
        let github = &repo.github;
        let (checks, statuses, workflows) = tokio::try_join!(
            github.check_runs(commit),
            github.statuses(commit),
            github.workflow_runs(commit),
        )?;
        let is_whole = checks.is_some() && statuses.is_some() && workflows.is_some();
        let (checks, statuses) = (checks.unwrap_or_default(), statuses.unwrap_or_default());
        Ok(match Self::of(&checks, statuses, &workflows.unwrap_or_default()) {
            Self::Passed if !is_whole => Self::Open,
            outcome => outcome,
        })
    }

    /// A job that waits for another has no check yet, so its workflow has to be seen to end too.
    fn of(
        checks: &[CheckRun],
        mut statuses: Vec<ReportedStatus>,
        workflows: &[WorkflowRun],
    ) -> Self {
        statuses.retain(|status| status.context != second_person::CONTEXT);
        let conclusions = checks.iter().map(|check| check.conclusion.as_deref());
        let is_running = conclusions.clone().any(|conclusion| conclusion.is_none())
            || workflows.iter().any(|workflow| workflow.conclusion.is_none());
        if is_running {
            return Self::Open;
        }
        let is_failure = |state: &str| matches!(state, "failure" | "error" | "timed_out");
        let failed_checks =
            checks.iter().filter(|it| it.conclusion.as_deref().is_some_and(is_failure));
        let failed_checks = failed_checks.map(|check| Failed {
            name: check.name.clone(),
            report: check.report(),
            job: check.is_actions_job().then_some(check.id),
        });
        let failed_statuses = statuses.iter().filter(|it| is_failure(&it.state)).map(|it| Failed {
            name: it.context.clone(),
            report: it.description.clone().unwrap_or_default(),
            job: None,
        });
        let failed: Vec<_> = failed_checks.chain(failed_statuses).collect();
        let states: Vec<_> =
            conclusions.flatten().chain(statuses.iter().map(|it| &*it.state)).collect();
        let never_ran = |workflow: &WorkflowRun| {
            matches!(workflow.conclusion.as_deref(), Some("action_required" | "startup_failure"))
        };
        let is_green = states.contains(&"success")
            && states.iter().all(|state| matches!(*state, "success" | "neutral" | "skipped"))
            && !workflows.iter().any(never_ran);
        match (failed.is_empty(), is_green) {
            (false, _) => Self::Failed(failed),
            (true, true) => Self::Passed,
            (true, false) => Self::Open,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    fn outcome(
        checks: &[Option<&str>],
        statuses: &[(&str, &str)],
        workflows: &[Option<&str>],
    ) -> Outcome {
        let check =
            |it| from_value(json!({"id": 1, "name": "t", "conclusion": it, "output": {}})).unwrap();
        let status = |(context, state): &(_, _)| {
            from_value(json!({"context": context, "state": state})).unwrap()
        };
        let workflow =
            |it| from_value(json!({"id": 1, "path": "", "event": "", "conclusion": it})).unwrap();
        Outcome::of(
            &checks.iter().map(check).collect::<Vec<_>>(),
            statuses.iter().map(status).collect(),
            &workflows.iter().map(workflow).collect::<Vec<_>>(),
        )
    }

    #[test]
    fn ci_has_passed_only_when_something_passed_and_nothing_is_left() {
        let pass = Some("success");
        assert_eq!(outcome(&[pass, Some("skipped")], &[], &[pass]), Outcome::Passed);
        assert_eq!(outcome(&[pass], &[(second_person::CONTEXT, "pending")], &[]), Outcome::Passed);
        assert_eq!(outcome(&[], &[("ci", "success")], &[]), Outcome::Passed);
        for open in [
            outcome(&[], &[], &[]),
            outcome(&[Some("skipped")], &[], &[]),
            outcome(&[pass, Some("cancelled")], &[], &[]),
            outcome(&[pass], &[("ci", "pending")], &[]),
            outcome(&[pass], &[], &[None]),
            outcome(&[pass], &[], &[Some("action_required")]),
            outcome(&[Some("failure"), None], &[], &[]),
        ] {
            assert_eq!(open, Outcome::Open);
        }
        let failed =
            outcome(&[Some("timed_out"), pass], &[("ci", "error"), ("cla", "pending")], &[]);
        assert!(matches!(failed, Outcome::Failed(all) if all.len() == 2));
    }
}
