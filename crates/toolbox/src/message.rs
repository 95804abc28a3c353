//! What the host asks and what the toolbox answers.

use airlock_domain::{CommitId, TreeId};
use serde::{Deserialize, Serialize};

use crate::{Attempt, Attempted, Outcome, Tool};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Request {
    Facts,
    Attempt(Attempt),
    /// Checks out `base` from the git pack that follows. `shallow` lists the commits whose parents
    /// the pack lacks.
    Load {
        base: CommitId,
        shallow: Vec<CommitId>,
    },
    Tool(Tool),
    /// Reads `AGENTS.md`, or else `CLAUDE.md`, from the base commit.
    Instructions,
    /// Streams the changed, unignored files out as a git bundle of one commit on the base.
    Bundle,
    /// Applies the bundle that follows to a freshly loaded workspace, as uncommitted changes.
    Restore,
    /// Lists the files in which the last bundle's tree differs from the base.
    ChangedPaths,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Response {
    Done,
    Facts(Facts),
    Attempt(Attempted),
    Tool(Outcome),
    Instructions(Option<Instructions>),
    /// Follows the bundle's chunks. `None`, after no chunks, when nothing changed.
    Bundle(Option<Change>),
    /// `None` when there are too many to list.
    ChangedPaths(Option<Vec<String>>),
    /// The request failed, and the toolbox can take another.
    Failed(String),
}

/// What the toolbox sees of its own containment.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    pub protocol: u32,
    pub uid: u32,
    pub gid: u32,
    /// The union of the effective, permitted, inheritable and bounding sets.
    pub capabilities: u64,
    pub no_new_privileges: bool,
    pub seccomp: bool,
    pub root_read_only: bool,
    /// The network interfaces that are up.
    pub interfaces: Vec<String>,
    /// The names of the environment's variables.
    pub environment: Vec<String>,
}

/// The one commit in a bundle.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Change {
    pub commit: CommitId,
    pub tree: TreeId,
}

/// A repository's instructions for agents.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Instructions {
    pub path: String,
    pub text: String,
    /// Whether the file goes on after `text`.
    pub truncated: bool,
}
