//! Issues, their events, comments and reactions.

use airlock_domain::RepoId;
use serde_json::{Value, json};

use super::{id_for, merged, segment, urls};
use crate::github::records::{IssueEvent, IssueEventKind};
use crate::github::{Comment, Issue, Reaction, State};

const ISSUE_URLS: &[(&str, &str)] =
    &[("comments", "/comments"), ("events", "/events"), ("labels", "/labels{/name}")];

impl State {
    pub(crate) fn issue_page(&self, repo: RepoId, number: u64) -> String {
        let is_pull = self.issue_index(repo, number).is_some_and(|i| self.issues[i].pull.is_some());
        format!("{}/{}/{number}", self.repo_page(repo), if is_pull { "pull" } else { "issues" })
    }

    /// The fields that an issue and a pull request share.
    pub(super) fn thread_json(&self, issue: &Issue) -> Value {
        let assignees: Vec<_> = issue.assignees.iter().map(|user| self.user_json(user)).collect();
        json!({
            "number": issue.number, "state": issue.state(), "title": issue.title,
            "body": Some(&issue.body).filter(|body| !body.is_empty()),
            "user": self.user_json(&issue.author), "labels": self.labels_json(issue),
            "author_association": self.repo(issue.repo).association(&issue.author),
            "assignee": assignees.first(), "assignees": assignees, "milestone": null,
            "locked": false, "html_url": self.issue_page(issue.repo, issue.number),
            "created_at": issue.created_at, "updated_at": issue.updated_at,
            "closed_at": issue.closed_at,
        })
    }

    pub(crate) fn comments_on(&self, issue: &Issue) -> impl Iterator<Item = &Comment> {
        self.comments.iter().filter(|it| it.repo == issue.repo && it.number == issue.number)
    }

    pub(crate) fn issue_json(&self, issue: &Issue) -> Value {
        let (repo_url, number) = (self.repo_url(issue.repo), issue.number);
        let url = format!("{repo_url}/issues/{number}");
        let mut fields = json!({
            "id": issue.id, "node_id": issue.node_id(), "url": url,
            "repository_url": repo_url, "comments": self.comments_on(issue).count(),
        });
        if let Some(pull) = &issue.pull {
            let page = self.issue_page(issue.repo, number);
            fields["draft"] = json!(pull.draft);
            fields["pull_request"] = json!({
                "url": format!("{repo_url}/pulls/{number}"), "html_url": page,
                "diff_url": format!("{page}.diff"), "patch_url": format!("{page}.patch"),
                "merged_at": pull.merge.as_ref().and(issue.closed_at),
            });
        }
        merged(merged(fields, self.thread_json(issue)), urls(&url, ISSUE_URLS))
    }

    pub(crate) fn labels_json(&self, issue: &Issue) -> Value {
        issue.labels.iter().map(|name| self.label_json(issue.repo, name)).collect()
    }

    fn label_json(&self, repo: RepoId, name: &str) -> Value {
        json!({
            "id": id_for(name), "node_id": format!("LA_{}", id_for(name)), "name": name,
            "url": format!("{}/labels/{}", self.repo_url(repo), segment(name)),
            "color": "ededed", "default": false, "description": "",
            "archived_at": null, "archived_by": null,
        })
    }

    /// The name of what happened, and the fields that go with it.
    pub(crate) fn event_kind_json(
        &self,
        repo: RepoId,
        kind: &IssueEventKind,
    ) -> (&'static str, Value) {
        let label = |name| json!({"label": self.label_json(repo, name)});
        match kind {
            IssueEventKind::Labeled(name) => ("labeled", label(name)),
            IssueEventKind::Unlabeled(name) => ("unlabeled", label(name)),
            IssueEventKind::Assigned(user) => {
                ("assigned", json!({"assignee": self.user_json(user)}))
            }
            IssueEventKind::Closed => ("closed", json!({})),
            IssueEventKind::Reopened => ("reopened", json!({})),
        }
    }

    pub(crate) fn event_json(&self, repo: RepoId, event: &IssueEvent) -> Value {
        let IssueEvent { id, actor, at, kind } = event;
        let (name, mut details) = self.event_kind_json(repo, kind);
        match kind {
            IssueEventKind::Labeled(label) | IssueEventKind::Unlabeled(label) => {
                details["label"] = json!({"name": label, "color": "ededed"});
            }
            IssueEventKind::Assigned(_) => details["assigner"] = self.user_json(actor),
            IssueEventKind::Closed | IssueEventKind::Reopened => {}
        }
        let fields = json!({
            "id": id, "node_id": format!("E_{id}"), "event": name, "actor": self.user_json(actor),
            "url": format!("{}/issues/events/{id}", self.repo_url(repo)), "created_at": at,
            "commit_id": null, "commit_url": null, "performed_via_github_app": null,
        });
        merged(fields, details)
    }

    pub(crate) fn comment_json(&self, comment: &Comment) -> Value {
        let Comment { id, repo, number, ref author, .. } = *comment;
        let repo_url = self.repo_url(repo);
        let app = (*author == self.app.bot).then(|| self.app_json(self.app.id, &self.app.slug));
        json!({
            "id": id, "node_id": format!("IC_{id}"), "body": comment.body,
            "url": format!("{repo_url}/issues/comments/{id}"),
            "issue_url": format!("{repo_url}/issues/{number}"),
            "html_url": format!("{}#issuecomment-{id}", self.issue_page(repo, number)),
            "user": self.user_json(author), "performed_via_github_app": app,
            "author_association": self.repo(repo).association(author),
            "created_at": comment.created_at, "updated_at": comment.updated_at,
        })
    }

    pub(crate) fn reaction_json(&self, reaction: &Reaction) -> Value {
        json!({
            "id": reaction.id, "node_id": format!("REA_{}", reaction.id),
            "user": self.user_json(&reaction.author), "content": reaction.content,
            "created_at": reaction.created_at,
        })
    }
}
