use crate::RepoPath;

/// One path that differs between the base and the proposal. A rename is two changes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: RepoPath,
    /// `None` if the path is new.
    pub old: Option<Version>,
    /// `None` if the path is deleted.
    pub new: Option<Version>,
    /// Binary content is split into lines too, so that it can be searched for secrets.
    pub added: Vec<Line>,
    pub removed: u64,
}

/// Two changes that move a file. The rules on paths see both, and the limits see only the edit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Rename {
    pub from: RepoPath,
    /// From what the old path had to what the new one has.
    pub edit: Change,
}

/// What a path holds on one side of a change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Version {
    pub mode: Mode,
    /// A file's bytes or a link's target. Empty for a submodule.
    pub content: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Submodule,
}

/// An added line, without its line feed. Bytes that are not UTF-8 read as U+FFFD.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    /// Its place in the new file, from 1.
    pub number: u64,
    pub text: String,
}

impl Version {
    pub fn size(&self) -> u64 {
        self.content.len() as u64
    }

    /// Whether there is a NUL byte anywhere. Git looks only at the start, which padding defeats.
    pub fn is_binary(&self) -> bool {
        self.content.contains(&0)
    }
}

impl Change {
    /// Whether the change leaves binary content at its path.
    pub fn is_binary(&self) -> bool {
        self.new.as_ref().is_some_and(Version::is_binary)
    }

    pub(crate) fn modes(&self) -> (Option<Mode>, Option<Mode>) {
        (self.old.as_ref().map(|old| old.mode), self.new.as_ref().map(|new| new.mode))
    }

    /// Lines of text added and removed. Binary content has none.
    pub(crate) fn line_counts(&self) -> (u64, u64) {
        let was_binary = self.old.as_ref().is_some_and(Version::is_binary);
        let added = if self.is_binary() { 0 } else { self.added.len() as u64 };
        (added, if was_binary { 0 } else { self.removed })
    }

    pub(crate) fn added_bytes(&self) -> u64 {
        match &self.new {
            Some(new) if self.old.as_ref() == Some(new) => 0,
            Some(new) if new.is_binary() => new.size(),
            _ => self.added.iter().map(|line| line.text.len() as u64 + 1).sum(),
        }
    }
}
