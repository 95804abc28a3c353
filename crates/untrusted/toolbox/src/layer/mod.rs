//! A layer of an environment, as the tar in which it travels and is stored.
//!
//! A sandbox writes that tar, and a Docker engine later unpacks it as root. So only a small part of
//! the format is accepted, and each entry has exactly one spelling: what [`check`] has passed, no
//! other parser can read differently.

mod entry;
mod rules;
#[cfg(test)]
mod tests;

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{PermissionsExt as _, symlink};
use std::path::Path;
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use serde::{Deserialize, Serialize};

pub use self::entry::{END, Entry, Kind, padding};
use self::rules::Seen;
pub use self::rules::leads_out;

/// Where a sandbox sees its layers.
pub const ROOT: &str = "/opt/airlock";

/// The place of a layer in an environment.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Slot {
    /// Toolchains.
    Tools,
    /// What the manifests and lock files name.
    Deps,
    /// What is made from one repository's source.
    Warm,
}

impl Slot {
    pub const ALL: [Self; 3] = [Self::Tools, Self::Deps, Self::Warm];

    pub fn path(self) -> &'static str {
        match self {
            Self::Tools => "/opt/airlock/tools",
            Self::Deps => "/opt/airlock/deps",
            Self::Warm => "/opt/airlock/warm",
        }
    }

    pub fn name(self) -> &'static str {
        &self.path()[ROOT.len() + 1..]
    }
}

/// Fails unless all of `tar` is a layer that is safe to unpack. It reads only the headers.
pub fn check(mut tar: impl Read + Seek) -> io::Result<()> {
    let mut seen = Seen::default();
    while let Some(entry) = Entry::read(&mut tar)? {
        seen.admit(&entry)?;
        if let Kind::File { bytes, .. } = entry.kind {
            tar.seek_relative((bytes + padding(bytes).len() as u64).cast_signed())?;
        }
    }
    match tar.read(&mut [0])? {
        0 => Ok(()),
        _ => Err(invalid("data follows its end")),
    }
}

/// Makes the folder `into` and fills it, for anyone to read. It applies the rules of [`check`] as
/// it goes, and reads no further than the tar's end.
pub fn unpack(mut tar: impl Read, into: &Path) -> io::Result<()> {
    let make_folder = |path: &Path| {
        fs::create_dir(path)?;
        fs::set_permissions(path, Permissions::from_mode(Kind::Folder.mode()))
    };
    make_folder(into)?;
    let (mut seen, mut folders) = (Seen::default(), Vec::new());
    while let Some(entry) = Entry::read(&mut tar)? {
        seen.admit(&entry)?;
        let path = into.join(&entry.path);
        match &entry.kind {
            Kind::Folder => {
                make_folder(&path)?;
                folders.push((path, entry.modified));
                continue;
            }
            Kind::File { bytes, .. } => {
                let mut file = File::create_new(&path)?;
                io::copy(&mut (&mut tar).take(*bytes), &mut file)?;
                io::copy(&mut (&mut tar).take(padding(*bytes).len() as u64), &mut io::sink())?;
                file.set_permissions(Permissions::from_mode(entry.kind.mode()))?;
            }
            Kind::Symlink(target) => symlink(target, &path)?,
            Kind::HardLink { original, .. } => fs::hard_link(into.join(original), &path)?,
        }
        set_modified(&path, entry.modified)?;
    }
    // Last, since filling a folder changes its time.
    folders.iter().try_for_each(|(path, modified)| set_modified(path, *modified))
}

fn set_modified(path: &Path, since_1970: Duration) -> io::Result<()> {
    let time = Timespec::try_from(since_1970).map_err(io::Error::other)?;
    let times = Timestamps { last_access: time, last_modification: time };
    Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

fn invalid(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.into())
}
