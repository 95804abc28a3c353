//! Reads the workspace's files and their metadata. Paths are relative to it.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use airlock_toolbox::WORKSPACE;
use anyhow::Result;

use super::entry::{listed, path_of};
use super::own;

/// Publisher reads no larger file.
pub(super) const MAX_FILE_BYTES: u64 = 32 << 20;

/// Differs once a file has been written or replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp(u64, u64, i64, i64);

impl Stamp {
    pub(super) fn of(path: &Path) -> Option<Self> {
        about(path).map(|it| Self(it.ino(), it.len(), it.ctime(), it.ctime_nsec()))
    }
}

pub(super) fn at(path: &Path) -> PathBuf {
    Path::new(WORKSPACE).join(path)
}

pub(super) fn about(path: &Path) -> Option<Metadata> {
    at(path).symlink_metadata().ok()
}

pub(super) fn size(path: &Path) -> u64 {
    about(path).map_or(0, |it| it.len())
}

/// Whether git could store it: a file or a link, with no link on the way to it.
pub(super) fn is_storable(path: &Path) -> bool {
    let place = at(path);
    about(path).is_some_and(|it| it.is_file() || it.is_symlink())
        && place.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|it| it == folder))
}

/// Of a regular file that is small enough to be proposed.
pub(super) fn content(path: &Path) -> Option<Vec<u8>> {
    about(path).filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)?;
    fs::read(at(path)).ok()
}

/// Those of the storable `paths` that an ignore rule covers, whether they are tracked or not.
pub(super) fn ignored<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<PathBuf>> {
    // With the prefix, no name can pass for pathspec magic.
    let storable = paths.into_iter().filter(|path| is_storable(path));
    let asked = listed(storable.map(|path| Path::new(".").join(path)));
    if asked.is_empty() {
        return Ok(Vec::new());
    }
    let found =
        own("check-ignore", &["--no-index", "-z", "--stdin"]).or_status_1().fields(&asked)?;
    Ok(found.iter().filter_map(|name| name.strip_prefix(b"./")).map(path_of).collect())
}
