//! The file that `airlock history` writes has the form of saved webhooks, so that `airlock replay`
//! reads both with one parser. No service acts on what is written here.

use airlock_domain::Person;
use airlock_policy::event::{Event, EventKind, Sender};
use chrono::{DateTime, Utc};
use serde_json::{Value, json};

/// The payload that [`parse`](crate::parse) reads back as this event. `None` for anything but an
/// opening or a comment, which are all that a history has. `author` opened the thread, at `opened_at`.
pub fn export(event: &Event, author: &Sender, opened_at: DateTime<Utc>) -> Option<Value> {
    let Event { thread, sender, kind, snapshot, at, .. } = event;
    let account = |Person { id, login }: &Person, kind: &str| json!({"id": id.number(), "login": login, "type": kind});
    let user = |who: &Sender| match who {
        Sender::Person(person) => account(person, "User"),
        Sender::Bot(bot) => account(bot, "Bot"),
        Sender::Unknown => Value::Null,
    };
    let sender = user(sender);
    let mut issue = json!({
        "number": thread.number, "title": snapshot.title, "body": snapshot.body,
        "user": user(author), "created_at": opened_at, "updated_at": at,
    });
    if snapshot.is_pull_request {
        issue["pull_request"] = json!({});
    }
    let mut payload = match kind {
        EventKind::Opened => json!({"action": "opened"}),
        EventKind::Commented { id, text } => json!({
            "action": "created",
            "comment": {"id": id, "user": sender, "body": text, "created_at": at},
        }),
        _ => return None,
    };
    payload["issue"] = issue;
    payload["repository"] = json!({"id": thread.repo.number()});
    payload["sender"] = sender;
    Some(payload)
}

#[cfg(test)]
mod tests {
    use airlock_domain::{RepoId, Thread, UserId};
    use airlock_policy::event::{Parsed, ThreadSnapshot};

    use super::*;
    use crate::{event_name, parse};

    #[test]
    fn a_comment_says_who_opened_its_thread_and_when() {
        let (title, body) = ("Title".into(), "Body".into());
        let event = Event {
            thread: Thread { repo: RepoId::github(5), number: 7 },
            sender: Sender::Unknown,
            kind: EventKind::Commented { id: 3, text: "Hello".into() },
            snapshot: ThreadSnapshot { title, body, is_pull_request: false, task: None },
            at: DateTime::from_timestamp(100, 0),
            edited_since: false,
        };
        let author = Sender::Person(Person { id: UserId::github(1), login: "alice".into() });
        let issue = &export(&event, &author, DateTime::UNIX_EPOCH).unwrap()["issue"];
        assert_eq!(issue["user"], json!({"id": 1, "login": "alice", "type": "User"}));
        assert_eq!(issue["created_at"], "1970-01-01T00:00:00Z");
    }

    #[test]
    fn what_is_exported_reads_back_the_same() {
        let alice = Person { id: UserId::github(1), login: "alice".into() };
        let comment = EventKind::Commented { id: 3, text: "a\0b".into() };
        for (sender, kind, is_pull_request) in [
            (Sender::Person(alice.clone()), EventKind::Opened, false),
            (Sender::Bot(alice), comment.clone(), false),
            (Sender::Unknown, comment, true),
        ] {
            let (title, body) = ("Title".into(), "Body".into());
            let event = Event {
                thread: Thread { repo: RepoId::github(5), number: 7 },
                sender,
                kind,
                snapshot: ThreadSnapshot { title, body, is_pull_request, task: None },
                at: DateTime::from_timestamp(100, 0),
                edited_since: false,
            };
            let payload = export(&event, &event.sender, event.at.unwrap()).unwrap().to_string();
            let parsed = parse(event_name(&event), payload.as_bytes()).unwrap();
            assert_eq!(parsed, Parsed::Event(Box::new(event)));
        }
    }
}
