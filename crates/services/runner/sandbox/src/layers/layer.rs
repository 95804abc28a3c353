//! One stored layer, and the files in its folder.

use std::fs::{self, File};
use std::io::{self, BufReader, Write as _};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, iter};

use airlock_domain::Digest;
use serde::{Deserialize, Serialize};

use super::blocking;

pub(super) const TAR: &str = "layer.tar";
const ABOUT: &str = "about.json";
/// Begins the name of the folder that bubblewrap shows.
const FILES: &str = "files-";
const MAX_RECORD_BYTES: usize = 1 << 20;

/// A layer that has been checked. It is not evicted while a clone of this lives.
#[derive(Clone)]
pub struct Layer(Arc<Held>);

struct Held {
    name: Name,
    folder: PathBuf,
    about: About,
    _lock: File,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pub(super) key: Digest,
    pub(super) id: Digest,
}

#[derive(Serialize, Deserialize)]
struct About {
    bytes: u64,
    record: String,
}

impl Layer {
    /// The digest of what it was made from.
    pub fn key(&self) -> &Digest {
        &self.0.name.key
    }

    /// Names this one build. Two builds with one key may differ.
    pub fn id(&self) -> &Digest {
        &self.0.name.id
    }

    pub fn record(&self) -> &str {
        &self.0.about.record
    }

    /// The size of its tar.
    pub fn bytes(&self) -> u64 {
        self.0.about.bytes
    }

    pub async fn tar(&self) -> io::Result<tokio::fs::File> {
        tokio::fs::File::open(self.0.folder.join(TAR)).await
    }

    /// For a store whose back end has a copy, and that can ask for the tar again.
    pub(crate) async fn discard_tar(&self) {
        _ = tokio::fs::remove_file(self.0.folder.join(TAR)).await;
    }

    /// Where its files are once they have been unpacked. Syncing them all would be slow, so they
    /// are not trusted after the machine has restarted.
    pub(crate) fn files(&self) -> PathBuf {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        self.0.folder.join(format!("{FILES}{}", boot.trim()))
    }

    /// Only the first call does any work, and others wait for it.
    pub(crate) async fn unpack(&self) -> io::Result<()> {
        if self.files().exists() {
            return Ok(());
        }
        let layer = self.clone();
        blocking(move || {
            let (folder, files) = (&layer.0.folder, layer.files());
            let tar = File::open(folder.join(TAR))?;
            tar.lock()?;
            if files.exists() {
                return Ok(());
            }
            unpacked_copies(folder).try_for_each(fs::remove_dir_all)?;
            let partial = folder.join(format!("{FILES}partial"));
            airlock_toolbox::layer::unpack(BufReader::new(&tar), &partial)?;
            fs::rename(partial, files)
        })
        .await
    }

    pub(super) fn open(store: &Path, name: Name) -> io::Result<Self> {
        let folder = store.join(name.to_string());
        let lock = File::open(&folder)?;
        // Eviction holds its lock only for a rename, after which there is nothing to read here.
        lock.lock_shared()?;
        let about = About::read(&folder)?;
        lock.set_modified(SystemTime::now())?;
        Ok(Self(Arc::new(Held { name, folder, about, _lock: lock })))
    }

    /// Turns the folder of a draft, which `lock` is held on, into that of a layer.
    pub(super) fn publish(
        draft: &Path,
        lock: File,
        name: Name,
        bytes: u64,
        record: String,
    ) -> io::Result<Self> {
        if record.len() > MAX_RECORD_BYTES {
            return Err(io::Error::other("a layer's record is over 1 MiB"));
        }
        let about = About { bytes, record };
        let mut file = File::create_new(draft.join(ABOUT))?;
        file.write_all(&serde_json::to_vec(&about)?)?;
        file.sync_all()?;
        File::open(draft.join(TAR))?.sync_all()?;
        lock.set_modified(SystemTime::now())?;
        let folder = draft.with_file_name(name.to_string());
        fs::rename(draft, &folder)?;
        Ok(Self(Arc::new(Held { name, folder, about, _lock: lock })))
    }
}

/// What the layer in this folder takes on disk. One that only Docker holds counts too.
pub(super) fn footprint(folder: &Path) -> io::Result<u64> {
    let tar = iter::once(folder.join(TAR)).filter(|tar| tar.exists());
    let copies = tar.chain(unpacked_copies(folder)).count().max(1);
    Ok(About::read(folder)?.bytes.saturating_mul(copies as u64))
}

fn unpacked_copies(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_copy = |found: &fs::DirEntry| found.file_name().to_string_lossy().starts_with(FILES);
    listing.filter(is_copy).map(|found| found.path())
}

impl About {
    fn read(folder: &Path) -> io::Result<Self> {
        Ok(serde_json::from_slice(&fs::read(folder.join(ABOUT))?)?)
    }
}

impl Name {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (key, id) = text.split_once('.')?;
        Some(Self { key: key.parse().ok()?, id: id.parse().ok()? })
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.key, self.id)
    }
}

impl PartialEq for Layer {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layer({})", self.0.name)
    }
}
