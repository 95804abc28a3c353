//! The `runs` table.

mod publisher;

pub use publisher::{is_leased, last_pushed_commit};
