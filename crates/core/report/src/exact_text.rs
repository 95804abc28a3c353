use serde::{Deserialize, Serialize};

/// Text that is stored byte for byte, because an approval is bound to it.
///
/// Postgres cannot hold NUL in JSON, so text with one is serialised as `{"hex": "6100"}`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct ExactText(pub String);

impl ExactText {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Plain(String),
    Encoded { hex: String },
}

impl From<ExactText> for Stored {
    fn from(ExactText(text): ExactText) -> Self {
        match text.contains('\0') {
            true => Self::Encoded { hex: hex::encode(text) },
            false => Self::Plain(text),
        }
    }
}

impl TryFrom<Stored> for ExactText {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let text = match stored {
            Stored::Plain(text) => Some(text),
            Stored::Encoded { hex } => hex::decode(hex).ok().and_then(|it| it.try_into().ok()),
        };
        text.map(Self).ok_or("the text is not UTF-8 in hexadecimal")
    }
}
