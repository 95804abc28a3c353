//! The arguments of the tools that run in a sandbox. Each type parses a call, and its derived
//! schema is what the model is shown: **the doc comments here are sent to the model.**
//!
//! Keywords that start with `x-` are for agent-loop's registry, and the model never sees them:
//!
//! | Keyword | Meaning |
//! |---|---|
//! | `x-recorded` | Steps and the audit log may keep this text. Of any other they keep the size |
//! | `x-expected` | What to tell a model that gave the wrong type |
//! | `x-zero-as-one` | A 0 has only one reading, and is taken as 1 |

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Runs one program, with no shell, no network and empty input. Returns its exit status and output;
/// long output loses its middle. Every process that it started is killed when it ends.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// The program and its arguments: ["git", "diff"].
    #[schemars(extend(
        "x-recorded" = true,
        "x-expected" = "an array of strings, one for each argument, since there is no shell",
    ))]
    pub argv: Vec<String>,
    /// The folder to run in. Default: the workspace.
    #[schemars(extend("x-recorded" = true))]
    pub cwd: Option<String>,
    /// Kill it sooner than the operator's limit.
    #[schemars(extend("x-zero-as-one" = true))]
    pub timeout_seconds: Option<NonZeroU32>,
}

/// Shows a text file with line numbers, which are not part of the file. Read a long file in ranges.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// The file, relative to the workspace.
    #[schemars(extend("x-recorded" = true))]
    pub path: String,
    /// The first line to show, counting from 1.
    #[schemars(extend("x-zero-as-one" = true))]
    pub start_line: Option<NonZeroU32>,
    /// The last line to show.
    pub end_line: Option<NonZeroU32>,
}

/// Creates a file or replaces all of it. To change part of a file, use `edit`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// The file, relative to the workspace.
    #[schemars(extend("x-recorded" = true))]
    pub path: String,
    /// The whole text of the file.
    pub content: String,
}

/// Replaces exact text in a file and changes nothing else. `old` must occur exactly once, so
/// include enough of the text around it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// The file, relative to the workspace.
    #[schemars(extend("x-recorded" = true))]
    pub path: String,
    /// The text as it is, with its indentation.
    pub old: String,
    /// What to put in its place.
    pub new: String,
    /// Replace every occurrence.
    pub replace_all: Option<bool>,
}

/// Finds matching lines, with their paths and numbers. Skips files that git ignores.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A regular expression, as for ripgrep.
    #[schemars(extend("x-recorded" = true))]
    pub pattern: String,
    /// A file or folder. Default: the workspace.
    #[schemars(extend("x-recorded" = true))]
    pub path: Option<String>,
    /// Only files that match this, such as `*.py`.
    #[schemars(extend("x-recorded" = true))]
    pub glob: Option<String>,
}

/// Lists what is in a folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// The folder; `.` for the workspace.
    #[schemars(extend("x-recorded" = true))]
    pub path: String,
}
