//! From the columns of the audit tables to the types of the format.

use std::str::FromStr;

use airlock_audit::{Event, Head};
use chrono::{DateTime, SecondsFormat, Utc};
use sqlx::Row as _;
use sqlx::postgres::PgRow;

pub(super) fn event(row: &PgRow) -> sqlx::Result<Event> {
    Ok(Event {
        writer: row.try_get("writer")?,
        who: row.try_get("who")?,
        what: row.try_get("what")?,
        outcome: row.try_get("outcome")?,
        task: row.try_get("task_id")?,
        run: row.try_get("run_id")?,
    })
}

/// The chain covers this text, so its form can never change.
pub(super) fn at(row: &PgRow) -> sqlx::Result<String> {
    Ok(row.try_get::<DateTime<Utc>, _>("at")?.to_rfc3339_opts(SecondsFormat::Micros, true))
}

pub(super) fn head(row: &PgRow) -> sqlx::Result<Head> {
    Ok(Head { seq: number(row, "seq")?, hash: parsed(row, "hash")? })
}

/// The tables allow no number below 1.
pub(super) fn number(row: &PgRow, column: &str) -> sqlx::Result<u64> {
    row.try_get(column).map(i64::cast_unsigned)
}

pub(super) fn parsed<T>(row: &PgRow, column: &str) -> sqlx::Result<T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static>,
{
    let text: &str = row.try_get(column)?;
    text.parse().map_err(|error: T::Err| sqlx::Error::Decode(error.into()))
}
