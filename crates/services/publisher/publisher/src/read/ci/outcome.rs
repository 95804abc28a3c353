//! How CI has come out on one commit.

use std::collections::BTreeSet;

use airlock_domain::CommitId;
use airlock_forge::Conclusion::{
    ActionRequired, Cancelled, Failure, Neutral, Skipped, StartupFailure, Success,
};
use airlock_forge::{CheckRun, ReportedStatus, WorkflowRun};

use super::current;
use crate::context::ConfiguredRepo;
use crate::error::Result;
use crate::talk::second_person;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Passed(Results),
    Failed(Vec<Failed>),
    /// It is running, was cancelled, has not reported, or cannot all be read.
    Undecided,
}

/// The names of the checks and statuses, none of which failed.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Results {
    ran: BTreeSet<String>,
    skipped: BTreeSet<String>,
    /// The paths of the workflows in which no job ran.
    skipped_workflows: Vec<String>,
}

impl Results {
    /// The `required` checks that did not run, each with whether it was skipped or has yet to
    /// report. GitHub counts a skipped one as passed, though it tested nothing.
    pub(crate) fn missing(&self, required: BTreeSet<String>) -> Vec<(String, bool)> {
        let is_missing = |name: &String| name != second_person::CONTEXT && !self.ran.contains(name);
        let with_cause = |name: String| {
            let was_skipped = self.skipped.contains(&name);
            (name, was_skipped)
        };
        required.into_iter().filter(is_missing).map(with_cause).collect()
    }

    /// The run of another repository's workflow may have more around its path.
    pub(crate) fn skipped_workflow(&self, path: &str) -> bool {
        self.skipped_workflows.iter().any(|skipped| skipped.contains(path))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Failed {
    pub(crate) name: String,
    pub(crate) report: String,
    /// Set if it has a log.
    pub(crate) job: Option<u64>,
}

impl Outcome {
    pub(crate) async fn read(repo: &ConfiguredRepo, commit: &CommitId) -> Result<Self> {
        let forge = &repo.forge;
        let (checks, statuses, workflows) = tokio::try_join!(
            forge.check_runs(commit),
            forge.statuses(commit),
            forge.workflow_runs(commit),
        )?;
        let is_whole = checks.is_some() && statuses.is_some() && workflows.is_some();
        let (mut checks, mut runs) = (checks.unwrap_or_default(), workflows.unwrap_or_default());
        current::retain(&mut checks, &mut runs);
        Ok(match Self::of(&checks, statuses.unwrap_or_default(), &runs) {
            Self::Passed(_) if !is_whole => Self::Undecided,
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
        let is_running = checks.iter().any(|check| check.conclusion.is_none())
            || workflows.iter().any(|workflow| workflow.conclusion.is_none());
        if is_running {
            return Self::Undecided;
        }
        let failed_checks = checks.iter().filter(|check| check.conclusion == Some(Failure));
        let failed_checks = failed_checks.map(|check| Failed {
            name: check.name.clone(),
            report: check.report.clone(),
            job: check.job,
        });
        let failed_statuses = statuses.iter().filter(|status| status.conclusion == Some(Failure));
        let failed_statuses = failed_statuses.map(|status| Failed {
            name: status.context.clone(),
            report: status.description.clone(),
            job: None,
        });
        let failed: Vec<_> = failed_checks.chain(failed_statuses).collect();
        let conclusions: Vec<_> = checks
            .iter()
            .map(|it| it.conclusion)
            .chain(statuses.iter().map(|it| it.conclusion))
            .collect();
        let never_ran = |workflow: &WorkflowRun| {
            matches!(workflow.conclusion, Some(ActionRequired | StartupFailure | Cancelled))
        };
        let is_green = conclusions.contains(&Some(Success))
            && conclusions.iter().all(|it| matches!(it, Some(Success | Neutral | Skipped)))
            && !workflows.iter().any(never_ran);
        match (failed.is_empty(), is_green) {
            (false, _) => Self::Failed(failed),
            (true, true) => {
                let named = |skipped: bool| {
                    let is_so = move |it: &&CheckRun| (it.conclusion == Some(Skipped)) == skipped;
                    checks.iter().filter(is_so).map(|check| check.name.clone())
                };
                let ran = named(false).chain(statuses.into_iter().map(|it| it.context)).collect();
                let is_skipped = |it: &WorkflowRun| it.conclusion == Some(Skipped);
                let never_started = |run: &&WorkflowRun| {
                    workflows.iter().all(|it| it.path != run.path || is_skipped(it))
                };
                let skipped_workflows =
                    workflows.iter().filter(never_started).map(|run| run.path.clone()).collect();
                Self::Passed(Results { ran, skipped: named(true).collect(), skipped_workflows })
            }
            (true, false) => Self::Undecided,
        }
    }
}

#[cfg(test)]
mod tests {
    use airlock_forge::Conclusion;

    use super::*;

    fn outcome(
        checks: &[Option<Conclusion>],
        statuses: &[(&str, Option<Conclusion>)],
        workflows: &[Option<Conclusion>],
    ) -> Outcome {
        let check = |&conclusion| CheckRun { name: "t".into(), conclusion, ..Default::default() };
        let status = |&(context, conclusion): &(&str, _)| ReportedStatus {
            context: context.into(),
            conclusion,
            description: String::new(),
        };
        let workflow =
            |&conclusion| WorkflowRun { path: "scan.yml".into(), conclusion, ..Default::default() };
        Outcome::of(
            &checks.iter().map(check).collect::<Vec<_>>(),
            statuses.iter().map(status).collect(),
            &workflows.iter().map(workflow).collect::<Vec<_>>(),
        )
    }

    #[test]
    fn ci_has_passed_only_when_something_passed_and_nothing_is_left() {
        let pass = Some(Success);
        for passed in [
            outcome(&[pass, Some(Skipped)], &[], &[pass]),
            outcome(&[pass], &[(second_person::CONTEXT, None)], &[]),
            outcome(&[], &[("ci", Some(Success))], &[]),
        ] {
            assert!(matches!(passed, Outcome::Passed(_)), "{passed:?}");
        }
        for open in [
            outcome(&[], &[], &[]),
            outcome(&[Some(Skipped)], &[], &[]),
            outcome(&[pass, Some(Cancelled)], &[], &[]),
            outcome(&[pass], &[("ci", None)], &[]),
            outcome(&[pass], &[], &[None]),
            outcome(&[pass], &[], &[Some(Cancelled)]),
            outcome(&[pass], &[], &[Some(ActionRequired)]),
            outcome(&[Some(Failure), None], &[], &[]),
        ] {
            assert_eq!(open, Outcome::Undecided);
        }
        let failed = outcome(&[Some(Failure), pass], &[("ci", Some(Failure)), ("cla", None)], &[]);
        assert!(matches!(failed, Outcome::Failed(all) if all.len() == 2));
    }

    #[test]
    fn a_required_check_has_to_have_run() {
        let missing = |checks: &[Option<Conclusion>]| {
            let Outcome::Passed(results) = outcome(checks, &[("ci", Some(Success))], &[]) else {
                panic!("{checks:?}")
            };
            results.missing(["t", "ci", second_person::CONTEXT].map(str::to_owned).into())
        };
        assert_eq!(missing(&[Some(Skipped)]), [("t".to_owned(), true)]);
        assert_eq!(missing(&[]), [("t".to_owned(), false)]);
        assert_eq!(missing(&[Some(Skipped), Some(Success)]), []);
    }

    #[test]
    fn a_workflow_was_skipped_only_if_each_of_its_runs_was() {
        let skipped = |runs: &[Option<Conclusion>]| match outcome(&[Some(Success)], &[], runs) {
            Outcome::Passed(results) => results.skipped_workflow("scan.yml"),
            other => panic!("{other:?}"),
        };
        assert!(skipped(&[Some(Skipped)]));
        assert!(!skipped(&[Some(Skipped), Some(Success)]));
    }
}
