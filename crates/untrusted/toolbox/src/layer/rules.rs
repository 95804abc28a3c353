//! Which entries a layer may have: a pure decision.
//!
//! Each entry is new, and lies in a folder that the same tar made. So nothing is ever written
//! through a link, and a symbolic link's target only means something inside a sandbox.

use std::collections::HashMap;
use std::io;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Component, Path};

use super::{Entry, Kind, invalid};

pub(super) const MAX_ENTRIES: usize = 1_000_000;
/// Of all paths together, since they are held in memory.
const MAX_NAME_BYTES: usize = 128 << 20;
const MAX_PATH_BYTES: usize = 2048;
const MAX_DEPTH: usize = 100;
/// In an image, such a name hides a file of the layers below.
const WHITEOUT: &[u8] = b".wh.";

#[derive(Default)]
pub(super) struct Seen {
    paths: HashMap<Vec<u8>, Was>,
    name_bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Was {
    Folder,
    File,
    Link,
}

impl Seen {
    pub(super) fn admit(&mut self, entry: &Entry) -> io::Result<()> {
        let path = entry.path.as_os_str().as_bytes();
        self.name_bytes += path.len();
        if self.paths.len() >= MAX_ENTRIES || self.name_bytes > MAX_NAME_BYTES {
            return Err(invalid("it has too many files"));
        }
        let was = self.judge(entry).map_err(|why| {
            let shown = String::from_utf8_lossy(&path[..path.len().min(200)]);
            invalid(format!("{shown:?} {why}"))
        })?;
        self.paths.insert(path.to_vec(), was);
        Ok(())
    }

    fn judge(&self, Entry { path: whole, kind, .. }: &Entry) -> Result<Was, &'static str> {
        let path = whole.as_os_str().as_bytes();
        let is = |path: &[u8], was| self.paths.get(path) == Some(&was);
        let slash = path.iter().rposition(|&byte| byte == b'/');
        let name = &path[slash.map_or(0, |slash| slash + 1)..];
        if slash.is_some_and(|slash| !is(&path[..slash], Was::Folder)) {
            return Err("is not in one of its folders");
        }
        if matches!(name, b"" | b"." | b"..") || name.contains(&0) || name.starts_with(WHITEOUT) {
            return Err("has a name that is not allowed");
        }
        let depth = path.iter().filter(|&&byte| byte == b'/').count();
        if path.len() > MAX_PATH_BYTES || name.len() > 255 || depth >= MAX_DEPTH {
            return Err("has too long a path");
        }
        if self.paths.contains_key(path) {
            return Err("appears twice");
        }
        match kind {
            Kind::Folder => Ok(Was::Folder),
            Kind::File { .. } => Ok(Was::File),
            Kind::HardLink { original, .. } if is(original.as_os_str().as_bytes(), Was::File) => {
                Ok(Was::Link)
            }
            Kind::HardLink { .. } => Err("is a hard link to what is not one of its files"),
            Kind::Symlink(target) => {
                let text = target.as_os_str().as_bytes();
                let is_sound = (1..=MAX_PATH_BYTES).contains(&text.len()) && !text.contains(&0);
                if is_sound && !leads_out(whole, target) {
                    Ok(Was::Link)
                } else {
                    Err("is a link that leads out of it")
                }
            }
        }
    }
}

/// Whether a symbolic link at `path` climbs above the top of the layer, which Docker refuses to
/// unpack. An absolute target is a place in the sandbox, such as a program of another layer.
pub fn leads_out(path: &Path, target: &Path) -> bool {
    let depth = path.components().count().saturating_sub(1);
    let step = |depth: usize, part| match part {
        Component::ParentDir => depth.checked_sub(1),
        Component::Normal(_) => Some(depth + 1),
        _ => Some(depth),
    };
    target.components().try_fold(depth, step).is_none()
}
