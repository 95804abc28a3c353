//! People, events and policies for this crate's tests.

use airlock_domain::{Person, RepoId, Thread, UserId};
use chrono::{DateTime, Utc};

use crate::Policy;
use crate::event::{Event, EventKind, Sender, ThreadSnapshot};

pub(crate) const ALICE: i64 = 1001;
pub(crate) const BOB: i64 = 1002;
pub(crate) const MALLORY: i64 = 6666;

pub(crate) fn person(id: i64) -> Person {
    Person { id: UserId::github(id), login: format!("user{id}") }
}

pub(crate) fn seconds(since_1970: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(since_1970, 0).unwrap()
}

pub(crate) fn event(sender: i64, kind: EventKind) -> Event {
    let thread = Thread { repo: RepoId::github(5), number: 7 };
    Event {
        thread,
        sender: Sender::Person(person(sender)),
        kind,
        snapshot: ThreadSnapshot::default(),
        at: None,
        edited_since: false,
    }
}

pub(crate) fn comment(sender: i64, text: &str) -> Event {
    event(sender, EventKind::Commented { id: 1, text: text.to_owned() })
}

/// Alice and Bob are allowed, and there are two rules. `settings` adds top-level keys.
pub(crate) fn policy(settings: &str) -> Policy {
    let common = r#"
        allowed = [{ id = 1001 }, { id = 1002 }]
        label = "agent-ready"
        assignee = { id = 77 }
        rules = [
            { id = "typo", instruction = "A typo.", paths = ["README.md"] },
            { id = "link", instruction = "A dead link.", paths = ["docs/**"] },
        ]
    "#;
    toml::from_str(&format!("{settings}\n{common}")).unwrap()
}
