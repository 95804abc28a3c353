//! Swaps the workspace for a pristine one and back. Everything moves by renaming, so ignored files,
//! times and the model's own git state neither colour the pristine copy nor get lost.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use airlock_toolbox::WORKSPACE;
use anyhow::{Context, Result, ensure};

use super::{Repository, model_dir};

/// Where things wait during a swap.
fn staging() -> PathBuf {
    Path::new(WORKSPACE).join(".airlock-aside")
}

/// Where they wait between swaps: on the same file system, yet out of sight of test runners.
fn shelf() -> PathBuf {
    model_dir().join("aside")
}

impl Repository {
    pub(crate) fn set_aside(&mut self) -> Result<()> {
        ensure!(!self.is_aside, "the workspace is already set aside");
        fs::create_dir(staging())?;
        if let Err(error) = move_entries(Path::new(WORKSPACE), &staging()) {
            unstage()?;
            return Err(error).context("cannot set the workspace aside");
        }
        if let Err(error) = self.check_out() {
            discard_and_unstage()?;
            return Err(error);
        }
        fs::rename(staging(), shelf())?;
        self.is_aside = true;
        Ok(())
    }

    pub(crate) fn bring_back(&mut self) -> Result<()> {
        ensure!(self.is_aside, "the workspace is not set aside");
        fs::rename(shelf(), staging()).context("a command removed what was set aside")?;
        discard_and_unstage()?;
        self.is_aside = false;
        Ok(())
    }
}

fn discard_and_unstage() -> io::Result<()> {
    entries(Path::new(WORKSPACE))?.iter().try_for_each(|entry| remove(entry))?;
    unstage()
}

fn unstage() -> io::Result<()> {
    move_entries(&staging(), Path::new(WORKSPACE))?;
    fs::remove_dir(staging())
}

fn move_entries(from: &Path, to: &Path) -> io::Result<()> {
    let destination = |entry: &Path| to.join(entry.file_name().unwrap_or_default());
    entries(from)?.iter().try_for_each(|entry| fs::rename(entry, destination(entry)))
}

/// What `folder` holds, apart from the staging folder.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    paths.filter(|path| !path.as_ref().is_ok_and(|path| *path == staging())).collect()
}

/// Removes a file or a tree if it exists, also one with read-only folders, as Go leaves.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Ok(found) if found.is_dir() => {
            fs::set_permissions(path, Permissions::from_mode(0o700))?;
            entries(path)?.iter().try_for_each(|entry| remove(entry))?;
            fs::remove_dir(path)
        }
        _ => fs::remove_file(path),
    }
}
