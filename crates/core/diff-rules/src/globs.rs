//! Lists of globs. A list that permits matches exactly; a list that forbids matches every spelling.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{RepoPath, unicode};

/// A pattern that is not a glob, or that could never match a file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{pattern:?} is not a usable path pattern: {reason}")]
pub struct GlobError {
    pattern: String,
    reason: String,
}

/// The paths that something may touch, as globs from the root of the repository.
///
/// `*` does not cross `/`, `**` does, and case matters. An empty scope contains nothing.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct PathScope {
    patterns: Vec<String>,
    set: GlobSet,
}

impl PathScope {
    pub fn new(patterns: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, GlobError> {
        let patterns: Vec<String> = patterns.into_iter().map(Into::into).collect();
        let mut builder = GlobSetBuilder::new();
        for pattern in &patterns {
            let error = |reason: String| GlobError { pattern: pattern.clone(), reason };
            if pattern.split('/').any(|part| matches!(part, "" | "." | "..")) {
                let advice = "write it from the repository's root, like \"docs/**\" for a folder";
                return Err(error(advice.to_owned()));
            }
            let glob = GlobBuilder::new(pattern).literal_separator(true).build();
            builder.add(glob.map_err(|cause| error(cause.kind().to_string()))?);
        }
        let set = builder.build().map_err(|cause| GlobError {
            pattern: patterns.join(", "),
            reason: cause.kind().to_string(),
        })?;
        Ok(Self { patterns, set })
    }

    pub fn contains(&self, path: &RepoPath) -> bool {
        self.set.is_match(OsStr::from_bytes(path.as_bytes()))
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }
}

impl TryFrom<Vec<String>> for PathScope {
    type Error = GlobError;

    fn try_from(patterns: Vec<String>) -> Result<Self, GlobError> {
        Self::new(patterns)
    }
}

impl From<PathScope> for Vec<String> {
    fn from(scope: PathScope) -> Self {
        scope.patterns
    }
}

impl PartialEq for PathScope {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Eq for PathScope {}

impl std::fmt::Debug for PathScope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.patterns.fmt(f)
    }
}

/// Globs like those of a [`PathScope`], matched without regard to case or Unicode form.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct ProtectedGlobs {
    written: PathScope,
    folded: PathScope,
}

impl ProtectedGlobs {
    pub fn patterns(&self) -> &[String] {
        self.written.patterns()
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }
    pub fn contains(&self, path: &RepoPath) -> bool {
        self.written.contains(path) || self.folded.set.is_match(path.folded())
    }
}

impl TryFrom<Vec<String>> for ProtectedGlobs {
    type Error = GlobError;

    fn try_from(patterns: Vec<String>) -> Result<Self, GlobError> {
        let written = PathScope::new(patterns)?;
        let folded = PathScope::new(written.patterns.iter().map(|glob| unicode::fold(glob)))?;
        Ok(Self { written, folded })
    }
}

impl From<ProtectedGlobs> for Vec<String> {
    fn from(globs: ProtectedGlobs) -> Self {
        globs.written.patterns
    }
}
