use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::or_empty;
use crate::http::Request;
use crate::{Account, Repo, Result};

/// An issue, or a pull request seen as a thread.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Issue {
    pub id: u64,
    pub node_id: String,
    pub number: u64,
    #[serde(rename = "user")]
    pub author: Option<Account>,
    pub title: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub body: String,
    pub state: State,
    pub labels: Vec<Label>,
    #[serde(default, deserialize_with = "or_empty")]
    pub assignees: Vec<Account>,
    #[serde(rename = "pull_request", default, deserialize_with = "is_present")]
    pub is_pull_request: bool,
    pub html_url: String,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    pub closed_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Open,
    Closed,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Label {
    pub name: String,
}

/// Something that somebody did to an issue.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IssueEvent {
    pub id: u64,
    pub actor: Option<Account>,
    pub kind: TimelineKind,
    pub created_at: DateTime<Utc>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TimelineKind {
    Labeled(String),
    Assigned(Account),
    Closed,
    Reopened,
    /// Another change to how the issue is filed, such as a label taken off. Its text is the same.
    Filed,
}

#[derive(Deserialize)]
struct WireEvent {
    id: u64,
    event: String,
    actor: Option<Account>,
    label: Option<Label>,
    assignee: Option<Account>,
    assigner: Option<Account>,
    created_at: DateTime<Utc>,
}

impl WireEvent {
    fn known(self) -> Option<IssueEvent> {
        let (kind, actor) = match self.event.as_str() {
            "labeled" => (TimelineKind::Labeled(self.label?.name), self.actor),
            // Here `actor` can be the person assigned, who did nothing.
            "assigned" => (TimelineKind::Assigned(self.assignee?), self.assigner),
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
            | "added_to_project_v2" => (TimelineKind::Filed, self.actor),
            _ => return None,
        };
        Some(IssueEvent { id: self.id, actor, kind, created_at: self.created_at })
    }
}

impl Repo {
    pub async fn issue(&self, number: u64) -> Result<Issue> {
        self.read(format!("issues/{number}")).await
    }

    /// An issue's events of the kinds in [`TimelineKind`], oldest first.
    pub async fn issue_events(&self, number: u64) -> Result<Vec<IssueEvent>> {
        let events = self.list(Request::list(self.path(format!("issues/{number}/events")))).await?;
        Ok(events.into_iter().filter_map(WireEvent::known).collect())
    }
}

fn is_present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::<IgnoredAny>::deserialize(deserializer)?.is_some())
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
        let event = serde_json::from_value::<WireEvent>(event).unwrap().known().unwrap();
        assert_eq!(event.actor.unwrap().login, "bob");
    }
}
