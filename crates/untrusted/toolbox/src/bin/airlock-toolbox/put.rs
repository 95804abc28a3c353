//! Files that the host hands in, such as the manifests for a download.

use std::fs::{self, File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;

use airlock_toolbox::WORKSPACE;
use anyhow::{Context as _, Result};

pub(crate) fn file(path: &str, executable: bool, mut content: impl Read) -> Result<()> {
    let place = Path::new(WORKSPACE).join(path);
    let mut write = || {
        place.parent().map_or(Ok(()), fs::create_dir_all)?;
        // What is there may be a link, or read-only.
        _ = fs::remove_file(&place);
        let mut file = File::create_new(&place)?;
        io::copy(&mut content, &mut file)?;
        file.set_permissions(Permissions::from_mode(if executable { 0o755 } else { 0o644 }))
    };
    write().with_context(|| format!("cannot write {path}"))
}
