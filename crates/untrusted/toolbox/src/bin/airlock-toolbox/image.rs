//! What the host needs to tell whether the image fits the source.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read as _};
use std::path::Path;

use airlock_domain::Digest;
use airlock_toolbox::{IMAGE_RECORD, MAX_TEXT_BYTES, WORKSPACE};

const MAX_LOCK_FILE_BYTES: u64 = 32 << 20;

pub(crate) fn record() -> Option<String> {
    io::read_to_string(File::open(IMAGE_RECORD).ok()?.take(MAX_TEXT_BYTES as u64)).ok()
}

pub(crate) fn digests(paths: Vec<String>) -> BTreeMap<String, Digest> {
    let digest = |path: String| {
        let file = Path::new(WORKSPACE).join(&path);
        let about = file.symlink_metadata().ok()?;
        let content =
            (about.is_file() && about.len() <= MAX_LOCK_FILE_BYTES).then(|| fs::read(file));
        Some((path, Digest::of(content?.ok()?)))
    };
    paths.into_iter().filter_map(digest).collect()
}
