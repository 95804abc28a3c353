use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// JSON that is stored as a string, so that no store can reorder its keys or round its numbers.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Verbatim {
    text: String,
    value: Value,
}

impl Verbatim {
    pub(crate) fn new(value: Value) -> Self {
        let text = value.to_string();
        // Parsing a float can change its last digit, so use from the start what a resumed run gets.
        Self { value: serde_json::from_str(&text).unwrap_or(value), text }
    }

    pub(crate) fn value(&self) -> &Value {
        &self.value
    }

    pub(crate) fn bytes(&self) -> usize {
        self.text.len()
    }
}

impl TryFrom<String> for Verbatim {
    type Error = serde_json::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { value: serde_json::from_str(&text)?, text })
    }
}

impl Serialize for Verbatim {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
