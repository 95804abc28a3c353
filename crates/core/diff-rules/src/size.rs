//! Measures a change by what a reviewer must read of it.

use crate::{Change, RepoPath, Stats, Surroundings, protected};

/// A reviewer has to agree that a file goes, and need not read it.
const LINES_FOR_A_DELETION: u64 = 5;

pub(crate) struct Size {
    pub(crate) stats: Stats,
    /// The counted lines that a rename takes unchanged into another kind of file.
    pub(crate) carried_lines: u64,
}

/// Reviews fold generated files away, so `trust_generated` is only for work that a person wants.
pub(crate) fn measure(changes: &[Change], around: &Surroundings, trust_generated: bool) -> Size {
    let is_generated = |path| trust_generated && around.generated.contains(path);
    let is_lock_file = |path: &RepoPath| protected::is_lock_file(&path.folded());
    let renamed_away = around.renamed_away();
    let (mut stats, mut carried_lines) = (Stats::default(), 0);
    for change in changes.iter().filter(|change| !renamed_away.contains(&change.path)) {
        let (from, edit) = match around.renames.get(&change.path) {
            Some(rename) => (&rename.from, &rename.edit),
            None => (&change.path, change),
        };
        let read = if around.changes_kind(from, &change.path) { change } else { edit };
        let ((added, _), (edited, removed)) = (read.line_counts(), edit.line_counts());
        stats.files += 1;
        stats.added_lines += added;
        stats.removed_lines += removed;
        stats.added_bytes += read.added_bytes();
        let ends = [from, &change.path];
        if ends.into_iter().all(is_lock_file) {
            stats.lock_file_lines += added + removed;
        } else if !ends.into_iter().all(is_generated) {
            carried_lines += added.saturating_sub(edited);
            stats.counted_lines += match change.new {
                Some(_) => added + removed,
                None => removed.min(LINES_FOR_A_DELETION),
            };
        }
    }
    Size { stats, carried_lines }
}
