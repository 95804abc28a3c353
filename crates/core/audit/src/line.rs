//! An export is JSON Lines: a header, then batches of records, each followed by its seal.

use airlock_domain::{Digest, text};
use serde::{Deserialize, Serialize};

use crate::{Event, Head, Seal};

const FORMAT: u64 = 1;

/// The `audit` table's check constraints keep every record well under this.
pub const MAX_LINE_BYTES: usize = 1 << 20;

/// Unknown fields are refused, since no signature would cover them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub enum Line {
    Header { format: u64, after: Head },
    Record(Record),
    Seal(Seal),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub seq: u64,
    /// By the database's clock, in RFC 3339. Kept as text, since the hash covers these bytes.
    pub at: String,
    #[serde(flatten)]
    pub event: Event,
    /// Encrypted, or empty if there are none.
    #[serde(with = "base64_text")]
    pub details: Vec<u8>,
    pub hash: Digest,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the line is longer than the limit of {MAX_LINE_BYTES} bytes")]
    TooLong,
    #[error("the export has format {0}, and this release reads format {FORMAT}: use a newer one")]
    Format(u64),
    #[error("not a line of `airlock audit export`: {0}")]
    Malformed(String),
}

impl Line {
    /// The first line of an export whose first record follows `after`.
    pub fn header(after: Head) -> Self {
        Self::Header { format: FORMAT, after }
    }

    /// `None` for a blank line. A byte order mark and the line's end are ignored.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, Unreadable> {
        #[derive(Deserialize)]
        struct AnyHeader {
            format: u64,
        }

        if bytes.len() > MAX_LINE_BYTES {
            return Err(Unreadable::TooLong);
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
        if bytes.is_empty() {
            return Ok(None);
        }
        match serde_json::from_slice(bytes) {
            Ok(Self::Header { format, .. }) if format != FORMAT => Err(Unreadable::Format(format)),
            Ok(line) => Ok(Some(line)),
            Err(error) => Err(match serde_json::from_slice(bytes) {
                Ok(AnyHeader { format }) if format != FORMAT => Unreadable::Format(format),
                _ => {
                    let cause = error.to_string().replace(" at line 1 column ", " at column ");
                    Unreadable::Malformed(text::head(&cause, 200).to_owned())
                }
            }),
        }
    }

    /// The line as JSON, with a trailing newline.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec(self).expect("a line is only strings and numbers");
        bytes.push(b'\n');
        bytes
    }
}

mod base64_text {
    use base64::Engine as _;
    use base64::engine::general_purpose::STANDARD;
    use serde::{Deserialize as _, Deserializer, Serializer, de};

    pub(super) fn serialize<S: Serializer>(bytes: &[u8], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&STANDARD.encode(bytes))
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        let bytes = STANDARD.decode(String::deserialize(from)?);
        bytes.map_err(|_| de::Error::custom("the details are not base64"))
    }
}
