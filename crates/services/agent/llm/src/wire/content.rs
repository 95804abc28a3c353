//! The content of a message in OpenAI's formats: a string, a part, or a list of either.

use serde_json::Value;

#[derive(Default)]
pub(super) struct Content {
    pub(super) text: String,
    pub(super) reasoning: String,
    pub(super) refusal: String,
    /// There was a part of some other kind, such as an image.
    pub(super) has_unread: bool,
}

impl Content {
    pub(super) fn extend(&mut self, content: &Value) {
        match content {
            Value::Null => {}
            Value::String(text) => self.text += text,
            Value::Array(parts) => parts.iter().for_each(|part| self.extend(part)),
            part => match part["type"].as_str().unwrap_or("text") {
                "refusal" => self.refusal += part["refusal"].as_str().unwrap_or("no reason given"),
                kind if is_reasoning(kind) || part["thought"] == true => {
                    let mut inner = Self::default();
                    for key in ["thinking", "reasoning", "text"] {
                        inner.extend(&part[key]);
                    }
                    self.reasoning += &inner.text;
                }
                "text" | "output_text" if part["text"].is_string() => self.extend(&part["text"]),
                _ => self.has_unread = true,
            },
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len() + self.reasoning.len() + self.refusal.len()
    }
}

fn is_reasoning(kind: &str) -> bool {
    ["think", "thought", "reasoning", "summary"].iter().any(|word| kind.contains(word))
}
