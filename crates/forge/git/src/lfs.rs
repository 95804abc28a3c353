//! Git LFS: finds a commit's pointers, and caches the content that they stand for.
//!
//! Only the forge's own LFS server is asked. A `.lfsconfig` could name any host, so it is not read.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use airlock_domain::Digest;
use airlock_forge::{ByteStream, Error, LfsObject, Repo, Result};
use futures::{StreamExt as _, TryStreamExt as _, stream};
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt as _;

use crate::maintenance::mark_used;
use crate::{Entry, Mirror};

const POINTER_BYTES: RangeInclusive<u64> = 120..=160;
const OBJECTS_PER_CALL: usize = 100;

/// A pointer in a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LargeFile {
    pub path: String,
    pub size: u64,
    digest: Digest,
}

impl Mirror {
    /// Those of `files` that are pointers.
    pub async fn large_files(&self, repo: &Repo, mut files: Vec<Entry>) -> Result<Vec<LargeFile>> {
        files.retain(|file| POINTER_BYTES.contains(&file.size));
        let ids: String = files.iter().flat_map(|file| [&file.object, "\n"]).collect();
        let read = self.cache(repo).command(["cat-file", "--batch=", "--buffer"]);
        let output = read.input(ids).run().await?;
        // Each content stands between two line ends.
        let mut rest = &output[..];
        let pointer = |file: Entry| {
            let (framed, after) = rest.split_at_checked(file.size as usize + 2)?;
            rest = after;
            parse_pointer(file.path, str::from_utf8(framed).ok()?.trim())
        };
        Ok(files.into_iter().filter_map(pointer).collect())
    }

    /// For each of `files`, where its content is cached now, or why it could not be fetched.
    pub async fn fetch_large_files(
        &self,
        repo: &Repo,
        files: &[LargeFile],
    ) -> Vec<Result<PathBuf>> {
        let mut outcomes = Vec::new();
        for files in files.chunks(OBJECTS_PER_CALL) {
            for (file, download) in files.iter().zip(self.downloads(repo, files).await) {
                let path = self.lfs_path(repo, file);
                // An earlier file may have had the same content.
                let stored = match path.exists() {
                    true => Ok(()),
                    false => self.store(repo, file, download).await,
                };
                outcomes.push(stored.map(|()| path));
            }
        }
        outcomes
    }

    fn lfs_path(&self, repo: &Repo, file: &LargeFile) -> PathBuf {
        self.git_dir(repo.id()).join("lfs").join(file.digest.as_str())
    }

    /// One for each of `files`, which is empty if the cache has it.
    async fn downloads(&self, repo: &Repo, files: &[LargeFile]) -> Vec<ByteStream> {
        let mut all: Vec<ByteStream> = files.iter().map(|_| stream::empty().boxed()).collect();
        let (mut indices, mut missing) = (Vec::new(), Vec::new());
        for (index, file) in files.iter().enumerate() {
            if !mark_used(&self.lfs_path(repo, file)) {
                indices.push(index);
                missing.push(LfsObject { digest: file.digest.clone(), size: file.size });
            }
        }
        if !missing.is_empty() {
            let downloads = repo.download_lfs(&missing).await.unwrap_or_else(|error| {
                missing.iter().map(|_| stream::iter([Err(error.clone())]).boxed()).collect()
            });
            for (index, download) in indices.into_iter().zip(downloads) {
                all[index] = download;
            }
        }
        all
    }

    /// Caches `download` if it is what the pointer names.
    async fn store(&self, repo: &Repo, file: &LargeFile, mut download: ByteStream) -> Result<()> {
        let failed = |error| Error::local("store an LFS object", error);
        let (output, temporary) =
            NamedTempFile::new_in(self.scratch_folder()).map_err(failed)?.into_parts();
        let (mut output, mut hash, mut size) =
            (tokio::fs::File::from_std(output), Sha256::new(), 0);
        while size <= file.size
            && let Some(chunk) = download.try_next().await?
        {
            size += chunk.len() as u64;
            hash.update(&chunk);
            output.write_all(&chunk).await.map_err(failed)?;
        }
        if size != file.size || hex::encode(hash.finalize()) != file.digest.as_str() {
            return Err(Error::Refused {
                forge: repo.dialect().name,
                call: "an LFS download".to_owned(),
                status: None,
                message: "its content is not what the pointer says".to_owned(),
            });
        }
        output.flush().await.map_err(failed)?;
        let path = self.lfs_path(repo, file);
        path.parent().map(std::fs::create_dir_all).transpose().map_err(failed)?;
        temporary.persist(path).map_err(|error| failed(error.error))
    }
}

fn parse_pointer(path: String, text: &str) -> Option<LargeFile> {
    let rest = text.strip_prefix("version https://git-lfs.github.com/spec/v1\noid sha256:")?;
    let (digest, size) = rest.split_once("\nsize ")?;
    Some(LargeFile { path, size: size.parse().ok()?, digest: digest.parse().ok()? })
}
