//! What the rules need to know of a tree beyond its changed files.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    Change, Mode, Node, Rename, RepoPath, Settings, Version, dependencies, hidden, protected,
    unicode,
};

/// Git LFS reads no more of a file than this when it looks for a pointer.
const MAX_POINTER_BYTES: usize = 1024;

/// The folders that lead to a changed file, as they were and as they will be.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Surroundings {
    /// The files and folders directly in them, in the base.
    pub before: BTreeSet<RepoPath>,
    /// The same, after the change.
    pub after: BTreeSet<RepoPath>,
    /// The changed paths that `.gitattributes` hands to Git LFS.
    pub in_lfs: BTreeSet<RepoPath>,
    /// The changed paths that the base's `.gitattributes` marks as `linguist-generated`.
    pub generated: BTreeSet<RepoPath>,
    /// By the new path.
    pub renames: BTreeMap<RepoPath, Rename>,
    /// The lock files of the changed manifests, after the change.
    pub lock_files: BTreeMap<RepoPath, Vec<u8>>,
    /// The whole tree after the change, if that leaves a new or changed link. Otherwise empty.
    pub tree: BTreeMap<RepoPath, Node>,
}

impl Surroundings {
    /// The old paths of the renamed files.
    pub(crate) fn renamed_away(&self) -> BTreeSet<&RepoPath> {
        self.renames.values().map(|rename| &rename.from).collect()
    }

    /// Whether a rename is shown and judged as a new file, because its name gives the content a
    /// meaning that nobody has reviewed.
    pub fn is_read_whole(&self, from: &RepoPath, to: &RepoPath, settings: &Settings) -> bool {
        let (old, new) = (from.folded(), to.folded());
        settings.guards(to)
            || self.changes_kind(from, to)
            || hidden::is_snapshot(&old) != hidden::is_snapshot(&new)
    }

    /// Whether a rename makes a file of another type, or an ordinary one of what nobody had to read.
    pub(crate) fn changes_kind(&self, from: &RepoPath, to: &RepoPath) -> bool {
        let (old, new) = (from.folded(), to.folded());
        protected::extension(&old) != protected::extension(&new)
            || (protected::is_lock_file(&old) && !protected::is_lock_file(&new))
            || (self.generated.contains(from) && !self.generated.contains(to))
    }

    /// The edit of a file that was renamed to `path`, unless it is read whole.
    pub(crate) fn edit_of_moved(&self, path: &RepoPath, settings: &Settings) -> Option<&Change> {
        let Rename { from, edit } = self.renames.get(path)?;
        (!self.is_read_whole(from, path, settings)).then_some(edit)
    }

    /// Whether a manifest only changes folder, and keeps its lock file if it has one.
    pub(crate) fn only_moves_manifest(&self, Rename { from, edit }: &Rename) -> bool {
        let nearest = |manifest, among: &BTreeSet<_>| {
            dependencies::lock_files_of(manifest).into_iter().find(|lock| among.contains(lock))
        };
        let lock = nearest(&edit.path, &self.after);
        let lock_was = lock.as_ref().map(|it| self.renames.get(it).map_or(it, |it| &it.from));
        let (old, new) = (from.folded(), edit.path.folded());
        protected::file_name(&old) == protected::file_name(&new)
            && dependencies::is_manifest(&old)
            && dependencies::is_manifest(&new)
            && nearest(from, &self.before).as_ref() == lock_was
    }

    /// Pairs of a new path and another that macOS or Windows would treat as the same.
    pub(crate) fn collisions(&self) -> Vec<(&RepoPath, &RepoPath)> {
        let key = |path: &RepoPath| unicode::caseless(&String::from_utf8_lossy(path.as_bytes()));
        let (old, new): (Vec<_>, Vec<_>) =
            self.after.iter().partition(|path| self.before.contains(path));
        let mut taken: BTreeMap<_, _> = old.into_iter().map(|path| (key(path), path)).collect();
        let with_rival = |path| Some((path, taken.insert(key(path), path)?));
        new.into_iter().filter_map(with_rival).collect()
    }

    /// Whether the change puts content where git expects a pointer. A file that was stored that
    /// way already is made no worse by an edit.
    pub(crate) fn bypasses_lfs(&self, change: &Change) -> bool {
        let is_content = |version: &Version| {
            matches!(version.mode, Mode::File | Mode::Executable)
                && !version.content.is_empty()
                && !is_pointer(&version.content)
        };
        self.in_lfs.contains(&change.path)
            && change.new.as_ref().is_some_and(is_content)
            && !change.old.as_ref().is_some_and(is_content)
    }
}

fn is_pointer(content: &[u8]) -> bool {
    content.len() < MAX_POINTER_BYTES && content.starts_with(b"version https://git-lfs.github.com/")
}
