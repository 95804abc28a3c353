//! Tells the new files that were probably never meant for a pull request.

use std::path::Path;

use super::entry::Entry;

const ENDINGS: &[&str] = &[
    "~",
    ".bak",
    ".backup",
    ".bk",
    ".old",
    ".orig",
    ".rej",
    ".save",
    ".swo",
    ".swp",
    ".tmp",
    ".temp",
    ".log",
    ".pid",
    ".prof",
    ".pyc",
    ".o",
    ".tsbuildinfo",
];
const NAMES: &[&str] = &[
    ".coverage",
    ".ds_store",
    ".eslintcache",
    "a.out",
    "coverage.out",
    "coverage.xml",
    "junit.xml",
    "nohup.out",
    "out.txt",
    "output.txt",
];
const FOLDERS: &[&str] = &[
    "__pycache__",
    ".mypy_cache",
    ".nyc_output",
    ".pytest_cache",
    ".ruff_cache",
    "htmlcov",
    "node_modules",
];
/// The first word of a throwaway file's name, at the top of the repository.
const SCRATCH_WORDS: &[&str] = &["debug", "repro", "reproduce", "scratch", "temp", "tmp"];

/// `entry` is one of `all` that the change has.
pub(super) fn is_likely(entry: &Entry, all: &[Entry]) -> bool {
    let (None, Some(new)) = (&entry.old, &entry.new) else { return false };
    // Whatever suffix `sed -i` or `cp` was given.
    let is_backup_of = |other: &Entry| {
        other.new.is_some()
            && other.old.as_ref().is_some_and(|old| old.id == new.id)
            && entry
                .path
                .as_os_str()
                .as_encoded_bytes()
                .starts_with(other.path.as_os_str().as_encoded_bytes())
    };
    has_telling_name(&entry.path) || all.iter().any(is_backup_of)
}

fn has_telling_name(path: &Path) -> bool {
    let path = path.to_string_lossy().to_ascii_lowercase();
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let first_word = name.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
        || NAMES.contains(&name)
        || folders
            .split('/')
            .any(|folder| FOLDERS.contains(&folder) || folder.ends_with(".egg-info"))
        || folders.is_empty() && SCRATCH_WORDS.contains(&first_word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_can_give_a_leftover_away() {
        for name in
            ["a.txt.bak", "src/a.c.orig", "a.py~", "pkg/__pycache__/a", "repro_12.py", "tmp.sh"]
        {
            assert!(has_telling_name(Path::new(name)), "{name}");
        }
        for name in
            ["bak.txt", "src/debug.rs", "template.html", "changelog", "src/old.rs", "go.mod"]
        {
            assert!(!has_telling_name(Path::new(name)), "{name}");
        }
    }
}
