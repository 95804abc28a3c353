//! What an evaluation has found so far, so that the same command goes on where it stopped.

use std::fs::File;
use std::io::Write as _;
use std::path::{Path, PathBuf};

use airlock_command::files::{self, AtomicFile};
use airlock_domain::Digest;
use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::attempt::Attempt;
use crate::contender::Contender;

/// A folder with a file for each finding, named by what it depends on.
pub(crate) struct Journal {
    folder: PathBuf,
    _lock: File,
}

/// What a finding depends on.
pub(crate) struct Key(String);

impl Key {
    pub(crate) fn validation(task: &Digest, sandbox: &Digest) -> Self {
        Self(format!("tests-{}-{}", sandbox.code(), task.code()))
    }

    pub(crate) fn attempt(task: &Digest, contender: &Digest) -> Self {
        Self(format!("attempt-{}-{}", contender.code(), task.code()))
    }

    /// The same change has the same score, whoever made it.
    pub(crate) fn score(task: &Digest, sandbox: &Digest, attempt: &Attempt) -> Self {
        let change = Digest::of(&attempt.patch);
        Self(format!("score-{}-{}-{}", sandbox.code(), task.code(), change.code()))
    }
}

impl Journal {
    pub(crate) fn open(results: &Path) -> Result<Self> {
        let folder = results.join("journal");
        let lock =
            std::fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lock")));
        let lock = lock.with_context(|| format!("cannot write in {}", results.display()))?;
        if lock.try_lock().is_err() {
            bail!("another evaluation is using {}: wait for it, or give --out", results.display());
        }
        Ok(Self { folder, _lock: lock })
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        let path = self.path(key);
        let form = "as `airlock eval` wrote it. Delete it to do that step again";
        Ok(path.exists().then(|| files::read_json(&path, form)).transpose()?)
    }

    pub(crate) fn put(&mut self, key: &Key, finding: &impl Serialize) -> Result<()> {
        write(&self.path(key), &serde_json::to_string_pretty(finding)?)
    }

    pub(crate) fn forget_attempts(&mut self, contenders: &[Contender]) -> Result<()> {
        let prefixes: Vec<_> =
            contenders.iter().map(|it| format!("attempt-{}-", it.digest().code())).collect();
        for entry in std::fs::read_dir(&self.folder)? {
            let entry = entry?;
            if prefixes.iter().any(|it| entry.file_name().to_string_lossy().starts_with(it)) {
                std::fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{}.json", key.0))
    }
}

/// Replaces a file in one step.
pub(crate) fn write(path: &Path, text: &str) -> Result<()> {
    let mut new = AtomicFile::of(path)?;
    let written = new.file.write_all(text.as_bytes()).and_then(|()| new.file.as_file().sync_all());
    written.with_context(|| format!("cannot write {}", path.display()))?;
    Ok(new.finish()?)
}
