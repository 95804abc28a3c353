//! The rules for a conversation, which are the same in every wire format.
//!
//! Each turn carries reasoning that is signed together with everything before it. Only Anthropic
//! goes that far, but a client that passes here keeps the prompt cache of the others warm.

use std::collections::{HashSet, VecDeque};

use aws_lc_rs::digest::{Context, SHA256};
use serde::Serialize;
use serde_json::{Value, json};

use super::ToolResult;

#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) system: String,
    pub(super) tools: Vec<Tool>,
    pub(super) items: Vec<Item>,
}

#[derive(Debug, Serialize)]
pub(super) struct Tool {
    pub(super) name: String,
    pub(super) description: Value,
    pub(super) schema: Value,
}

#[derive(Debug, Serialize)]
pub(super) enum Item {
    User(String),
    Image(Vec<u8>),
    Assistant(Turn),
    Result(ToolResult),
}

#[derive(Debug, Default, Serialize)]
pub(super) struct Turn {
    pub(super) reasoning: String,
    pub(super) signature: String,
    pub(super) text: String,
    pub(super) calls: Vec<Call>,
}

#[derive(Debug, Serialize)]
pub(super) struct Call {
    pub(super) id: String,
    pub(super) name: String,
    pub(super) arguments: String,
}

impl History {
    pub(super) fn check(&self) -> Result<(), String> {
        if !matches!(self.items.first(), Some(Item::User(_))) {
            return Err("the conversation must start with a user message".into());
        }
        self.check_calls()?;
        if matches!(self.items.last(), Some(Item::Assistant(_))) {
            return Err("the conversation must not end with an assistant message".into());
        }
        self.check_signatures()
    }

    /// The signature of a turn that comes next and has this reasoning.
    pub(super) fn sign(&self, reasoning: &str) -> String {
        let mut prefix = Prefix::new(self);
        self.items.iter().for_each(|item| prefix.add(item));
        prefix.sign(reasoning)
    }

    fn check_calls(&self) -> Result<(), String> {
        let (mut ids, mut waiting) = (HashSet::new(), VecDeque::new());
        for item in &self.items {
            match item {
                Item::Result(result) if waiting.pop_front() == Some(&result.call_id) => {}
                Item::Result(result) => {
                    return Err(format!(
                        "the result for {} is out of order or has no call",
                        result.call_id
                    ));
                }
                _ if !waiting.is_empty() => break,
                Item::User(_) | Item::Image(_) => {}
                Item::Assistant(turn) => {
                    for Call { id, arguments, .. } in &turn.calls {
                        if !ids.insert(id) {
                            return Err(format!("the call id {id} is used twice"));
                        }
                        if !matches!(serde_json::from_str(arguments), Ok(Value::Object(_))) {
                            return Err(format!("invalid tool call arguments in {id}"));
                        }
                        waiting.push_back(id);
                    }
                }
            }
        }
        waiting
            .front()
            .map_or(Ok(()), |id| Err(format!("the call {id} has no result directly after it")))
    }

    fn check_signatures(&self) -> Result<(), String> {
        let mut prefix = Prefix::new(self);
        for item in &self.items {
            if let Item::Assistant(Turn { reasoning, signature, .. }) = item {
                if signature.is_empty() {
                    return Err("an assistant turn was sent back without its reasoning".into());
                }
                if !signature.starts_with(&fingerprint(reasoning)) {
                    return Err("the reasoning of an assistant turn was modified".into());
                }
                if *signature != prefix.sign(reasoning) {
                    return Err("the reasoning is bound to a different conversation".into());
                }
            }
            prefix.add(item);
        }
        Ok(())
    }
}

/// A running hash of a conversation.
struct Prefix(Context);

impl Prefix {
    fn new(history: &History) -> Self {
        let mut prefix = Self(Context::new(&SHA256));
        prefix.add(&(&history.system, &history.tools));
        prefix
    }

    fn add(&mut self, part: &impl Serialize) {
        self.0.update(json!(part).to_string().as_bytes());
    }

    fn sign(&self, reasoning: &str) -> String {
        fingerprint(reasoning) + &hex::encode(self.0.clone().finish())
    }
}

fn fingerprint(text: &str) -> String {
    hex::encode(&aws_lc_rs::digest::digest(&SHA256, text.as_bytes()).as_ref()[..8])
}
