//! Writing a task's branch through the Git Data API, where GitHub signs the commit.

use airlock_domain::{BranchName, CommitId, TaskId, TreeId};
use airlock_forge::{Branches as _, Error, LocalCommit, PathChange, Result, TreeDiff};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::auth::LentToken;
use crate::http::Request;
use crate::{NAME, push_refusal};

#[derive(Deserialize)]
struct Object<Id> {
    sha: Id,
}

#[derive(Deserialize)]
struct RemoteCommit {
    sha: CommitId,
    tree: Object<TreeId>,
    parents: Vec<Object<CommitId>>,
    message: String,
    verification: Verification,
}

#[derive(Deserialize)]
struct Verification {
    verified: bool,
    reason: String,
}

pub(crate) async fn push(
    token: &LentToken,
    task: &TaskId,
    commit: &dyn LocalCommit,
    expected: Option<&CommitId>,
) -> Result<CommitId> {
    let (repo, branch) = (&token.repo, BranchName::for_task(task));
    match repo.branch_head(&branch).await? {
        head if head.as_ref() == expected => {}
        Some(head) => {
            let found: RemoteCommit = repo.read(format!("git/commits/{head}")).await?;
            let ours = found.check(commit.tree(), commit.parents()).is_ok()
                && found.message.trim_end() == commit.message().trim_end();
            return if ours { Ok(head) } else { Err(Error::BranchMoved(branch)) };
        }
        None => return Err(Error::BranchMoved(branch)),
    }

    let signed = create_commit(token, commit).await.map_err(|error| explain(&branch, error))?;
    match move_branch(token, &branch, expected, &signed).await {
        Ok(()) => Ok(signed),
        Err(error) => {
            if matches!(error, Error::Refused { .. }) {
                repo.check_agent_prefix().await?;
            }
            Err(explain(&branch, error))
        }
    }
}

impl RemoteCommit {
    fn check(&self, tree: &TreeId, parents: &[CommitId]) -> Result<()> {
        if self.tree.sha != *tree {
            return Err(Error::TreeMismatch(format!("GitHub made {} of {tree}", self.tree.sha)));
        }
        if !self.parents.iter().map(|parent| &parent.sha).eq(parents) {
            return Err(Error::TreeMismatch("GitHub gave it other parents".to_owned()));
        }
        if !self.verification.verified {
            return Err(Error::NotVerified {
                forge: NAME,
                reason: self.verification.reason.clone(),
            });
        }
        Ok(())
    }
}

async fn create_commit(token: &LentToken, commit: &dyn LocalCommit) -> Result<CommitId> {
    let tree = create_tree(token, commit).await?;
    // GitHub signs only a commit that names no author and no committer.
    let request = Request::post(token.repo.path("git/commits"))
        .json(json!({"message": commit.message(), "tree": tree, "parents": commit.parents()}));
    let created: RemoteCommit = token.send(&request).await?.json()?;
    created.check(commit.tree(), commit.parents())?;
    Ok(created.sha)
}

async fn create_tree(token: &LentToken, commit: &dyn LocalCommit) -> Result<TreeId> {
    let TreeDiff { base, mut changes, new_blobs } = commit.diff().await?;
    if changes.is_empty() {
        return Ok(base);
    }
    // Each upload counts against the limit on writes, so blobs that a parent has are not sent.
    for blob in &new_blobs {
        let content = BASE64_STANDARD.encode(commit.blob(blob).await?);
        let request = Request::post(token.repo.path("git/blobs"))
            .json(json!({"content": content, "encoding": "base64"}));
        token.send(&request).await?;
    }
    // Deletions go first, to make room where a file becomes a folder or a folder a file.
    changes.sort_by_key(|change| change.object.is_some());
    let entries: Vec<_> = changes.iter().map(tree_entry).collect();
    let request = Request::post(token.repo.path("git/trees"))
        .json(json!({"base_tree": base, "tree": entries}));
    Ok(token.send(&request).await?.json::<Object<TreeId>>()?.sha)
}

/// A null `sha` deletes the path.
fn tree_entry(change: &PathChange) -> Value {
    let kind = if change.is_submodule() { "commit" } else { "blob" };
    json!({"path": change.path, "mode": change.mode, "type": kind, "sha": change.object})
}

async fn move_branch(
    token: &LentToken,
    branch: &BranchName,
    expected: Option<&CommitId>,
    commit: &CommitId,
) -> Result<()> {
    let repo = &token.repo;
    let request = match expected {
        None => Request::post(repo.path("git/refs"))
            .json(json!({"ref": branch.full_ref(), "sha": commit})),
        Some(_) => Request::patch(repo.path(format!("git/{}", branch.full_ref())))
            .json(json!({"sha": commit, "force": false})),
    };
    token.throttle().await?;
    // The API cannot compare and swap. It refuses to drop commits, but would undo a rewind, so
    // read the head again after waiting for the throttle.
    if expected.is_some() && repo.branch_head(branch).await?.as_ref() != expected {
        return Err(Error::BranchMoved(branch.clone()));
    }
    token.send_unthrottled(&request).await.map(drop)
}

fn explain(branch: &BranchName, error: Error) -> Error {
    const MOVED: [&str; 3] =
        ["Reference already exists", "Reference does not exist", "not a fast forward"];
    match &error {
        // The token can write contents, which leaves only the Workflows permission to lack.
        Error::MissingPermission { .. } => Error::WorkflowRefusal,
        Error::Refused { message, .. } if MOVED.iter().any(|phrase| message.contains(phrase)) => {
            Error::BranchMoved(branch.clone())
        }
        Error::Refused { message, .. } => push_refusal::explain(message).unwrap_or(error),
        _ => error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use airlock_domain::ErrorCode;

    fn check(tree: &str, parent: &str, verified: bool) -> Result<(), ErrorCode> {
        let made: RemoteCommit = serde_json::from_value(json!({
            "sha": "c".repeat(40),
            "tree": {"sha": tree.repeat(40)},
            "parents": [{"sha": parent.repeat(40)}],
            "message": "Fix",
            "verification": {"verified": verified, "reason": "unsigned"},
        }))
        .unwrap();
        let (tree, parent) = ("a".repeat(40).parse().unwrap(), "b".repeat(40).parse().unwrap());
        made.check(&tree, &[parent]).map_err(|error| error.code())
    }

    #[test]
    fn only_a_signed_commit_of_the_checked_tree_on_the_pinned_base_will_do() {
        assert_eq!(check("a", "b", true), Ok(()));
        assert_eq!(check("a", "b", false), Err(ErrorCode::NotVerified));
        assert_eq!(check("0", "b", true), Err(ErrorCode::TreeMismatch));
        assert_eq!(check("a", "0", true), Err(ErrorCode::TreeMismatch));
    }
}
