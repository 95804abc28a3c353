use airlock_forge::{self as forge, Handle, TimelineKind};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Account;

#[derive(Deserialize)]
pub(crate) struct Issue {
    node_id: String,
    number: u64,
    user: Option<Account>,
    title: String,
    body: Option<String>,
    state: State,
    pull_request: Option<IgnoredAny>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    closed_at: Option<DateTime<Utc>>,
}

impl From<Issue> for forge::Issue {
    fn from(wire: Issue) -> Self {
        Self {
            handle: Handle(wire.node_id),
            number: wire.number,
            author: wire.user.map(Into::into),
            title: wire.title,
            body: wire.body.unwrap_or_default(),
            state: wire.state.into(),
            is_pull_request: wire.pull_request.is_some(),
            created_at: wire.created_at,
            updated_at: wire.updated_at,
            closed_at: wire.closed_at,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Open,
    Closed,
}

impl From<State> for forge::State {
    fn from(wire: State) -> Self {
        match wire {
            State::Open => Self::Open,
            State::Closed => Self::Closed,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Comment {
    id: u64,
    node_id: String,
    #[serde(rename = "issue_url", deserialize_with = "super::thread_number")]
    thread: u64,
    user: Option<Account>,
    body: Option<String>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
}

impl From<Comment> for forge::Comment {
    fn from(wire: Comment) -> Self {
        Self {
            id: wire.id,
            handle: Handle(wire.node_id),
            thread: wire.thread,
            author: wire.user.map(Into::into),
            body: wire.body.unwrap_or_default(),
            created_at: wire.created_at,
            updated_at: wire.updated_at,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct IssueEvent {
    id: u64,
    event: String,
    actor: Option<Account>,
    label: Option<Label>,
    assignee: Option<Account>,
    assigner: Option<Account>,
    created_at: DateTime<Utc>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

impl IssueEvent {
    /// `None` for a kind that is not among the [`TimelineKind`]s.
    pub(crate) fn known(self) -> Option<forge::IssueEvent> {
        let (kind, actor) = match self.event.as_str() {
            "labeled" => (TimelineKind::Labeled(self.label?.name), self.actor),
            // Here `actor` can be the person assigned, who did nothing.
            "assigned" => (TimelineKind::Assigned(self.assignee?.into()), self.assigner),
            "closed" => (TimelineKind::Closed, self.actor),
            "reopened" => (TimelineKind::Reopened, self.actor),
            "unlabeled"
            | "unassigned"
            | "milestoned"
            | "demilestoned"
            | "locked"
            | "unlocked"
            | "pinned"
            | "unpinned"
            | "issue_type_added"
            | "issue_type_changed"
            | "added_to_project_v2" => (TimelineKind::MetadataChanged, self.actor),
            _ => return None,
        };
        let actor = actor.map(Into::into);
        Some(forge::IssueEvent { id: self.id, actor, kind, created_at: self.created_at })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_assignment_is_the_act_of_the_assigner() {
        let user = |id, login| json!({"id": id, "login": login, "type": "User"});
        let event = json!({
            "id": 1, "event": "assigned", "created_at": "2026-01-01T00:00:00Z",
            "actor": user(1, "alice"), "assignee": user(1, "alice"), "assigner": user(2, "bob"),
        });
        let event = serde_json::from_value::<IssueEvent>(event).unwrap().known().unwrap();
        assert_eq!(event.actor.unwrap().login, "bob");
    }
}
