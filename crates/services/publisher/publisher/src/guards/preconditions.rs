//! Whether a repository can be published to at all. Checked before a run, and again before its push.

use airlock_domain::{BranchName, ErrorCode};
use airlock_github::protection::{self, Fact, Facts, Protected, Reason, Verdict};
use airlock_github::{Installation, Issue, PermissionProblem, Repository, State};
use airlock_grant::Grant;
use airlock_policy::AttestedFact;
use chrono::Utc;

use crate::context::{ConfiguredRepo, Context};
use crate::error::{Error, Result};

/// A usable installation, a writable repository and an open thread.
pub(crate) struct Preconditions {
    pub(crate) installation: Installation,
    pub(crate) repository: Repository,
    pub(crate) issue: Issue,
}

impl Preconditions {
    pub(crate) async fn read(cx: &Context, repo: &ConfiguredRepo, thread: u64) -> Result<Self> {
        let (installation, repository, issue) = tokio::join!(
            cx.app.installation(repo.id()),
            repo.github.repository(),
            repo.github.issue(thread),
        );
        // A faulty installation also fails the other reads, and has the clearest error.
        let installation = installation?;
        check_installation(&installation)?;
        let (repository, issue) = (repository?, issue?);
        check_repository(&repository)?;
        if issue.state == State::Closed {
            let message = "The issue or pull request is closed. Reopen it, then ask again.";
            return Err(Error::refused(ErrorCode::ThreadClosed, message));
        }
        Ok(Self { installation, repository, issue })
    }

    /// Work on a pull request keeps that one's branch. The policy must allow any other base.
    pub(crate) fn require_allowed_base(&self, repo: &ConfiguredRepo, grant: &Grant) -> Result<()> {
        let base = &grant.base_branch;
        if grant.follow_up
            || self.issue.is_pull_request
            || *base == self.repository.default_branch
            || repo.policy().base_branches.contains(&base.as_str().into())
        {
            return Ok(());
        }
        let message = "The base branch is not the default one, and `policy.base_branches` does \
                       not allow it. Ask again, with a base that is allowed.";
        Err(Error::refused(ErrorCode::BaseNotAllowed, message))
    }
}

pub(crate) fn check_installation(installation: &Installation) -> Result<()> {
    if installation.suspended_at.is_some() {
        return Err(airlock_github::Error::Suspended.into());
    }
    installation.check_permissions().map_err(|problems| {
        let too_much = problems.iter().any(|p| matches!(p, PermissionProblem::Excessive(_)));
        let code =
            if too_much { ErrorCode::ExcessivePermission } else { ErrorCode::MissingPermission };
        Error::refused(code, problems.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
    })
}

pub(crate) fn check_repository(repository: &Repository) -> Result<()> {
    if repository.archived {
        let message = "The repository is archived. Unarchive it, then ask again.";
        return Err(Error::refused(ErrorCode::RepositoryArchived, message));
    }
    if !repository.has_pull_requests {
        let message = "Pull requests are turned off. Turn them on in the repository's settings.";
        return Err(Error::refused(ErrorCode::PullRequestsDisabled, message));
    }
    Ok(())
}

/// Proof that nothing reaches the default branch without a person's approval, nor `target` if it is
/// one of the base branches that a request may name.
pub(crate) async fn protection(
    repo: &ConfiguredRepo,
    default_branch: &BranchName,
    target: &BranchName,
) -> Result<Protected> {
    if target != default_branch && repo.policy().base_branches.contains(&target.as_str().into()) {
        judge_protection(repo, BranchRole::Base, &repo.github.protection_facts(target).await?)?;
    }
    let facts = repo.github.protection_facts(default_branch).await?;
    judge_protection(repo, BranchRole::Default, &facts)
}

/// What a refusal calls the branch.
#[derive(Clone, Copy)]
pub(crate) enum BranchRole {
    Default,
    Base,
}

pub(crate) fn judge_protection(
    repo: &ConfiguredRepo,
    role: BranchRole,
    facts: &Facts,
) -> Result<Protected> {
    require_protected(role, protection::judge(facts, &attestations(repo), Utc::now().date_naive()))
}

pub(crate) fn attestations(repo: &ConfiguredRepo) -> Vec<protection::Attestation> {
    repo.policy().attestations.iter().map(attestation).collect()
}

fn attestation(configured: &airlock_policy::Attestation) -> protection::Attestation {
    let fact = match configured.fact {
        AttestedFact::Bypass => Fact::Bypass,
        AttestedFact::ClassicProtection => Fact::ClassicProtection,
    };
    protection::Attestation { fact, by: configured.by.clone(), expires: configured.expires }
}

fn require_protected(role: BranchRole, verdict: Verdict) -> Result<Protected> {
    let (code, finding, reasons) = match verdict {
        Verdict::Protected(protected) => return Ok(protected),
        Verdict::Unprotected(reasons) => {
            (ErrorCode::UnprotectedBranch, "is not protected", reasons)
        }
        Verdict::Unknown(reasons) => {
            (ErrorCode::ProtectionUnknown, "cannot be shown to be protected", reasons)
        }
    };
    let explain = |reason: &Reason| format!(" {reason} {}", reason.remedy());
    let reasons: String = reasons.iter().map(explain).collect();
    let branch = match role {
        BranchRole::Default => "default branch",
        BranchRole::Base => "base branch",
    };
    Err(Error::refused(code, format!("The {branch} {finding} by required review.{reasons}")))
}

/// GitHub also serves the commits of forks, and a fork's code never goes onto our branch.
/// Returns whether the run's commits are still the heads of their branches.
pub(crate) async fn require_own_base(repo: &ConfiguredRepo, grant: &Grant) -> Result<bool> {
    let mut are_heads = true;
    let own = BranchName::for_task(&grant.task);
    let branch = if grant.follow_up { &own } else { &grant.base_branch };
    let merged = grant.merged_commit.iter().map(|commit| (commit, &grant.base_branch));
    for (commit, branch) in [(&grant.base_commit, branch)].into_iter().chain(merged) {
        if repo.github.branch_head(branch).await?.as_ref() == Some(commit) {
            continue;
        }
        are_heads = false;
        if !repo.github.is_on_branch(commit, branch).await? {
            let message = format!(
                "The commit that this run started from, {}, is not on its branch. The branch may \
             have been rewritten or deleted.",
                commit.short()
            );
            return Err(Error::refused(ErrorCode::BaseNotOnBranch, message));
        }
    }
    Ok(are_heads)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(more: Value, suspended_at: Value) -> Option<ErrorCode> {
        let mut permissions =
            json!({"contents": "write", "issues": "write", "pull_requests": "write"});
        permissions.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let found = json!({"id": 1, "permissions": permissions, "suspended_at": suspended_at});
        let refusal = check_installation(&serde_json::from_value(found).unwrap()).err();
        refusal.map(|error| error.fault().code())
    }

    #[test]
    fn an_installation_has_just_the_permissions_that_it_needs() {
        assert_eq!(check(json!({"administration": "read"}), Value::Null), None);
        assert_eq!(
            check(json!({"workflows": "write"}), Value::Null).unwrap(),
            ErrorCode::ExcessivePermission
        );
        assert_eq!(
            check(json!({"contents": "read"}), Value::Null).unwrap(),
            ErrorCode::MissingPermission
        );
        assert_eq!(
            check(json!({}), json!("2025-01-01T00:00:00Z")).unwrap(),
            ErrorCode::InstallationSuspended
        );
    }

    #[test]
    fn unknown_protection_refuses_too_and_says_what_to_do() {
        let reason = Reason::BypassUnreadable(5);
        let fault = require_protected(BranchRole::Base, Verdict::Unknown(vec![reason.clone()])).unwrap_err().fault();
        assert_eq!(fault.code(), ErrorCode::ProtectionUnknown);
        assert!(fault.message().starts_with("The base branch cannot be shown"));
        assert!(fault.message().ends_with(reason.remedy()));
    }
}
