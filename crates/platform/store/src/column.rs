//! Values as Postgres can hold them.

mod versioned;

use std::borrow::Cow;

pub use versioned::{Unreadable, Versioned};

/// Far above any real count, and low enough that sums of counts cannot overflow a `bigint`.
const MAX_COUNT: u64 = 1 << 48;

pub fn count(value: u64) -> i64 {
    value.min(MAX_COUNT).cast_signed()
}

pub fn from_count(stored: i64) -> u64 {
    stored.try_into().unwrap_or(0)
}

/// A `text` column refuses NUL, which people's text can have.
pub fn text(value: &str) -> Cow<'_, str> {
    if value.contains('\0') { value.replace('\0', "\u{fffd}").into() } else { value.into() }
}
