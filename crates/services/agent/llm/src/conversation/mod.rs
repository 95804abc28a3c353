//! A history that only grows, and what it needs next.

mod image;
mod stored;

use std::collections::VecDeque;

use airlock_domain::Provider;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::image::Image;
pub(crate) use self::image::UNSEEN;
pub use self::stored::{Message, Position, Preamble};
use crate::meter::tokens_in;
use crate::reply::NativeTurn;
use crate::verbatim::Verbatim;
use crate::{Reply, Stop, ToolCall};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) schema: Verbatim,
}

impl Tool {
    /// `schema` is the JSON Schema of the arguments.
    pub fn new(name: impl Into<String>, description: impl Into<String>, schema: Value) -> Self {
        Self { name: name.into(), description: description.into(), schema: Verbatim::new(schema) }
    }
}

/// Cut and redact the text first: once sent, it cannot be changed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolResult {
    pub(crate) text: String,
    pub(crate) is_error: bool,
}

impl ToolResult {
    pub fn ok(text: impl Into<String>) -> Self {
        Self { text: never_blank(text.into()), is_error: false }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { text: never_blank(text.into()), is_error: true }
    }

    /// For the formats that have no error flag.
    pub(crate) fn labelled(&self) -> String {
        if self.is_error { format!("Error: {}", self.text) } else { self.text.clone() }
    }
}

/// Providers refuse blank text.
fn never_blank(text: String) -> String {
    if text.trim().is_empty() { "(empty)".to_owned() } else { text }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    User(String),
    Image(Image),
    Assistant(NativeTurn),
    Result { call_id: String, result: ToolResult },
}

/// A history that is ready for the model's next turn. Nothing in it can be changed or removed,
/// because caches and signed reasoning both depend on the exact prefix.
#[derive(Debug, Clone, PartialEq)]
pub struct Conversation {
    pub(crate) system: String,
    pub(crate) tools: Vec<Tool>,
    pub(crate) entries: Vec<Entry>,
    /// The provider's last count, plus an estimate of what was added since.
    tokens: u64,
    /// The size of all text, without reasoning.
    bytes: usize,
}

impl Conversation {
    /// `system` and `tools` may be empty.
    pub fn new(system: impl Into<String>, tools: Vec<Tool>, prompt: impl Into<String>) -> Self {
        let system = system.into();
        let size = |tool: &Tool| tool.name.len() + tool.description.len() + tool.schema.bytes();
        let bytes = system.len() + tools.iter().map(size).sum::<usize>();
        let mut new = Self { system, tools, entries: Vec::new(), tokens: tokens_in(bytes), bytes };
        new.say(prompt);
        new
    }

    /// Adds user text, after any results.
    pub fn say(&mut self, text: impl Into<String>) {
        let text = never_blank(text.into());
        self.grow(text.len());
        self.entries.push(Entry::User(text));
    }

    /// Adds the model's reply to this conversation. A turn that is empty, or that did not end
    /// well, is left out.
    pub fn append(mut self, reply: Reply) -> Turn {
        let Some(native) = reply.native else {
            return Turn::Ended(Ended(self));
        };
        let arguments = reply.calls.iter().filter_map(|call| call.arguments.as_ref().ok());
        self.grow(reply.text.len() + arguments.map(|json| json.to_string().len()).sum::<usize>());
        self.tokens = reply.context_tokens;
        self.entries.push(Entry::Assistant(native));
        if reply.calls.is_empty() && reply.stop != Stop::Paused {
            return Turn::Ended(Ended(self));
        }
        self.wait_for(reply.calls.into())
    }

    /// About how much of the context window the next request takes.
    pub fn estimated_tokens(&self) -> u64 {
        // A server that drops old messages in silence reports too few, so size sets a floor.
        self.tokens.max(self.bytes as u64 / 5)
    }

    /// A lone question has no next request to pay off the writing of a cache.
    pub(crate) fn is_worth_caching(&self) -> bool {
        !self.tools.is_empty() || self.has_turns()
    }

    /// Whether the model's last turn had no call, and was answered in words.
    pub(crate) fn was_sent_back(&self) -> bool {
        let last =
            self.entries.iter().rfind(|entry| !matches!(entry, Entry::User(_) | Entry::Image(_)));
        matches!(last, Some(Entry::Assistant(_)))
    }

    /// Until it has one, nothing in it belongs to a provider.
    pub fn has_turns(&self) -> bool {
        self.entries.iter().any(|entry| matches!(entry, Entry::Assistant(_)))
    }

    pub(crate) fn suits(&self, provider: Provider) -> bool {
        let foreign =
            |entry: &Entry| matches!(entry, Entry::Assistant(turn) if turn.provider != provider);
        !self.entries.iter().any(foreign)
    }

    pub(crate) fn call_ids(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Result { call_id, .. } => Some(call_id.as_str()),
            _ => None,
        })
    }

    fn grow(&mut self, bytes: usize) {
        self.bytes = self.bytes.saturating_add(bytes);
        self.tokens = self.tokens.saturating_add(tokens_in(bytes));
    }

    fn wait_for(self, mut calls: VecDeque<ToolCall>) -> Turn {
        match calls.pop_front() {
            Some(call) => Turn::Calling(Calling { conversation: self, call, later: calls }),
            None => Turn::Ready(self),
        }
    }
}

/// What a conversation needs next. Each state can go in a checkpoint.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub enum Turn {
    /// The model's next reply.
    Ready(Conversation),
    /// The result of a call.
    Calling(Calling),
    /// Nothing, unless the user has more to say.
    Ended(Ended),
}

impl Turn {
    fn conversation(&self) -> &Conversation {
        let (Self::Ready(conversation)
        | Self::Calling(Calling { conversation, .. })
        | Self::Ended(Ended(conversation))) = self;
        conversation
    }

    pub fn estimated_tokens(&self) -> u64 {
        self.conversation().estimated_tokens()
    }

    /// The text of each tool result so far.
    pub fn results(&self) -> impl Iterator<Item = &str> {
        self.conversation().entries.iter().filter_map(|entry| match entry {
            Entry::Result { result, .. } => Some(result.text.as_str()),
            _ => None,
        })
    }
}

/// A conversation that waits for results, in the order of the calls.
#[derive(Debug, Clone, PartialEq)]
pub struct Calling {
    conversation: Conversation,
    call: ToolCall,
    later: VecDeque<ToolCall>,
}

impl Calling {
    pub fn call(&self) -> &ToolCall {
        &self.call
    }

    pub fn answer(mut self, result: ToolResult) -> Turn {
        self.conversation.grow(result.text.len());
        self.conversation.entries.push(Entry::Result { call_id: self.call.id, result });
        self.conversation.wait_for(self.later)
    }
}

/// A conversation whose last turn had no calls.
#[derive(Debug, Clone, PartialEq)]
pub struct Ended(Conversation);

impl Ended {
    pub fn say(mut self, text: impl Into<String>) -> Conversation {
        self.0.say(text);
        self.0
    }
}
