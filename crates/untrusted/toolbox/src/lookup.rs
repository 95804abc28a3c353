//! What the toolbox finds when it looks for a program.

use serde::{Deserialize, Serialize};

/// The most paths in one [`Response::Tree`](crate::Response::Tree).
pub const MAX_ENTRIES: usize = 1000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Program {
    /// Neither in `PATH` nor a file of the base commit.
    Unknown,
    /// In `PATH`: the file that the name leads to, through any links.
    Installed(String),
    /// A file of the base commit, unchanged.
    Unchanged,
    /// A file of the base commit, with the text that it has now.
    Edited(String),
}
