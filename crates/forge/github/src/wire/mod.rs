//! GitHub's JSON, and how it becomes the records of `airlock-forge`. Here alone its numbers become ids.

mod accounts;
mod ci;
mod protection;
mod pulls;
mod threads;

use airlock_domain::{BranchName, RepoId, UserId};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer};

pub(crate) use self::accounts::{Account, Permission};
pub(crate) use self::ci::{ActionsSettings, CheckRun, Status, WorkflowJob, WorkflowRun};
pub(crate) use self::protection::{ClassicProtection, Rule};
pub(crate) use self::pulls::{Pull, Review, ReviewComment};
pub(crate) use self::threads::{Comment, Issue, IssueEvent};

pub(crate) fn convert<W: Into<T>, T>(list: impl IntoIterator<Item = W>) -> Vec<T> {
    list.into_iter().map(Into::into).collect()
}

pub(crate) fn repo_id<'de, D: Deserializer<'de>>(from: D) -> Result<RepoId, D::Error> {
    i64::deserialize(from).map(RepoId::github)
}

fn user_id<'de, D: Deserializer<'de>>(from: D) -> Result<UserId, D::Error> {
    i64::deserialize(from).map(UserId::github)
}

/// Reads the number that ends a thread's URL, which is all that a comment says of its thread.
fn thread_number<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    let url = String::deserialize(from)?;
    let number = url.rsplit('/').next().and_then(|last| last.parse().ok());
    number.ok_or_else(|| serde::de::Error::custom("a thread's URL does not end in its number"))
}

#[derive(Deserialize)]
pub(crate) struct Repository {
    #[serde(deserialize_with = "repo_id")]
    pub(crate) id: RepoId,
    pub(crate) name: String,
    pub(crate) owner: Account,
    full_name: String,
    default_branch: BranchName,
    private: bool,
    archived: bool,
    /// Older servers do not say, and always have them.
    has_pull_requests: Option<bool>,
}

impl From<Repository> for airlock_forge::Repository {
    fn from(wire: Repository) -> Self {
        Self {
            full_name: wire.full_name,
            default_branch: wire.default_branch,
            private: wire.private,
            archived: wire.archived,
            has_pull_requests: wire.has_pull_requests.unwrap_or(true),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Delivery {
    id: u64,
    guid: String,
    delivered_at: DateTime<Utc>,
    status_code: u16,
    event: String,
    action: Option<String>,
    repository_id: Option<i64>,
}

impl From<Delivery> for airlock_forge::Delivery {
    fn from(wire: Delivery) -> Self {
        let Delivery { id, guid, delivered_at, status_code, event, action, repository_id } = wire;
        let repository_id = repository_id.map(RepoId::github);
        let is_handled = action.is_some_and(|it| airlock_github_events::is_handled(&event, &it));
        Self { id, guid, delivered_at, status_code, is_handled, repository_id }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_delivery_is_handled_by_its_event_and_its_action() {
        let is_handled = |event, action: Option<&str>| {
            let attempt = json!({
                "id": 1, "guid": "", "delivered_at": "2026-01-01T00:00:00Z", "status_code": 0,
                "event": event, "action": action,
            });
            let attempt: Delivery = serde_json::from_value(attempt).unwrap();
            airlock_forge::Delivery::from(attempt).is_handled
        };
        assert!(is_handled("issue_comment", Some("created")));
        assert!(!is_handled("issue_comment", Some("edited")));
        assert!(!is_handled("star", Some("created")) && !is_handled("ping", None));
    }
}
