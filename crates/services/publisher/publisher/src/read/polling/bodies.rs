//! What the REST API shows, in the form of a webhook body, so that gate reads it the same way.

use airlock_domain::RepoId;
use airlock_github::{
    Account, Comment, Issue, IssueEvent, Pull, Review, ReviewComment, ReviewState,
};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

/// One event. Its `id` is the same each time that it is found, edited or not.
#[derive(Debug)]
pub(super) struct Happening {
    pub(super) id: String,
    pub(super) event: &'static str,
    pub(super) at: DateTime<Utc>,
    body: Value,
}

impl Happening {
    /// Its text may not be what the sender saw or wrote, so gate starts nothing and tells them why.
    pub(super) fn edited_if(mut self, edited: bool) -> Self {
        if edited {
            self.body["edited_since"] = true.into();
        }
        self
    }

    pub(super) fn body(&self) -> Vec<u8> {
        self.body.to_string().into_bytes()
    }
}

/// The thread that things happen on.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub(super) repo: RepoId,
    pub(super) issue: &'a Issue,
    pub(super) pull: Option<&'a Pull>,
}

impl Scene<'_> {
    pub(super) fn opened(&self) -> Happening {
        let Issue { number, author, created_at, .. } = self.issue;
        let fields = json!({"action": "opened"});
        self.happening(format!("opened-{number}"), "issues", author.as_ref(), *created_at, fields)
    }

    pub(super) fn closed(&self, by: Option<&Account>, at: DateTime<Utc>) -> Happening {
        let event = if self.issue.is_pull_request { "pull_request" } else { "issues" };
        let id = format!("closed-{}-{}", self.issue.number, at.timestamp());
        self.happening(id, event, by, at, json!({"action": "closed"}))
    }

    /// A label or an assignment, which `fields` describe.
    pub(super) fn filed(&self, event: &IssueEvent, fields: Value) -> Happening {
        let id = format!("event-{}", event.id);
        self.happening(id, "issues", event.actor.as_ref(), event.created_at, fields)
    }

    pub(super) fn commented(&self, comment: &Comment) -> Happening {
        let Comment { id, author, body, created_at, .. } = comment;
        let fields = json!({
            "action": "created",
            "comment": {"id": id, "user": account(author.as_ref()), "body": body, "created_at": created_at},
        });
        let id = format!("comment-{id}");
        self.happening(id, "issue_comment", author.as_ref(), *created_at, fields)
    }

    pub(super) fn reviewed(&self, review: &Review, at: DateTime<Utc>) -> Happening {
        let Review { id, author, body, state, .. } = review;
        let state = match state {
            ReviewState::Approved => "approved",
            ReviewState::ChangesRequested => "changes_requested",
            ReviewState::Dismissed => "dismissed",
            ReviewState::Commented | ReviewState::Other => "commented",
        };
        let fields = json!({
            "action": "submitted",
            "review": {"id": id, "body": body, "state": state, "submitted_at": at},
        });
        self.happening(format!("review-{id}"), "pull_request_review", author.as_ref(), at, fields)
    }

    /// `at` is when its review was submitted, and so when anybody could first see it.
    pub(super) fn commented_inline(&self, comment: &ReviewComment, at: DateTime<Utc>) -> Happening {
        let ReviewComment { id, author, body, review, created_at, .. } = comment;
        let fields = json!({
            "action": "created",
            "comment": {"id": id, "body": body, "created_at": created_at, "pull_request_review_id": review},
        });
        let id = format!("inline-{id}");
        self.happening(id, "pull_request_review_comment", author.as_ref(), at, fields)
    }

    fn happening(
        &self,
        id: String,
        event: &'static str,
        sender: Option<&Account>,
        at: DateTime<Utc>,
        mut body: Value,
    ) -> Happening {
        let Issue { number, author, title, created_at, .. } = self.issue;
        // In a webhook, a thread's last update is the event itself.
        let mut thread = json!({
            "number": number, "user": account(author.as_ref()), "title": title,
            "body": self.issue.body, "created_at": created_at, "updated_at": at,
        });
        if event.starts_with("pull_request") {
            thread["head"] = self.pull.map_or(Value::Null, |Pull { head, .. }| {
                json!({"ref": head.branch, "repo": head.repo.map(|id| json!({"id": id}))})
            });
            body["pull_request"] = thread;
        } else {
            if self.issue.is_pull_request {
                thread["pull_request"] = json!({});
            }
            body["issue"] = thread;
        }
        body["repository"] = json!({"id": self.repo});
        body["sender"] = account(sender);
        Happening { id: format!("read-{}-{id}", self.repo), event, at, body }
    }
}

pub(super) fn account(account: Option<&Account>) -> Value {
    account.map_or(Value::Null, |it| json!({"id": it.id, "login": it.login, "type": it.kind}))
}
