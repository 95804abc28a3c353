//! Moving refs, and what follows from it.

use airlock_domain::{CommitId, RepoId};
use serde_json::json;

use crate::github::records::IssueEventKind;
use crate::github::rules::RefChange;
use crate::github::{RefUpdate, Result, State, User};

impl State {
    pub(crate) fn set_ref(
        &mut self,
        repo: RepoId,
        actor: &User,
        name: &str,
        new: Option<CommitId>,
    ) -> Result<()> {
        let git = &self.repo(repo).git;
        let old = git.tip(name);
        if old == new {
            return Ok(());
        }
        git.set_ref(name, new.as_ref())?;
        self.ref_moved(repo, actor, RefChange { name: name.to_owned(), old, new })
    }

    /// Records a change that git has made, and updates or closes the branch's pull requests.
    pub(crate) fn ref_moved(
        &mut self,
        repo: RepoId,
        actor: &User,
        change: RefChange,
    ) -> Result<()> {
        let RefChange { name, old, new } = change;
        let git = &self.repo(repo).git;
        let forced = matches!((&old, &new), (Some(old), Some(new)) if !git.is_ancestor(old, new));
        let id = |commit: &Option<CommitId>| {
            commit.as_ref().map_or_else(|| "0".repeat(40), ToString::to_string)
        };
        let payload = json!({
            "ref": name, "before": id(&old), "after": id(&new), "base_ref": null,
            "created": old.is_none(), "deleted": new.is_none(), "forced": forced,
            "pusher": {"name": actor.login, "email": actor.email()},
        });
        self.announce(repo, "push", actor, payload);
        for index in 0..self.issues.len() {
            let issue = &self.issues[index];
            let follows = issue.pull.as_ref().is_some_and(|pull| {
                pull.head_repo == repo && name.strip_prefix("refs/heads/") == Some(&pull.head)
            });
            match &new {
                _ if !follows || issue.closed_at.is_some() => {}
                Some(head) => self.synchronize(index, actor, head)?,
                None => self.apply_event(index, actor, IssueEventKind::Closed),
            }
        }
        let (at, actor) = (self.now(), actor.clone());
        self.ref_updates.push(RefUpdate { repo, name, old, new, forced, at, actor });
        Ok(())
    }
}
