//! Puts a service's root together, and moves into it.

use std::ffi::{CStr, CString};
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _, chown, symlink};
use std::path::{Path, PathBuf};
use std::{io, ptr};

use anyhow::{Context as _, Result};
use rustix::fs::Mode;
use rustix::process::{pivot_root, umask};

use super::check;
use crate::confinement::Confinement;
use crate::confinement::view::{Entry, Kind};

const DEVICES: [&str; 2] = ["/dev/null", "/dev/urandom"];
const INERT: libc::c_ulong = libc::MS_NOSUID | libc::MS_NODEV;

struct Root {
    folder: PathBuf,
    /// Whom root's service will run as.
    other_user: Option<u32>,
    /// What is in place, with all that is below it.
    placed: Vec<PathBuf>,
}

pub(super) fn enter(confinement: &Confinement, other_user: Option<u32>) -> Result<()> {
    let mut root = Root { folder: confinement.folders.root(), other_user, placed: Vec::new() };
    let mask = umask(Mode::from_raw_mode(0o022));
    mount(c"none", Path::new("/"), libc::MS_REC | libc::MS_PRIVATE).context("cannot mount")?;
    mount(c"tmpfs", &root.folder, INERT)?;
    fs::create_dir(root.at("/proc".as_ref()))?;
    mount(c"proc", &root.at("/proc".as_ref()), INERT | libc::MS_NOEXEC)
        .context("cannot mount /proc")?;
    for device in DEVICES.map(Path::new) {
        root.bind(device, device)?;
    }
    for (path, target) in &confinement.view.links {
        root.link(path, target)?;
    }
    let mut entries = Vec::from_iter(&confinement.view.entries);
    entries.sort_by_key(|entry| &entry.path);
    for entry in entries {
        root.place(entry).with_context(|| format!("cannot show {}", entry.path.display()))?;
    }

    std::env::set_current_dir(&root.folder)?;
    pivot_root(".", ".").context("cannot change the root")?;
    // SAFETY: the path is a valid string. The old root lies on top of the new one.
    check(unsafe { libc::umount2(c".".as_ptr(), libc::MNT_DETACH) })?;
    std::env::set_current_dir("/")?;
    umask(mask);
    Ok(seal(Path::new("/"), 0)?)
}

impl Root {
    fn at(&self, path: &Path) -> PathBuf {
        self.folder.join(path.strip_prefix("/").unwrap_or(path))
    }

    fn place(&mut self, Entry { path, real, kind }: &Entry) -> io::Result<()> {
        if self.placed.iter().any(|above| path.starts_with(above)) {
            return Ok(());
        }
        // `/bin` and its like, which are links on most machines.
        if *kind == Kind::Fixed && path != real && path.parent() == Some("/".as_ref()) {
            return self.link(path, real);
        }
        self.placed.push(path.clone());
        let found = fs::metadata(real)?;
        match (kind, self.other_user) {
            (Kind::Writable, user) => {
                // It holds only what may be lost, and nothing of one user's is handed to another.
                if let Some(user) = user.filter(|&user| user != found.uid()) {
                    empty(real)?;
                    chown(real, Some(user), Some(user))?;
                }
                self.bind(real, path)
            }
            (Kind::Secret, Some(_)) => self.copy(real, path),
            (_, Some(_)) if found.is_file() && found.mode() & 0o004 == 0 => self.copy(real, path),
            _ => self.bind(real, path).and_then(|()| seal(&self.at(path), libc::AT_RECURSIVE)),
        }
    }

    fn make_parent(&self, path: &Path) -> io::Result<PathBuf> {
        let at = self.at(path);
        at.parent().map_or(Ok(()), fs::create_dir_all).map(|()| at)
    }

    fn link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        if self.placed.iter().any(|above| path.starts_with(above)) {
            return Ok(());
        }
        self.placed.push(path.to_owned());
        symlink(target, self.make_parent(path)?)
    }

    fn bind(&self, real: &Path, path: &Path) -> io::Result<()> {
        let at = self.make_parent(path)?;
        if real.is_dir() { fs::create_dir_all(&at) } else { File::create(&at).map(drop) }?;
        mount(&c_string(real)?, &at, libc::MS_BIND | libc::MS_REC)
    }

    /// A file, or the files of a folder, that only root could read where they are.
    fn copy(&self, real: &Path, path: &Path) -> io::Result<()> {
        if real.is_dir() {
            let files = fs::read_dir(real)?.flatten().filter(|file| file.path().is_file());
            return files
                .into_iter()
                .try_for_each(|it| self.copy(&it.path(), &path.join(it.file_name())));
        }
        let at = self.make_parent(path)?;
        fs::copy(real, &at)?;
        fs::set_permissions(&at, Permissions::from_mode(0o500))?;
        chown(&at, self.other_user, self.other_user)
    }
}

fn empty(folder: &Path) -> io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| match entry? {
        entry if entry.file_type()?.is_dir() => fs::remove_dir_all(entry.path()),
        entry => fs::remove_file(entry.path()),
    })
}

/// `source` is a path, or else the kind of file system.
fn mount(source: &CStr, target: &Path, flags: libc::c_ulong) -> io::Result<()> {
    let (source, target) = (source.as_ptr(), c_string(target)?);
    // SAFETY: the strings are valid for the whole call, and there need be no options.
    check(unsafe { libc::mount(source, target.as_ptr(), source, flags, ptr::null()) }).map(drop)
}

/// Makes a mount read-only.
fn seal(path: &Path, flags: libc::c_int) -> io::Result<()> {
    let path = c_string(path)?;
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let (call, size) = (libc::SYS_mount_setattr, size_of_val(&change));
    // SAFETY: the string and the structure are valid for the whole call, and the size is right.
    let result = unsafe {
        libc::syscall(call, libc::AT_FDCWD, path.as_ptr(), flags, &raw const change, size)
    };
    check(result).map(drop)
}

fn c_string(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
