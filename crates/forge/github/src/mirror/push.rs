//! Writing a task's branch with git, whose server swaps the ref only from the value we name.

use airlock_domain::{BranchName, CommitId, TaskId};

use super::git::GitDir;
use super::remote::{Remote, detail, http_refusal};
use crate::{Error, Mirror, NewCommit, Result, Violation, WriteAccess};

const CALL: &str = "git push";

impl Mirror {
    /// Points the task's branch at `commit` if it is still at `expected` (`None`: if it does not
    /// exist). Succeeds too if it is at `commit` already, so a push is safe to repeat.
    pub async fn push(
        &self,
        access: &WriteAccess,
        task: &TaskId,
        commit: &NewCommit,
        expected: Option<&CommitId>,
    ) -> Result<()> {
        commit.check_destination(access)?;
        swap(access, &commit.git, task, expected, Some(commit)).await
    }

    /// Deletes the task's branch if it is still at `expected`. Succeeds too if it is gone already.
    pub async fn delete_branch(
        &self,
        access: &WriteAccess,
        task: &TaskId,
        expected: &CommitId,
    ) -> Result<()> {
        let (_folder, git) = self.scratch(&access.repo)?;
        swap(access, &git, task, Some(expected), None).await
    }
}

async fn swap(
    access: &WriteAccess,
    git: &GitDir,
    task: &TaskId,
    old: Option<&CommitId>,
    new: Option<&NewCommit>,
) -> Result<()> {
    let (negotiate, new) = (new.is_some_and(|it| !it.extends_a_head), new.map(NewCommit::id));
    let branch = BranchName::for_task(task);
    let lease = format!("--force-with-lease={}:{}", branch.full_ref(), or_nothing(old));
    let refspec = format!("{}:{}", or_nothing(new), branch.full_ref());
    let remote = Remote::of(&access.repo).await?;
    let attempt = || async {
        let push = git
            .command(["push", "--porcelain", &lease, remote.url.as_str(), &refspec])
            // Once the base is no branch's head, git would otherwise send its whole tree again.
            .config("push.negotiate", negotiate.to_string());
        remote.talk(push, &access.token).await?.map(drop).map_err(|said| explain(&branch, &said))
    };
    match access.repo.app.once_known(&access.token, attempt).await {
        // When a connection breaks, git may send the push again and lose the race against itself.
        Err(doubt @ (Error::BranchMoved(_) | Error::Ambiguous { .. })) => {
            match access.repo.branch_head(&branch).await {
                Ok(head) if head.as_ref() == new => Ok(()),
                Ok(_) => Err(doubt),
                Err(error) => {
                    Err(Error::Ambiguous { call: CALL.into(), cause: error.code().to_string() })
                }
            }
        }
        outcome => outcome,
    }
}

fn or_nothing(commit: Option<&CommitId>) -> &str {
    commit.map_or("", CommitId::as_str)
}

fn explain(branch: &BranchName, said: &str) -> Error {
    let says = |phrase: &str| said.contains(phrase);
    let call = CALL.to_owned();
    if let Some(refusal) = rule_refusal(said) {
        refusal
    } else if says(&format!("'refs/heads/{}' exists", BranchName::AGENT_PREFIX))
        || says("directory file conflict")
        || says("refname conflict")
    {
        Error::PrefixTaken
    } else if says("(stale info)")
        || says("but expected")
        || says("reference already exists")
        || says("unable to resolve reference")
        || says("incorrect old value")
    {
        Error::BranchMoved(branch.clone())
    } else if says("[remote rejected]") {
        if says("Internal Server Error") || says("(failure)") || says("failed to update ref") {
            Error::Unavailable { call, cause: detail(said) }
        } else {
            Error::Refused { call, status: None, message: detail(said) }
        }
    } else {
        http_refusal(CALL, said).unwrap_or_else(|| Error::Ambiguous { call, cause: detail(said) })
    }
}

/// The refusals that git and the API word alike.
pub(super) fn rule_refusal(said: &str) -> Option<Error> {
    let lower = said.to_lowercase();
    let says = |phrase: &str| lower.contains(phrase);
    // GitHub ran out of time while it looked for changed workflows.
    if says("unable to determine if workflow can be") {
        return Some(Error::Unavailable { call: CALL.to_owned(), cause: detail(said) });
    }
    if says("refusing to allow a github app") {
        return Some(Error::WorkflowRefusal);
    }
    if !(says("gh013:") || says("gh006:") || says("rule violations") || says("protected branch")) {
        return None;
    }
    let violation = if says("cannot contain secrets") || says("secret detected") {
        Violation::Secrets
    } else if says("verified signatures") || says("must be signed") {
        Violation::Signatures
    } else {
        Violation::Other
    };
    Some(Error::RuleViolation { violation, detail: detail(said) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use airlock_domain::ErrorCode;

    fn check(said: &str) -> Error {
        explain(&"agent/1-a".parse().unwrap(), said)
    }

    #[test]
    fn rule_violations_are_told_apart() {
        for (said, expected) in [
            (
                "GH013: Repository rule violations\n- Push cannot contain secrets",
                Violation::Secrets,
            ),
            ("GH006: failed\nCommits must have verified signatures.", Violation::Signatures),
            ("GH013: Repository rule violations\n- Cannot create ref", Violation::Other),
        ] {
            let error = check(said);
            let found =
                matches!(error, Error::RuleViolation { violation, .. } if violation == expected);
            assert!(found, "{error:?}");
        }
    }

    #[test]
    fn a_rate_limit_passes_and_a_lack_of_permission_does_not() {
        let status = "The requested URL returned error: 403";
        assert!(check(&format!("error: RPC failed; HTTP 403 curl 22 {status}")).is_passing());
        assert!(!check(&format!("fatal: unable to access 'a.git/': {status}")).is_passing());
    }

    #[test]
    fn a_workflow_check_that_timed_out_passes() {
        let timed_out = "! [remote rejected] (Unable to determine if workflow can be created or \
                         updated due to timeout; `workflows` scope may be required.)";
        assert!(check(timed_out).is_passing());
        let refused = "! [remote rejected] (refusing to allow a GitHub App to create or update)";
        assert_eq!(check(refused), Error::WorkflowRefusal);
    }

    #[test]
    fn a_lost_race_is_not_a_passing_fault() {
        let lost =
            "! [remote rejected] (cannot lock ref 'refs/heads/agent/1-a': is at 1 but expected 2)";
        assert_eq!(check(lost).code(), ErrorCode::BranchMoved);
        assert_eq!(
            check("! [remote rejected] (Internal Server Error)").code(),
            ErrorCode::GithubUnavailable
        );
        assert_eq!(check("! [remote rejected] (novel reason)").code(), ErrorCode::GithubRefused);
        assert_eq!(
            check("fatal: the remote end hung up unexpectedly").code(),
            ErrorCode::GithubAmbiguous
        );
    }
}
