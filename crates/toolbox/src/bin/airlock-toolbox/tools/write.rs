//! Replaces a file's content all at once, so that a full workspace cannot leave half of it.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::{Answer, Place};

pub(super) fn write(place: &Place, content: &str) -> Answer {
    let verb = if place.path().exists() { "Replaced" } else { "Created" };
    store(place, content.as_bytes())?;
    Ok(format!("{verb} {place} ({} bytes).", content.len()))
}

pub(super) fn store(place: &Place, content: &[u8]) -> Result<(), String> {
    let mode = if place.path().exists() {
        place.regular_file()?.permissions()
    } else {
        Permissions::from_mode(0o644)
    };
    swap_in(place.path(), content, mode).map_err(|error| place.explain(&error))
}

fn swap_in(path: &Path, content: &[u8], mode: Permissions) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().set_permissions(mode)?;
    file.persist(path)?;
    Ok(())
}
