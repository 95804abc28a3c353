//! Issues and comments. An `issue` is an index into [`State::issues`].

use airlock_domain::RepoId;
use serde_json::{Value, json};

use crate::github::json::merged;
use crate::github::records::{Edit, IssueEvent, IssueEventKind, Pull};
use crate::github::{Comment, Issue, State, User};

impl State {
    pub(crate) fn next_number(&self, repo: RepoId) -> u64 {
        let numbers = self.issues.iter().filter(|it| it.repo == repo).map(|it| it.number);
        self.overrides.number.unwrap_or_else(|| numbers.max().unwrap_or(0) + 1)
    }

    pub(crate) fn open_issue(
        &mut self,
        repo: RepoId,
        author: &User,
        title: &str,
        body: &str,
        pull: Option<Pull>,
    ) -> usize {
        let (id, now, index) = (self.chosen_id(), self.now(), self.issues.len());
        self.issues.push(Issue {
            id,
            repo,
            number: self.next_number(repo),
            author: author.clone(),
            title: title.to_owned(),
            body: body.to_owned(),
            labels: Vec::new(),
            assignees: Vec::new(),
            created_at: now,
            updated_at: now,
            closed_at: None,
            events: Vec::new(),
            pull,
            edits: Vec::new(),
            resolved_threads: Vec::new(),
        });
        self.issue_changed(index, author, json!({"action": "opened"}));
        index
    }

    /// Sends `pull_request` or `issues`, whichever fits.
    pub(crate) fn issue_changed(&mut self, issue: usize, actor: &User, details: Value) {
        self.issues[issue].updated_at = self.now();
        let issue = &self.issues[issue];
        let (event, subject) = match self.pull_json(issue) {
            Some(pull) => ("pull_request", json!({"number": issue.number, "pull_request": pull})),
            None => ("issues", json!({"issue": self.issue_json(issue)})),
        };
        self.announce(issue.repo, event, actor, merged(details, subject));
    }

    pub(crate) fn edit_issue(
        &mut self,
        issue: usize,
        editor: &User,
        title: Option<String>,
        body: Option<String>,
    ) {
        let Issue { title: old_title, body: old_body, .. } = &mut self.issues[issue];
        let mut changes = serde_json::Map::new();
        for (field, text, new) in [("title", old_title, title), ("body", old_body, body)] {
            if let Some(new) = new.filter(|new| new != text) {
                changes.insert(field.to_owned(), json!({"from": std::mem::replace(text, new)}));
            }
        }
        for field in changes.keys() {
            self.note_edit(issue, self.issues[issue].node_id(), field == "title", editor);
        }
        if !changes.is_empty() {
            self.issue_changed(issue, editor, json!({"action": "edited", "changes": changes}));
        }
    }

    pub(crate) fn note_edit(&mut self, issue: usize, node_id: String, of_title: bool, by: &User) {
        let edit = Edit { node_id, of_title, editor: by.clone(), at: self.now() };
        self.issues[issue].edits.push(edit);
    }

    /// Labels, assigns, closes or reopens. A change that changes nothing records no event.
    pub(crate) fn apply_event(&mut self, index: usize, actor: &User, kind: IssueEventKind) {
        let (id, at) = (self.next_id(), self.now());
        let issue = &mut self.issues[index];
        match &kind {
            IssueEventKind::Labeled(name) if !issue.labels.contains(name) => {
                issue.labels.push(name.clone());
            }
            IssueEventKind::Unlabeled(name) if issue.labels.contains(name) => {
                issue.labels.retain(|label| label != name);
            }
            IssueEventKind::Assigned(user) if !issue.assignees.contains(user) => {
                issue.assignees.push(user.clone());
            }
            IssueEventKind::Closed if issue.closed_at.is_none() => issue.closed_at = Some(at),
            IssueEventKind::Reopened if issue.closed_at.is_some() => issue.closed_at = None,
            _ => return,
        }
        issue.events.push(IssueEvent { id, actor: actor.clone(), at, kind: kind.clone() });
        let (action, details) = self.event_kind_json(self.issues[index].repo, &kind);
        self.issue_changed(index, actor, merged(json!({"action": action}), details));
    }

    pub(crate) fn add_comment(&mut self, issue: usize, author: &User, body: &str) -> Comment {
        let comment = Comment {
            id: self.chosen_id(),
            repo: self.issues[issue].repo,
            number: self.issues[issue].number,
            author: author.clone(),
            body: body.to_owned(),
            earlier_bodies: Vec::new(),
            created_at: self.now(),
            updated_at: self.now(),
        };
        self.comments.push(comment.clone());
        self.comment_changed(&comment, author, json!({"action": "created"}));
        comment
    }

    pub(crate) fn comment_index(&self, repo: RepoId, id: i64) -> Option<usize> {
        self.comments.iter().position(|comment| comment.repo == repo && comment.id == id)
    }

    pub(crate) fn edit_comment(&mut self, index: usize, editor: &User, body: &str) -> Comment {
        let now = self.now();
        let comment = &mut self.comments[index];
        let from = std::mem::replace(&mut comment.body, body.to_owned());
        comment.earlier_bodies.push(from.clone());
        comment.updated_at = now;
        let comment = comment.clone();
        if let Some(issue) = self.issue_index(comment.repo, comment.number) {
            self.note_edit(issue, format!("IC_{}", comment.id), false, editor);
        }
        let details = json!({"action": "edited", "changes": {"body": {"from": from}}});
        self.comment_changed(&comment, editor, details);
        comment
    }

    pub(crate) fn delete_comment(&mut self, index: usize, actor: &User) {
        let comment = self.comments.remove(index);
        self.comment_changed(&comment, actor, json!({"action": "deleted"}));
    }

    fn comment_changed(&mut self, comment: &Comment, actor: &User, details: Value) {
        let Some(issue) = self.issue_index(comment.repo, comment.number) else { return };
        self.issues[issue].updated_at = self.now();
        let issue = self.issue_json(&self.issues[issue]);
        let subject = json!({"issue": issue, "comment": self.comment_json(comment)});
        self.announce(comment.repo, "issue_comment", actor, merged(details, subject));
    }
}
