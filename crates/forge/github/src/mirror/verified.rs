//! Writing a task's branch through the Git Data API, where GitHub signs the commit.

use std::collections::HashSet;

use airlock_domain::{BranchName, CommitId, TaskId, TreeId};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::push::rule_refusal;
use crate::http::Request;
use crate::{Error, Mirror, NewCommit, Result, WriteAccess};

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

/// One changed path, in the form that the API takes. No `sha` means a deletion.
#[derive(Serialize)]
pub(super) struct Change {
    pub(super) path: String,
    mode: String,
    #[serde(rename = "type")]
    kind: &'static str,
    sha: Option<String>,
}

impl Mirror {
    /// As [`Mirror::push`], but GitHub makes and signs the commit, with the same tree, parents and
    /// message. Returns that commit's id, which differs from the local one. The branch only moves
    /// forward, so `expected` must be among the commit's ancestors.
    ///
    /// Safe to repeat: a branch that already has such a commit is left as it is.
    pub async fn push_verified(
        &self,
        access: &WriteAccess,
        task: &TaskId,
        commit: &NewCommit,
        expected: Option<&CommitId>,
    ) -> Result<CommitId> {
        commit.check_destination(access)?;
        let (repo, branch) = (&access.repo, BranchName::for_task(task));
        match repo.branch_head(&branch).await? {
            head if head.as_ref() == expected => {}
            Some(head) => {
                let found: RemoteCommit = repo.read(format!("git/commits/{head}")).await?;
                let ours = found.check(&commit.tree, commit.parents()).is_ok()
                    && found.message.trim_end() == commit.message.trim_end();
                return if ours { Ok(head) } else { Err(Error::BranchMoved(branch)) };
            }
            None => return Err(Error::BranchMoved(branch)),
        }

        let signed =
            create_commit(access, commit).await.map_err(|error| explain(&branch, error))?;
        match move_branch(access, &branch, expected, &signed).await {
            Ok(()) => Ok(signed),
            Err(error) => {
                if matches!(error, Error::Refused { .. }) {
                    repo.check_agent_prefix().await?;
                }
                Err(explain(&branch, error))
            }
        }
    }
}

impl RemoteCommit {
    fn check<'a>(&self, tree: &TreeId, parents: impl Iterator<Item = &'a CommitId>) -> Result<()> {
        if self.tree.sha != *tree {
            return Err(Error::TreeMismatch(format!("GitHub made {} of {tree}", self.tree.sha)));
        }
        if !self.parents.iter().map(|parent| &parent.sha).eq(parents) {
            return Err(Error::TreeMismatch("GitHub gave it other parents".to_owned()));
        }
        if !self.verification.verified {
            return Err(Error::NotVerified { reason: self.verification.reason.clone() });
        }
        Ok(())
    }
}

async fn create_commit(access: &WriteAccess, commit: &NewCommit) -> Result<CommitId> {
    let tree = create_tree(access, commit).await?;
    // GitHub signs only a commit that names no author and no committer.
    let parents: Vec<_> = commit.parents().collect();
    let request = Request::post(access.repo.path("git/commits"))
        .json(json!({"message": commit.message, "tree": tree, "parents": parents}));
    let created: RemoteCommit = access.send(&request).await?.json()?;
    created.check(&commit.tree, commit.parents())?;
    Ok(created.sha)
}

async fn create_tree(access: &WriteAccess, commit: &NewCommit) -> Result<TreeId> {
    let git = &commit.git;
    let base: TreeId =
        git.command(["rev-parse", &format!("{}^{{tree}}", commit.parent)]).parse().await?;
    let diff = git.command(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"]);
    let mut changes =
        parse_changes(&diff.args([base.as_str(), commit.tree.as_str()]).run().await?)?;
    if changes.is_empty() {
        return Ok(base);
    }
    // Deletions go first, to make room where a file becomes a folder or a folder a file.
    changes.sort_by_key(|change| change.sha.is_some());

    // Each upload counts against the limit on writes, so blobs that a parent has are not sent.
    let list = git.command(["rev-list", "--objects", "--no-object-names", commit.id.as_str()]);
    let list = list.args(commit.parents().map(|parent| format!("^{parent}")));
    let listed = String::from_utf8_lossy(&list.run().await?).into_owned();
    let mut unsent: HashSet<_> = listed.lines().collect();
    for change in &changes {
        let Some(blob) = &change.sha else { continue };
        if change.kind == "blob" && unsent.remove(blob.as_str()) {
            let content = git.command(["cat-file", "blob", blob]).run().await?;
            let request = Request::post(access.repo.path("git/blobs"))
                .json(json!({"content": BASE64_STANDARD.encode(content), "encoding": "base64"}));
            access.send(&request).await?;
        }
    }
    let request = Request::post(access.repo.path("git/trees"))
        .json(json!({"base_tree": base, "tree": changes}));
    Ok(access.send(&request).await?.json::<Object<TreeId>>()?.sha)
}

pub(super) fn parse_changes(diff: &[u8]) -> Result<Vec<Change>> {
    let diff = str::from_utf8(diff).map_err(|_| {
        Error::TreeMismatch("a changed path is not UTF-8, which the API cannot carry".to_owned())
    })?;
    let change = |record: &[&str]| {
        let [fields, path] = record else { return None };
        let fields: Vec<_> = fields.strip_prefix(':')?.split(' ').collect();
        let (mode, sha) = match fields[..] {
            [old_mode, _, _, _, "D"] => (old_mode, None),
            [_, mode, _, object, _] => (mode, Some(object.to_owned())),
            _ => return None,
        };
        let kind = if mode == "160000" { "commit" } else { "blob" };
        Some(Change { path: (*path).to_owned(), mode: mode.to_owned(), kind, sha })
    };
    let parts: Vec<_> = diff.split_terminator('\0').collect();
    let changes: Option<_> = parts.chunks(2).map(change).collect();
    changes.ok_or_else(|| Error::local("list the changes", "git's output was not understood"))
}

async fn move_branch(
    access: &WriteAccess,
    branch: &BranchName,
    expected: Option<&CommitId>,
    commit: &CommitId,
) -> Result<()> {
    let repo = &access.repo;
    let request = match expected {
        None => Request::post(repo.path("git/refs"))
            .json(json!({"ref": branch.full_ref(), "sha": commit})),
        Some(_) => Request::patch(repo.path(format!("git/{}", branch.full_ref())))
            .json(json!({"sha": commit, "force": false})),
    };
    repo.app.throttle(&access.token).await?;
    // The API cannot compare and swap. It refuses to drop commits, but would undo a rewind, so
    // look again after the last wait.
    if expected.is_some() && repo.branch_head(branch).await?.as_ref() != expected {
        return Err(Error::BranchMoved(branch.clone()));
    }
    access.send_unthrottled(&request).await.map(drop)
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
        Error::Refused { message, .. } => rule_refusal(message).unwrap_or(error),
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
        made.check(&tree, [&parent].into_iter()).map_err(|error| error.code())
    }

    #[test]
    fn only_a_signed_commit_of_the_checked_tree_on_the_pinned_base_will_do() {
        assert_eq!(check("a", "b", true), Ok(()));
        assert_eq!(check("a", "b", false), Err(ErrorCode::NotVerified));
        assert_eq!(check("0", "b", true), Err(ErrorCode::TreeMismatch));
        assert_eq!(check("a", "0", true), Err(ErrorCode::TreeMismatch));
    }
}
