//! GitHub's webhook bodies, read into [`Event`]s. Only the fields in use are looked at, since
//! GitHub adds others without notice.

use airlock_domain::{BranchName, Person, RepoId, Thread, UserId};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::event::{Event, EventKind, Ignored, Sender, ThreadSnapshot};

/// The events that the App must subscribe to.
pub const EVENTS: [&str; 5] = [
    "issues",
    "issue_comment",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
];

/// News of CI. Without it, publisher finds the same by looking, some minutes later.
pub const CI_EVENT: &str = "check_suite";

/// A body that is not what its event name promises.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("{0}")]
    Json(#[from] serde_json::Error),
    #[error("the payload has no `{0}`")]
    Missing(&'static str),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reading {
    Event(Box<Event>),
    Ignored(Ignored),
}

/// Reads a body that was sent with `X-GitHub-Event: <name>`.
pub fn read(name: &str, body: &[u8]) -> Result<Reading, Unreadable> {
    if name == CI_EVENT {
        return Ok(checked(body).map_or(Reading::Ignored(Ignored::UnknownEvent), Reading::Event));
    }
    if !EVENTS.contains(&name) {
        return Ok(Reading::Ignored(Ignored::UnknownEvent));
    }
    let Envelope { action } = serde_json::from_slice(body)?;
    let action = need(action, "action")?;
    let Some(kind) = reader(name, &action) else {
        let reason = if action == "edited" { Ignored::Edit } else { Ignored::UnknownAction };
        return Ok(Reading::Ignored(reason));
    };
    let mut payload: Payload = serde_json::from_slice(body)?;
    if payload.changes.as_ref().is_some_and(|changes| changes.old_issue.is_some()) {
        return Ok(Reading::Ignored(Ignored::Transferred));
    }
    let (kind, at) = match (kind(&mut payload), name) {
        (Some(found), _) => found,
        // The schema lets both be absent.
        (None, "issues") if payload.action == "labeled" => {
            return Ok(Reading::Ignored(Ignored::OtherLabel));
        }
        (None, "issues") => return Ok(Reading::Ignored(Ignored::OtherAssignee)),
        (None, "pull_request_review") => return Err(Unreadable::Missing("review")),
        (None, _) => return Err(Unreadable::Missing("comment")),
    };
    let repo = need(payload.repository, "repository")?.id;
    let item = match name {
        "issues" | "issue_comment" => need(payload.issue, "issue")?,
        _ => need(payload.pull_request, "pull_request")?,
    };
    let at = at.or(if kind == EventKind::Opened { item.created_at } else { item.updated_at });
    let own_branch =
        item.head.as_ref().filter(|head| head.repo.as_ref().is_some_and(|from| from.id == repo));
    let topic = ThreadSnapshot {
        is_pull_request: name.starts_with("pull_request") || item.pull_request.is_some(),
        task: own_branch.and_then(|head| head.name.parse::<BranchName>().ok()?.task()),
        title: item.title.unwrap_or_default(),
        body: item.body.unwrap_or_default(),
    };
    let thread = Thread { repo, number: item.number.into() };
    let sender = payload.sender.map_or(Sender::Ghost, Account::into_sender);
    let edited_since = payload.edited_since;
    Ok(Reading::Event(Box::new(Event { thread, sender, kind, topic, at, edited_since })))
}

/// Whether a delivery of this event and action can mean anything to Airlock.
pub fn is_read(name: &str, action: &str) -> bool {
    reader(name, action).is_some()
}

/// Only a finished suite on a task's branch means anything.
fn checked(body: &[u8]) -> Option<Box<Event>> {
    #[derive(Deserialize)]
    struct News {
        action: String,
        repository: Repository,
        check_suite: Suite,
    }
    #[derive(Deserialize)]
    struct Suite {
        head_branch: BranchName,
        pull_requests: Vec<Item>,
    }
    let News { action, repository, check_suite } = serde_json::from_slice(body).ok()?;
    let task = check_suite.head_branch.task().filter(|_| action == "completed")?;
    let number = check_suite.pull_requests.first()?.number.into();
    Some(Box::new(Event {
        thread: Thread { repo: repository.id, number },
        sender: Sender::Bot,
        kind: EventKind::Checked,
        topic: ThreadSnapshot {
            is_pull_request: true,
            task: Some(task),
            ..ThreadSnapshot::default()
        },
        at: None,
        edited_since: false,
    }))
}

type Timed = (EventKind, Option<DateTime<Utc>>);

fn reader(name: &str, action: &str) -> Option<fn(&mut Payload) -> Option<Timed>> {
    Some(match (name, action) {
        ("issues", "opened") => opened,
        ("issues", "labeled") => labeled,
        ("issues", "assigned") => assigned,
        ("issues", "closed" | "deleted") | ("pull_request", "closed") => closed,
        ("issue_comment", "created") => commented,
        ("pull_request_review", "submitted") => reviewed,
        ("pull_request_review_comment", "created") => commented_inline,
        _ => return None,
    })
}

fn opened(_: &mut Payload) -> Option<Timed> {
    Some((EventKind::Opened, None))
}

fn closed(_: &mut Payload) -> Option<Timed> {
    Some((EventKind::Closed, None))
}

fn labeled(payload: &mut Payload) -> Option<Timed> {
    Some((EventKind::Labeled(payload.label.take()?.name), None))
}

fn assigned(payload: &mut Payload) -> Option<Timed> {
    Some((EventKind::Assigned(payload.assignee.take()?.id), None))
}

fn commented(payload: &mut Payload) -> Option<Timed> {
    let Post { id, body, created_at, .. } = payload.comment.take()?;
    Some((EventKind::Commented { id, text: body.unwrap_or_default() }, created_at))
}

fn commented_inline(payload: &mut Payload) -> Option<Timed> {
    let Post { id, body, created_at, pull_request_review_id: review, .. } =
        payload.comment.take()?;
    Some((EventKind::CommentedInline { id, review, text: body.unwrap_or_default() }, created_at))
}

fn reviewed(payload: &mut Payload) -> Option<Timed> {
    let Post { id, body, submitted_at, state, .. } = payload.review.take()?;
    let is = |name: &str| state.as_ref().is_some_and(|state| state.eq_ignore_ascii_case(name));
    let (changes_requested, approves) = (is("changes_requested"), is("approved"));
    Some((
        EventKind::Reviewed { id, text: body.unwrap_or_default(), changes_requested, approves },
        submitted_at,
    ))
}

fn need<T>(field: Option<T>, name: &'static str) -> Result<T, Unreadable> {
    field.ok_or(Unreadable::Missing(name))
}

/// An account as GitHub describes it.
#[derive(Debug, Clone, Deserialize)]
pub struct Account {
    id: UserId,
    #[serde(default)]
    login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl Account {
    /// The account that stands in for deleted ones.
    const GHOST: UserId = UserId::github(10137);

    /// Goes by the type as well as the login: some bots, such as `Copilot`, have no suffix.
    pub fn into_sender(self) -> Sender {
        let login = self.login.to_ascii_lowercase();
        if self.id == Self::GHOST || login == "ghost" {
            Sender::Ghost
        } else if login.ends_with("[bot]")
            || self.kind.is_some_and(|kind| !kind.eq_ignore_ascii_case("user"))
        {
            Sender::Bot
        } else {
            Sender::Person(Person { id: self.id, login: self.login })
        }
    }
}

#[derive(Deserialize)]
struct Envelope {
    action: Option<String>,
}

#[derive(Deserialize)]
struct Payload {
    action: String,
    sender: Option<Account>,
    repository: Option<Repository>,
    issue: Option<Item>,
    pull_request: Option<Item>,
    comment: Option<Post>,
    review: Option<Post>,
    label: Option<Label>,
    assignee: Option<Account>,
    changes: Option<Changes>,
    /// Polling adds this. GitHub never sends it.
    #[serde(default)]
    edited_since: bool,
}

#[derive(Deserialize)]
struct Repository {
    id: RepoId,
}

/// An issue or a pull request.
#[derive(Deserialize)]
struct Item {
    number: u32,
    title: Option<String>,
    body: Option<String>,
    created_at: Option<DateTime<Utc>>,
    updated_at: Option<DateTime<Utc>>,
    pull_request: Option<IgnoredAny>,
    head: Option<Head>,
}

#[derive(Deserialize)]
struct Head {
    #[serde(rename = "ref")]
    name: String,
    repo: Option<Repository>,
}

/// A comment of either kind, or a review.
#[derive(Deserialize)]
struct Post {
    id: i64,
    body: Option<String>,
    created_at: Option<DateTime<Utc>>,
    submitted_at: Option<DateTime<Utc>>,
    state: Option<String>,
    pull_request_review_id: Option<i64>,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Changes {
    old_issue: Option<IgnoredAny>,
}

#[cfg(test)]
mod properties;

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reading(name: &str, extra: Value) -> Result<Reading, Unreadable> {
        let mut body = json!({
            "sender": {"id": 1, "login": "alice", "type": "User"},
            "repository": {"id": 5},
            "issue": {"number": 7, "title": "T", "body": null},
        });
        body.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
        read(name, body.to_string().as_bytes())
    }

    fn event(name: &str, extra: Value) -> Event {
        match reading(name, extra).unwrap() {
            Reading::Event(event) => *event,
            Reading::Ignored(reason) => panic!("ignored: {reason:?}"),
        }
    }

    #[test]
    fn what_is_not_understood_is_ignored_with_a_reason() {
        for (name, extra, reason) in [
            ("star", json!({}), Ignored::UnknownEvent),
            ("issues", json!({"action": "pinned", "issue": 3}), Ignored::UnknownAction),
            ("issue_comment", json!({"action": "edited"}), Ignored::Edit),
            ("issues", json!({"action": "labeled"}), Ignored::OtherLabel),
            (
                "issues",
                json!({"action": "opened", "changes": {"old_issue": {}}}),
                Ignored::Transferred,
            ),
        ] {
            assert_eq!(reading(name, extra).unwrap(), Reading::Ignored(reason));
        }
    }

    #[test]
    fn a_broken_body_says_what_is_wrong() {
        let error = reading("issue_comment", json!({"action": "created"})).unwrap_err();
        assert_eq!(error.to_string(), "the payload has no `comment`");
        assert!(read("issues", b"\xff").is_err());
    }

    #[test]
    fn bots_and_ghosts_are_not_people() {
        let sender = |sender| event("issues", json!({"action": "opened", "sender": sender})).sender;
        assert_eq!(sender(json!({"id": 2, "login": "Copilot", "type": "Bot"})), Sender::Bot);
        assert_eq!(sender(json!({"id": 2, "login": "ci[bot]", "type": "User"})), Sender::Bot);
        assert_eq!(sender(json!({"id": 2, "login": "ghost", "type": "User"})), Sender::Ghost);
        assert_eq!(sender(Value::Null), Sender::Ghost);
        assert!(matches!(
            sender(json!({"id": 2, "login": "robot", "type": "User"})),
            Sender::Person(_)
        ));
    }

    #[test]
    fn a_forks_branch_is_no_task_whatever_its_name() {
        let task = |from: i64| {
            let pull = json!({"number": 8, "head": {"ref": "agent/7-abc", "repo": {"id": from}}});
            event("pull_request", json!({"action": "closed", "pull_request": pull})).topic.task
        };
        assert_eq!(task(5), "7-abc".parse().ok());
        assert_eq!(task(6), None);
    }
}
