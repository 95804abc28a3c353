//! Keeps a store within its size.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use airlock_domain::Digest;

use super::layer::{Name, footprint};
use super::{DRAFT_PREFIX, LayerStore, blocking};
use crate::Backend;

/// A new draft is not locked for a moment.
const ABANDONED_AFTER: Duration = Duration::from_mins(1);

impl LayerStore {
    /// Removes the layers that were used longest ago, and the back end's copies of them, until the
    /// rest fit. One that is in use stays, whatever its size.
    pub async fn trim(&self, max_bytes: u64, backend: &Backend) {
        self.remove(backend, move |store| store.evict_down_to(max_bytes)).await;
    }

    /// Removes the layers of one key, unless they are in use.
    pub(crate) async fn forget(&self, key: Digest, backend: &Backend) {
        self.remove(backend, move |store| {
            let names = store.names().filter(|name| name.key == key);
            names.filter(|name| store.evict(name)).map(|name| name.id).collect()
        })
        .await;
    }

    async fn remove(
        &self,
        backend: &Backend,
        evict: impl FnOnce(&Self) -> Vec<Digest> + Send + 'static,
    ) {
        let store = self.clone();
        for id in blocking(move || Ok(evict(&store))).await.unwrap_or_default() {
            backend.unload(&id).await;
        }
    }

    /// Returns the ids of those that it removed. Replaced and damaged ones go even if they fit.
    pub(super) fn evict_down_to(&self, max_bytes: u64) -> Vec<Digest> {
        self.remove_abandoned_drafts();
        let names: Vec<_> = self.names().collect();
        let measure = |name: &Name| {
            let folder = self.folder.join(name.to_string());
            let bytes = footprint(&folder).ok();
            let is_replaced = names.iter().any(|other| other.key == name.key && other > name);
            let is_wanted = bytes.is_some() && !is_replaced;
            (is_wanted, last_used(&folder), bytes.unwrap_or_default(), name.clone())
        };
        let mut layers: Vec<_> = names.iter().map(measure).collect();
        layers.sort();
        let mut total: u64 = layers.iter().map(|(_, _, bytes, _)| bytes).sum();
        let mut evicted = Vec::new();
        for (is_wanted, _, bytes, name) in layers {
            if (!is_wanted || total > max_bytes) && self.evict(&name) {
                total -= bytes;
                evicted.push(name.id);
            }
        }
        evicted
    }

    /// False if it is in use.
    fn evict(&self, name: &Name) -> bool {
        let folder = self.folder.join(name.to_string());
        // If this process dies half way, the rest is removed as an abandoned draft.
        let doomed = self.folder.join(format!("{DRAFT_PREFIX}{}", name.id));
        let is_gone = if_unused(&folder).is_some_and(|_lock| fs::rename(&folder, &doomed).is_ok());
        if is_gone {
            _ = fs::remove_dir_all(doomed);
        }
        is_gone
    }

    fn remove_abandoned_drafts(&self) {
        for found in self.listing() {
            let age = last_used(&found.path()).and_then(|at| at.elapsed().ok());
            if found.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)
                && age.is_some_and(|age| age > ABANDONED_AFTER)
                && if_unused(&found.path()).is_some()
            {
                _ = fs::remove_dir_all(found.path());
            }
        }
    }
}

fn if_unused(folder: &Path) -> Option<File> {
    File::open(folder).ok().filter(|lock| lock.try_lock().is_ok())
}

fn last_used(folder: &Path) -> Option<SystemTime> {
    fs::metadata(folder).and_then(|about| about.modified()).ok()
}
