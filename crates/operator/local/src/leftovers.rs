//! Scratch folders that are cleaned up later if their process is killed.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt as _;
use std::path::Path;

use tempfile::TempDir;

use crate::folder::{PREFIX, scratch_folder};

/// Locked for as long as the folder's process lives.
const LOCK: &str = ".in-use";

/// A scratch folder. If it is never dropped, the next one that is made removes it.
pub struct ClaimedFolder {
    folder: TempDir,
    _lock: File,
}

impl ClaimedFolder {
    pub fn new() -> io::Result<Self> {
        let claimed = Self::claim(scratch_folder()?)?;
        claimed.path().parent().into_iter().for_each(remove_abandoned);
        Ok(claimed)
    }

    fn claim(folder: TempDir) -> io::Result<Self> {
        // It gets its name only once it is locked.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        Ok(Self { _lock: lock.persist(folder.path().join(LOCK))?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Only this user's own folders, and never through a link: others can write in `parent`.
fn remove_abandoned(parent: &Path) {
    let user = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|about| about.is_dir() && about.uid() == user)
            && let Ok(lock) = File::open(entry.path().join(LOCK))
            && lock.try_lock().is_ok()
        {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_folder_whose_lock_is_free_is_removed() {
        let parent = TempDir::new().unwrap();
        let make = || TempDir::with_prefix_in(PREFIX, &parent).unwrap();
        let (live, abandoned, kept_logs) = (ClaimedFolder::claim(make()).unwrap(), make(), make());
        let elsewhere = TempDir::new().unwrap();
        for folder in [&abandoned, &elsewhere] {
            fs::write(folder.path().join(LOCK), "").unwrap();
        }
        let link = parent.path().join(format!("{PREFIX}link"));
        std::os::unix::fs::symlink(&elsewhere, &link).unwrap();

        remove_abandoned(parent.path());
        let left = [live.path(), abandoned.path(), kept_logs.path(), &link].map(Path::exists);
        assert_eq!(left, [true, false, true, true]);
    }
}
