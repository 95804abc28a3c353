//! One sandbox's copies of its layers, for a root that may not mount, as in most containers.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _, chown};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use airlock_toolbox::layer::Slot;
use tempfile::TempDir;

use super::command::PATH;
use crate::spec::NOBODY;

/// Open to every user, and usually on the cache's disk, where a hard link will do for a copy.
const PARENT: &str = "/var/tmp";
const PREFIX: &str = "airlock-layers-";
/// A new folder is not locked for a moment.
const ABANDONED_AFTER: Duration = Duration::from_mins(1);

/// Dropping it removes them.
pub(super) struct Copies {
    folder: TempDir,
    _lock: File,
}

impl Copies {
    /// An empty folder that only root can write, and only `nobody` besides can enter.
    pub(super) fn create() -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in(PARENT)?;
        let lock = File::open(folder.path())?;
        lock.lock_shared()?;
        chown(folder.path(), None, Some(NOBODY))?;
        fs::set_permissions(folder.path(), Permissions::from_mode(0o710))?;
        Ok(Self { folder, _lock: lock })
    }

    pub(super) fn path(&self, slot: Slot) -> PathBuf {
        self.folder.path().join(slot.name())
    }

    pub(super) fn fill(&self, layers: &[(Slot, PathBuf)]) -> io::Result<()> {
        remove_abandoned();
        let device = fs::metadata(self.folder.path())?.dev();
        for (slot, files) in layers {
            let target = self.path(*slot);
            // Even on one disk, a link cannot cross from one mount to another.
            if fs::metadata(files)?.dev() != device || copy("-al", files, &target).is_err() {
                _ = fs::remove_dir_all(&target);
                copy("-a", files, &target)?;
            }
        }
        Ok(())
    }
}

fn copy(options: &str, from: &Path, to: &Path) -> io::Result<()> {
    let output =
        Command::new("cp").env_clear().env("PATH", PATH).arg(options).args([from, to]).output()?;
    if output.status.success() {
        return Ok(());
    }
    Err(io::Error::other(format!("cannot copy a layer to {PARENT}; is there room?")))
}

/// Removes what a process left there when it ended.
fn remove_abandoned() {
    let is_old_and_ours = |about: fs::Metadata| {
        let age = about.modified().ok().and_then(|at| at.elapsed().ok());
        about.is_dir() && about.uid() == 0 && age.is_some_and(|age| age > ABANDONED_AFTER)
    };
    for found in fs::read_dir(PARENT).into_iter().flatten().flatten() {
        if found.file_name().to_string_lossy().starts_with(PREFIX)
            && found.metadata().is_ok_and(is_old_and_ours)
            && File::open(found.path()).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            _ = fs::remove_dir_all(found.path());
        }
    }
}
