//! Gets layers to where bubblewrap can reach them.
//!
//! Under root it runs as `nobody`, who may not enter the store. So the thread that starts it takes a
//! mount namespace of its own, and there binds each layer to a folder that is empty for all others.
//! That takes `CAP_SYS_ADMIN`. Without it, each sandbox gets copies.

use std::ffi::CString;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::{io, ptr};

use airlock_toolbox::layer::Slot;
use rustix::thread::{CapabilitySet, capabilities};

use super::copies::Copies;
use crate::Layers;

const STAGE: &str = "/run/airlock-layers";

pub(super) struct Staging {
    /// Each layer's unpacked files.
    layers: Vec<(Slot, PathBuf)>,
    method: Method,
}

enum Method {
    Direct,
    Mount,
    Copy(Copies),
}

impl Staging {
    pub(super) fn of(layers: &Layers) -> io::Result<Self> {
        let method = if layers.is_empty() || !rustix::process::geteuid().is_root() {
            Method::Direct
        } else if capabilities(None)?.effective.contains(CapabilitySet::SYS_ADMIN) {
            Method::Mount
        } else {
            Method::Copy(Copies::create()?)
        };
        let layers = layers.iter().map(|(&slot, layer)| (slot, layer.files())).collect();
        Ok(Self { layers, method })
    }

    /// Where bubblewrap finds each layer.
    pub(super) fn sources(&self) -> impl Iterator<Item = (Slot, PathBuf)> {
        self.layers.iter().map(move |(slot, files)| match &self.method {
            Method::Direct => (*slot, files.clone()),
            Method::Mount => (*slot, staged(*slot)),
            Method::Copy(copies) => (*slot, copies.path(*slot)),
        })
    }

    /// For a thread that ends with its sandbox.
    pub(super) fn apply_to_this_thread(&self) -> io::Result<()> {
        match &self.method {
            Method::Direct => Ok(()),
            Method::Mount => self.mount_layers(),
            Method::Copy(copies) => copies.fill(&self.layers),
        }
    }

    fn mount_layers(&self) -> io::Result<()> {
        leave_mount_namespace()?;
        // Otherwise the mounts below could reach the machine's own namespace.
        mount("none".as_ref(), "/".as_ref(), libc::MS_REC | libc::MS_SLAVE)?;
        for (slot, files) in &self.layers {
            fs::create_dir_all(staged(*slot))?;
            mount(files, &staged(*slot), libc::MS_BIND)?;
        }
        fs::set_permissions(STAGE, Permissions::from_mode(0o755))
    }
}

fn staged(slot: Slot) -> PathBuf {
    Path::new(STAGE).join(slot.name())
}

#[expect(unsafe_code, reason = "the standard library knows no namespaces")]
fn leave_mount_namespace() -> io::Result<()> {
    // SAFETY: the call takes no pointer, and leaves the table of descriptors shared.
    succeeded(unsafe { libc::unshare(libc::CLONE_NEWNS) })
}

#[expect(unsafe_code, reason = "the standard library knows no mounts")]
fn mount(source: &Path, target: &Path, flags: libc::c_ulong) -> io::Result<()> {
    let text = |path: &Path| CString::new(path.as_os_str().as_bytes());
    let (source, target) = (text(source)?, text(target)?);
    // SAFETY: both strings outlive the call, and these flags take neither a type nor data.
    succeeded(unsafe {
        libc::mount(source.as_ptr(), target.as_ptr(), ptr::null(), flags, ptr::null())
    })
}

fn succeeded(status: libc::c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
