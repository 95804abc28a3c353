//! Refs and commits.

use airlock_domain::{CommitId, RepoId};
use serde_json::{Value, json};

use super::merged;
use crate::github::git::{Commit, Identity};
use crate::github::{Result, State};

impl State {
    pub(crate) fn ref_json(&self, repo: RepoId, name: &str, commit: &CommitId) -> Value {
        let git = format!("{}/git", self.repo_url(repo));
        json!({
            "ref": name, "node_id": format!("REF_{name}"), "url": format!("{git}/{name}"),
            "object": {"type": "commit", "sha": commit, "url": format!("{git}/commits/{commit}")},
        })
    }

    /// A commit as the Git Data API has it.
    pub(crate) fn git_commit_json(&self, repo: RepoId, commit: &Commit) -> Value {
        let (git, page) = (format!("{}/git", self.repo_url(repo)), self.repo_page(repo));
        let link = |id: &str| {
            let (url, page) = (format!("{git}/commits/{id}"), format!("{page}/commit/{id}"));
            json!({"sha": id, "url": url, "html_url": page})
        };
        let person =
            |who: &Identity| json!({"name": who.name, "email": who.email, "date": who.date});
        let verified = self.repo(repo).signed.contains(&commit.id);
        let fields = json!({
            "node_id": format!("C_{}", commit.id), "message": commit.message,
            "author": person(&commit.author), "committer": person(&commit.committer),
            "tree": {"sha": commit.tree, "url": format!("{git}/trees/{}", commit.tree)},
            "parents": commit.parents.iter().map(|id| link(id)).collect::<Value>(),
            "verification": {
                "verified": verified, "reason": if verified { "valid" } else { "unsigned" },
                "verified_at": verified.then_some(&commit.committer.date),
                "signature": null, "payload": null,
            },
        });
        merged(link(commit.id.as_str()), fields)
    }

    /// A commit as branches and comparisons have it, with the accounts that its addresses name.
    pub(crate) fn commit_json(&self, repo: RepoId, id: &CommitId) -> Result<Value> {
        let commit = self.repo(repo).git.read_commit(id)?;
        let account = |who: &Identity| {
            self.users.iter().find(|user| user.email() == who.email).map(|it| self.user_json(it))
        };
        let url = format!("{}/commits/{id}", self.repo_url(repo));
        let inner = self.git_commit_json(repo, &commit);
        Ok(json!({
            "sha": id, "node_id": inner["node_id"], "url": url, "html_url": inner["html_url"],
            "comments_url": format!("{url}/comments"), "parents": inner["parents"],
            "author": account(&commit.author), "committer": account(&commit.committer),
            "commit": {
                "url": inner["url"], "author": inner["author"], "committer": inner["committer"],
                "message": inner["message"], "tree": inner["tree"], "comment_count": 0,
                "verification": inner["verification"],
            },
        }))
    }
}
