//! Files that the host reads whole, such as a lock file that a package manager has written.

use std::fs::File;
use std::io::{self, Read as _, Write};
use std::path::Path;

use airlock_toolbox::WORKSPACE;
use anyhow::{Context as _, Result};

/// Sends at most `max_bytes`. `false` if there is no regular file at `path`.
pub(crate) fn file(path: &str, max_bytes: u64, mut output: impl Write) -> Result<bool> {
    let place = Path::new(WORKSPACE).join(path);
    if !place.is_file() {
        return Ok(false);
    }
    let sent = File::open(place).and_then(|file| io::copy(&mut file.take(max_bytes), &mut output));
    sent.map(|_| true).with_context(|| format!("cannot read {path}"))
}
