//! Each record's hash covers the one before it, so the latest hash commits to the whole log.

use std::fmt;
use std::str::FromStr;

use airlock_domain::Digest;
use serde::{Deserialize, Serialize};

/// The unencrypted fields of a record that its writer supplies.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// The Postgres role that wrote it.
    pub writer: String,
    pub who: String,
    pub what: String,
    pub outcome: String,
    pub task: Option<String>,
    pub run: Option<i64>,
}

impl Event {
    pub(crate) fn digest(&self) -> Digest {
        // The `=` makes `Some("")` hash differently from `None`.
        let task = self.task.as_ref().map(|task| format!("={task}")).unwrap_or_default();
        let run = self.run.map(|run| format!("={run}")).unwrap_or_default();
        let Self { writer, who, what, outcome, .. } = self;
        Digest::of_fields(["airlock-audit-1 event", writer, who, what, outcome, &task, &run])
    }
}

/// A position in the chain: a record's number and its hash, written `NUMBER:HASH`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Head {
    pub seq: u64,
    pub hash: Digest,
}

impl Head {
    /// The head of an empty log.
    pub fn origin() -> Self {
        Self { seq: 0, hash: Digest::of("") }
    }

    /// The head after one more record. `details` is the digest of its ciphertext.
    pub fn next(&self, at: &str, event: &Event, details: &Digest) -> Self {
        let (previous, event) = (self.to_string(), event.digest());
        let fields = ["airlock-audit-1 record", &previous, at, event.as_str(), details.as_str()];
        Self { seq: self.next_seq(), hash: Digest::of_fields(fields) }
    }

    pub fn next_seq(&self) -> u64 {
        self.seq.saturating_add(1)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("expected a head as a pull request quotes it: a number, a colon and 64 hexadecimal digits")]
pub struct BadHead;

impl FromStr for Head {
    type Err = BadHead;

    fn from_str(text: &str) -> Result<Self, BadHead> {
        let (seq, hash) = text.trim().split_once(':').ok_or(BadHead)?;
        let seq = seq.parse().map_err(|_| BadHead)?;
        Ok(Self { seq, hash: hash.parse().map_err(|_| BadHead)? })
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.seq, self.hash)
    }
}

impl TryFrom<String> for Head {
    type Error = BadHead;

    fn try_from(text: String) -> Result<Self, BadHead> {
        text.parse()
    }
}

impl From<Head> for String {
    fn from(head: Head) -> Self {
        head.to_string()
    }
}
