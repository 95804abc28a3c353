//! The rules that judge a proposed change: pass it, hold it for a person, or refuse it.
//!
//! Nothing here does I/O. `airlock-quarantine` turns a bundle into the changes that are judged,
//! and `docs/checks.md` describes each rule.

mod globs;
mod path;
mod rule;
mod settings;
mod unicode;

pub use globs::{GlobError, PathScope, ProtectedGlobs};
pub use path::RepoPath;
pub use rule::{Level, Rule};
pub use settings::{Levels, Settings};
