//! From the columns of the audit tables to the types of the format.

use std::str::FromStr;

use airlock_audit::Head;
use chrono::{DateTime, SecondsFormat, Utc};

/// The `Event` in a row that has the columns of `audit`. Each query has a row type of its own.
macro_rules! event {
    ($row:ident) => {
        airlock_audit::Event {
            writer: $row.writer,
            who: $row.who,
            what: $row.what,
            outcome: $row.outcome,
            task: $row.task_id,
            run: $row.run_id,
        }
    };
}
pub(super) use event;

pub(super) struct Seal {
    pub(super) seq: i64,
    pub(super) hash: String,
}

impl Seal {
    pub(super) fn head(self) -> sqlx::Result<Head> {
        head(self.seq, &self.hash)
    }
}

/// The chain covers this text, so its form can never change.
pub(super) fn at(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Micros, true)
}

pub(super) fn head(seq: i64, hash: &str) -> sqlx::Result<Head> {
    // The tables allow no number below 1.
    Ok(Head { seq: seq.cast_unsigned(), hash: parsed(hash)? })
}

pub(super) fn parsed<T>(text: &str) -> sqlx::Result<T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    text.parse().map_err(|error: T::Err| sqlx::Error::Decode(error.into()))
}
