//! A [`Turn`] in three parts, so that storing it again costs only what is new: a [`Preamble`] that
//! never changes, [`Message`]s that are only appended, and a small [`Position`].

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Calling, Conversation, Ended, Entry, Tool, Turn};
use crate::ToolCall;

/// The system prompt and the tools.
#[derive(Debug, Serialize, Deserialize)]
pub struct Preamble {
    system: String,
    tools: Vec<Tool>,
}

/// User text, a reply of the model, or the result of a call.
#[derive(Debug, Serialize, Deserialize)]
pub struct Message(Entry);

/// How far a conversation has come.
#[derive(Debug, Serialize, Deserialize)]
pub struct Position {
    next: Next,
    messages: usize,
    tokens: u64,
    bytes: usize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Next {
    Ready,
    Calling { call: ToolCall, later: VecDeque<ToolCall> },
    Ended,
}

impl Turn {
    pub fn preamble(&self) -> Preamble {
        let Conversation { system, tools, .. } = self.conversation();
        Preamble { system: system.clone(), tools: tools.clone() }
    }

    pub fn message_count(&self) -> usize {
        self.conversation().entries.len()
    }

    /// All but the first `count` messages.
    pub fn messages_after(&self, count: usize) -> impl Iterator<Item = Message> {
        self.conversation().entries.iter().skip(count).cloned().map(Message)
    }

    pub fn position(&self) -> Position {
        let next = match self {
            Self::Ready(_) => Next::Ready,
            Self::Calling(Calling { call, later, .. }) => {
                Next::Calling { call: call.clone(), later: later.clone() }
            }
            Self::Ended(_) => Next::Ended,
        };
        let Conversation { entries, tokens, bytes, .. } = self.conversation();
        Position { next, messages: entries.len(), tokens: *tokens, bytes: *bytes }
    }

    /// `None` unless there are as many messages as there were at `position`.
    pub fn restore(preamble: Preamble, messages: Vec<Message>, position: Position) -> Option<Self> {
        if messages.len() != position.messages {
            return None;
        }
        let conversation = Conversation {
            system: preamble.system,
            tools: preamble.tools,
            entries: messages.into_iter().map(|message| message.0).collect(),
            tokens: position.tokens,
            bytes: position.bytes,
        };
        Some(match position.next {
            Next::Ready => Self::Ready(conversation),
            Next::Calling { call, later } => Self::Calling(Calling { conversation, call, later }),
            Next::Ended => Self::Ended(Ended(conversation)),
        })
    }
}
