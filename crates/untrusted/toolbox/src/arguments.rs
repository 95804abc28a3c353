//! The arguments of the tools that run in a sandbox. Each type parses a call, and its derived
//! schema is what the model is shown: **the doc comments here are sent to the model,** with every
//! request. An argument whose name says it all has none.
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

/// Runs a program, and kills what it leaves running. For a shell line: ["bash", "-c", "a | b"].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    #[schemars(extend(
        "x-recorded" = true,
        "x-expected" = "an array of strings, one for each argument",
    ))]
    pub argv: Vec<String>,
    pub stdin: Option<String>,
    #[schemars(extend("x-recorded" = true))]
    pub cwd: Option<String>,
    #[schemars(extend("x-zero-as-one" = true))]
    pub timeout_seconds: Option<NonZeroU32>,
    /// Leaves it running under this name. An empty argv stops it.
    #[schemars(extend("x-recorded" = true))]
    pub server: Option<String>,
    /// Runs it on the code without your changes.
    pub on_base: Option<bool>,
    // Set by the runner when a model reads the result: less is shown, and a file has the whole.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[schemars(skip)]
    pub brief: bool,
}

/// Shows a file with line numbers, or a part of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    #[schemars(extend("x-recorded" = true))]
    pub path: String,
    #[schemars(extend("x-zero-as-one" = true))]
    pub start_line: Option<NonZeroU32>,
    pub end_line: Option<NonZeroU32>,
    /// Only lists its definitions.
    pub outline: Option<bool>,
    /// Only this definition, as Class.method.
    #[schemars(extend("x-recorded" = true))]
    pub symbol: Option<String>,
}

/// Creates a file or replaces all of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    #[schemars(extend("x-recorded" = true))]
    pub path: String,
    pub content: String,
}

/// Replaces exact text, which must occur once in the file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    #[schemars(extend("x-recorded" = true))]
    pub path: String,
    pub old: String,
    pub new: String,
    pub replace_all: Option<bool>,
}

/// Finds lines by regular expression, as ripgrep does.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    #[schemars(extend("x-recorded" = true))]
    pub pattern: String,
    #[schemars(extend("x-recorded" = true))]
    pub path: Option<String>,
    #[schemars(extend("x-recorded" = true))]
    pub glob: Option<String>,
    /// Lines around each match.
    #[schemars(extend("x-expected" = "a whole number of lines"))]
    pub context: Option<u32>,
}

/// Lists a folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    #[schemars(extend("x-recorded" = true))]
    pub path: String,
}
