//! What an approval is bound to.

use airlock_diff_rules::Finding;
use airlock_domain::{BranchName, Digest, TreeId};
use airlock_grant::Grant;
use airlock_store::tables::proposals::LastHold;
use airlock_workflows::Job;
use chrono::{DateTime, Utc};
use serde_json::json;

use crate::publish::examine::Text;

/// Why a proposal waits for a person.
#[derive(Debug, Clone)]
pub(crate) enum Reason {
    Diff(Finding),
    Job(Box<Job>),
}

impl Reason {
    /// One line that changes whenever the reason does. A job that gains a secret is a new reason.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Diff(finding) => finding.to_string(),
            Self::Job(job) => format!("ci-exposure: {}", json!(job.acceptance())),
        }
    }
}

/// All that would be published.
#[derive(Clone, Copy)]
pub(crate) struct Content<'a> {
    pub(crate) grant: &'a Grant,
    pub(crate) tree: &'a TreeId,
    pub(crate) text: &'a Text,
}

impl Content<'_> {
    /// `hold` counts the proposal's holds, so that no code is ever valid a second time.
    pub(crate) fn digest(&self, hold: i32, reasons: &[String]) -> Digest {
        let Self { grant, tree, text } = self;
        let branch = BranchName::for_task(&grant.task);
        let fields = [
            "proposal",
            &format!("{} {} {hold}", grant.thread.repo, grant.run),
            branch.as_str(),
            grant.base_branch.as_str(),
            grant.base_commit.as_str(),
            tree.as_str(),
            text.title().as_str(),
            text.summary().as_str(),
            text.plain_summary().as_str(),
        ];
        let merged = grant.merged_commit.iter().map(|commit| format!("merges {commit}"));
        let replies =
            text.replies().iter().map(|(to, reply)| format!("reply {to} {}", reply.as_str()));
        let more: Vec<_> = merged.chain(replies).collect();
        Digest::of_fields(fields.into_iter().chain(more.iter().chain(reasons).map(String::as_str)))
    }

    /// Who approved this very content for each of these reasons, unless their approval has expired.
    pub(crate) fn approver<'h>(
        &self,
        hold: &'h LastHold,
        reasons: &[String],
        now: DateTime<Utc>,
    ) -> Option<&'h str> {
        let digest = self.digest(hold.number, &hold.reasons);
        let is_valid = hold.approved_until.is_some_and(|until| now < until)
            && hold.digest.as_deref() == Some(digest.as_str())
            && reasons.iter().all(|reason| hold.reasons.contains(reason));
        hold.approved_by.as_deref().filter(|_| is_valid)
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::samples;

    struct Case {
        grant: Grant,
        tree: TreeId,
        text: Text,
        reasons: Vec<String>,
        now: DateTime<Utc>,
    }

    fn job(secret: &str) -> String {
        Reason::Job(samples::exposed_job(secret).into()).key()
    }

    fn still_approved(change: impl FnOnce(&mut Case)) -> bool {
        let mut case = Case {
            grant: samples::grant(),
            tree: "b".repeat(40).parse().unwrap(),
            text: samples::text("Fix", "Why."),
            reasons: vec!["held-path: Makefile".into(), job("A")],
            now: DateTime::UNIX_EPOCH,
        };
        fn content(case: &Case) -> Content<'_> {
            Content { grant: &case.grant, tree: &case.tree, text: &case.text }
        }
        let hold = LastHold {
            number: 1,
            reasons: case.reasons.clone(),
            digest: Some(content(&case).digest(1, &case.reasons).to_string()),
            approved_by: Some("bob".into()),
            approved_until: Some(case.now + TimeDelta::hours(1)),
        };
        assert_ne!(hold.digest, Some(content(&case).digest(2, &case.reasons).to_string()));
        change(&mut case);
        content(&case).approver(&hold, &case.reasons, case.now) == Some("bob")
    }

    #[test]
    fn any_change_to_the_content_needs_a_new_approval() {
        assert!(still_approved(|_| {}));
        assert!(!still_approved(|case| case.tree = "c".repeat(40).parse().unwrap()));
        assert!(!still_approved(|case| case.text = samples::text("Fix", "Why!")));
        assert!(!still_approved(|case| case.text = samples::text("fix", "Why.")));
        assert!(!still_approved(|case| case.grant.base_branch = "next".parse().unwrap()));
        assert!(!still_approved(|case| case.grant.base_commit = "c".repeat(40).parse().unwrap()));
        assert!(!still_approved(
            |case| case.grant.thread.repo = airlock_domain::RepoId::github(999)
        ));
    }

    #[test]
    fn a_reason_may_go_but_none_may_come() {
        assert!(still_approved(|case| case.reasons.truncate(1)));
        assert!(!still_approved(|case| case.reasons[1] = job("B")));
    }

    #[test]
    fn an_approval_lapses() {
        assert!(still_approved(|case| case.now += TimeDelta::minutes(59)));
        assert!(!still_approved(|case| case.now += TimeDelta::hours(1)));
    }
}
