//! A cache of each repository's git objects, and the only ways to write a ref.
//!
//! A cache holds nothing but what came from GitHub, and git's own merges of that. A new commit is
//! built in a throwaway repository beside it, so that unpublished work never mixes with the source.

mod commit;
mod files;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod git;
mod history;
mod lfs;
mod merge;
mod push;
mod reapply;
mod remote;
mod source;
mod tags;
mod upkeep;
mod verified;

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::Mutex;
use std::time::Duration;

use airlock_domain::{CommitId, RepoId};
use tempfile::TempDir;
use tokio::time::Instant;

pub use self::commit::{Author, CommitSpec, NewCommit};
pub use self::files::{Entry, EntryKind};
use self::git::GitDir;
use self::history::History;
pub use self::lfs::LargeFile;
pub use self::merge::{Conflict, Merge, has_conflict_marker};
pub use self::reapply::Reapplied;
use self::remote::Remote;
pub use self::source::{Assembly, SourcePack};
pub use self::tags::Tag;
use self::upkeep::mark_used;
use crate::auth::Token;
use crate::{Error, Purpose, Repo, Result};

const LOCK_RETRY: Duration = Duration::from_millis(20);

/// One shallow bare repository for each repository id. Tasks and processes may share the folder,
/// and it may be emptied whenever none is running.
#[derive(Debug, Clone)]
pub struct Mirror {
    folder: PathBuf,
    /// Within one process, a waiter is woken rather than left to try the file's lock again.
    turns: Arc<Mutex<HashMap<RepoId, Arc<tokio::sync::Mutex<()>>>>>,
}

impl Mirror {
    /// Creates `folder` if need be, and clears what a crash left in it.
    pub fn open(folder: &Path) -> Result<Self> {
        use std::os::unix::fs::DirBuilderExt;

        let failed = |error| Error::local(&format!("use the folder {}", folder.display()), error);
        let mirror =
            Self { folder: std::path::absolute(folder).map_err(failed)?, turns: Arc::default() };
        let scratch = mirror.scratch_folder();
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&scratch).map_err(failed)?;
        mirror.clear_scratch();
        Ok(mirror)
    }

    /// The bare repository that caches `repo`, whose object store others may borrow after
    /// [`Mirror::ensure`]. It loses no object within an hour of that.
    pub fn git_dir(&self, repo: RepoId) -> PathBuf {
        self.folder.join(format!("{repo}.git"))
    }

    /// Makes sure that the cache has `commit` and its whole tree, fetching only what it lacks.
    pub async fn ensure(&self, repo: &Repo, commit: &CommitId) -> Result<()> {
        if mark_used(&self.git_dir(repo.id).join(pin_of(commit))) {
            return Ok(());
        }
        self.ensure_history(repo, commit, NonZeroU32::MIN).await.map(drop)
    }

    /// As [`Mirror::ensure`], for `depth` generations. Returns the commits where they are cut off.
    pub async fn ensure_history(
        &self,
        repo: &Repo,
        commit: &CommitId,
        depth: NonZeroU32,
    ) -> Result<Vec<CommitId>> {
        let cache = self.cache(repo);
        let _lock = self.lock(repo.id, cache.timeout).await?;
        self.create(repo, &cache)?;
        // A pin is written last, so it marks a fetch that finished.
        let pin = pin_of(commit);
        if mark_used(&cache.path.join(&pin)) {
            let cut = History::read(&cache, commit).await?.cut(commit, depth);
            if cut.is_deep_enough {
                return Ok(cut.boundary);
            }
        }
        // We hold the cache's lock, so these are left from a git that was killed.
        for stale in ["shallow.lock", &format!("{pin}.lock")] {
            let _ = std::fs::remove_file(cache.path.join(stale));
        }
        let remote = Remote::of(repo).await?;
        let (remote, cache, pin) = (&remote, &cache, &pin);
        let fetch = |token: Arc<Token>| async move {
            remote.fetch(cache, &token, commit, pin, depth).await
        };
        repo.app.with_token(repo.authority, Purpose::Read, fetch).await?;
        let history = History::read(cache, commit).await;
        let history = history.inspect_err(|_| _ = std::fs::remove_file(cache.path.join(pin)))?;
        Ok(history.cut(commit, depth).boundary)
    }

    fn scratch_folder(&self) -> PathBuf {
        self.folder.join("scratch")
    }

    fn cache(&self, repo: &Repo) -> GitDir {
        GitDir { path: self.git_dir(repo.id), timeout: repo.app.0.settings.git_timeout }
    }

    /// Makes an empty bare repository unless there is one. The caller holds the lock.
    fn create(&self, repo: &Repo, git: &GitDir) -> Result<()> {
        if git.path.exists() {
            return Ok(());
        }
        let (fresh, _) = self.scratch(repo)?;
        std::fs::rename(fresh.path(), &git.path)
            .map_err(|error| Error::local("create the repository's cache", error))
    }

    /// An empty bare repository that lasts as long as the [`TempDir`].
    fn scratch(&self, repo: &Repo) -> Result<(TempDir, GitDir)> {
        let create = || {
            std::fs::create_dir_all(self.scratch_folder())?;
            let folder = TempDir::new_in(self.scratch_folder())?;
            for name in ["refs/heads", "objects/info", "objects/pack"] {
                std::fs::create_dir_all(folder.path().join(name))?;
            }
            std::fs::write(folder.path().join("HEAD"), "ref: refs/heads/unborn\n")?;
            std::fs::write(folder.path().join("config"), "[core]\nbare = true\n").map(|()| folder)
        };
        let folder =
            create().map_err(|error| Error::local("create a throwaway repository", error))?;
        let git = GitDir { path: folder.path().to_owned(), ..self.cache(repo) };
        Ok((folder, git))
    }

    /// Excludes other fetches of `repo`, in any process, until the file is dropped.
    async fn lock(
        &self,
        repo: RepoId,
        patience: Duration,
    ) -> Result<(File, tokio::sync::OwnedMutexGuard<()>)> {
        let turn = Arc::clone(crate::lock(&self.turns).entry(repo).or_default());
        let turn = turn.lock_owned().await;
        let failed = |cause| Error::local("lock the repository's cache", cause);
        let file = File::create(self.folder.join(format!("{repo}.lock"))).map_err(failed)?;
        let began = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok((file, turn)),
                Err(TryLockError::WouldBlock) if began.elapsed() < patience => {
                    tokio::time::sleep(LOCK_RETRY).await;
                }
                Err(error) => return Err(failed(error.into())),
            }
        }
    }
}

fn pin_of(commit: &CommitId) -> String {
    format!("refs/pins/{commit}")
}
