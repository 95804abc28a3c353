//! Something that happened on a thread, in terms that belong to no one forge.

use airlock_domain::{Person, Subject, TaskId, Thread, UserId};
use chrono::{DateTime, Utc};
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub thread: Thread,
    pub sender: Sender,
    pub kind: EventKind,
    /// The thread as it stood at that moment.
    pub topic: ThreadSnapshot,
    pub at: Option<DateTime<Utc>>,
    /// It was found after the fact, and its text may not be what the sender saw or wrote.
    pub edited_since: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Sender {
    Person(Person),
    /// Any account that is not a user's, ours included.
    Bot,
    /// The forge could not name anyone.
    Ghost,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ThreadSnapshot {
    pub title: String,
    pub body: String,
    pub is_pull_request: bool,
    /// The task whose branch the pull request comes from, where the event says.
    pub task: Option<TaskId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EventKind {
    Opened,
    Commented {
        id: i64,
        text: String,
    },
    Reviewed {
        id: i64,
        text: String,
        changes_requested: bool,
        approves: bool,
    },
    CommentedInline {
        id: i64,
        review: Option<i64>,
        text: String,
    },
    Labeled(String),
    Assigned(UserId),
    Closed,
    /// A suite of checks finished.
    Checked,
}

impl Event {
    /// What to look for on the forge. A closing leaves nothing to look for but the thread's state.
    pub fn subject(&self) -> Option<Subject> {
        Some(match &self.kind {
            EventKind::Opened => Subject::Opening,
            EventKind::Commented { id, .. } => Subject::Comment(*id),
            EventKind::Reviewed { id, .. } => Subject::Review(*id),
            EventKind::CommentedInline { id, .. } => Subject::ReviewComment(*id),
            EventKind::Labeled(label) => Subject::Label(label.clone()),
            EventKind::Assigned(user) => Subject::Assignment(*user),
            EventKind::Closed | EventKind::Checked => return None,
        })
    }

    /// The comment or review that the sender added to the thread.
    pub fn post(&self) -> Option<&str> {
        match &self.kind {
            EventKind::Commented { text, .. }
            | EventKind::Reviewed { text, .. }
            | EventKind::CommentedInline { text, .. } => Some(text),
            EventKind::Opened
            | EventKind::Labeled(_)
            | EventKind::Assigned(_)
            | EventKind::Closed
            | EventKind::Checked => None,
        }
    }

    /// The Markdown that the sender wrote in this event.
    pub fn written(&self) -> Option<&str> {
        match self.kind {
            EventKind::Opened => Some(&self.topic.body),
            _ => self.post(),
        }
    }
}

/// Why an event starts nothing. The names are stable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ignored {
    UnknownEvent,
    UnknownAction,
    Edit,
    /// An issue arrived from another repository, and whoever moved it did not write it.
    Transferred,
    UnlistedRepository,
    BotSender,
    GhostSender,
    Stranger,
    MentionFromStranger,
    OtherLabel,
    OtherAssignee,
    /// Talk on a pull request, which rules do not apply to.
    NoMention,
    /// It thanks the bot or approves, and asks for nothing.
    Praise,
    ModeOff,
    NoRules,
    NoText,
    NoRuleMatched,
}

impl Ignored {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::UnknownEvent => "unknown-event",
            Self::UnknownAction => "unknown-action",
            Self::Edit => "edit",
            Self::Transferred => "transferred",
            Self::UnlistedRepository => "unlisted-repository",
            Self::BotSender => "bot-sender",
            Self::GhostSender => "ghost-sender",
            Self::Stranger => "stranger",
            Self::MentionFromStranger => "mention-from-stranger",
            Self::OtherLabel => "other-label",
            Self::OtherAssignee => "other-assignee",
            Self::NoMention => "no-mention",
            Self::Praise => "praise",
            Self::ModeOff => "mode-off",
            Self::NoRules => "no-rules",
            Self::NoText => "no-text",
            Self::NoRuleMatched => "no-rule-matched",
        }
    }
}

/// What became of an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Accepted,
    WouldAccept,
    Ignored,
    Rejected,
    Duplicate,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::WouldAccept => "would-accept",
            Self::Ignored => "ignored",
            Self::Rejected => "rejected",
            Self::Duplicate => "duplicate",
        }
    }
}
