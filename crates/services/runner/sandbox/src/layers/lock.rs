//! One build at a time for each key, across tasks and processes.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt as _;
use std::path::PathBuf;
use std::time::Duration;

use airlock_domain::Digest;

use super::LayerStore;

/// A blocking `flock` could not be cancelled.
const TRY_EVERY: Duration = Duration::from_millis(100);

/// Released when it is dropped, or when its process dies.
pub struct BuildLock {
    path: PathBuf,
    _file: File,
}

impl LayerStore {
    /// `None` if someone else is building the layer.
    pub fn try_lock(&self, key: &Digest) -> io::Result<Option<BuildLock>> {
        self.make_folder()?;
        let path = self.folder.join(format!("{key}.lock"));
        let file = File::create(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // The last holder may have removed the file after it was opened here.
        let inode = file.metadata()?.ino();
        let is_current = fs::metadata(&path).is_ok_and(|current| current.ino() == inode);
        Ok(is_current.then(|| BuildLock { path, _file: file }))
    }

    /// Waits for as long as it takes. The layer may have been built by then.
    pub async fn lock(&self, key: &Digest) -> io::Result<BuildLock> {
        loop {
            if let Some(lock) = self.try_lock(key)? {
                return Ok(lock);
            }
            tokio::time::sleep(TRY_EVERY).await;
        }
    }
}

impl Drop for BuildLock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}
