//! The results of the stages that make no layer, as a small JSON file each.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read as _};
use std::os::unix::fs::DirBuilderExt as _;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use airlock_domain::Digest;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

const MAX_BYTES: u64 = 4 << 20;
const KEPT_UNUSED: Duration = Duration::from_hours(30 * 24);

pub(super) struct Records {
    pub(super) folder: PathBuf,
}

impl Records {
    /// A record that cannot be read is as good as missing.
    pub(super) fn get<T: DeserializeOwned>(&self, key: &Digest) -> Option<T> {
        let file = File::open(self.path(key)).ok()?;
        _ = file.set_modified(SystemTime::now());
        serde_json::from_reader(io::BufReader::new(file.take(MAX_BYTES))).ok()
    }

    /// If it cannot be kept, the next run only has to make it again.
    pub(super) fn put(&self, key: &Digest, record: &impl Serialize) {
        if let Err(error) = self.write(key, record).and_then(|()| self.remove_unused()) {
            tracing::warn!(%error, "cannot keep a record of an environment; see `paths.cache`");
        }
    }

    fn write(&self, key: &Digest, record: &impl Serialize) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let draft = NamedTempFile::new_in(&self.folder)?;
        fs::write(&draft, serde_json::to_vec(record)?)?;
        draft.persist(self.path(key))?;
        Ok(())
    }

    fn remove_unused(&self) -> io::Result<()> {
        for file in fs::read_dir(&self.folder)?.flatten() {
            let used = file.metadata().and_then(|about| about.modified());
            if used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > KEPT_UNUSED)) {
                _ = fs::remove_file(file.path());
            }
        }
        Ok(())
    }

    fn path(&self, key: &Digest) -> PathBuf {
        self.folder.join(format!("{key}.json"))
    }
}
