//! Packs on disk, by repository and commit. Each file is publisher's header, after its length, and
//! then the pack.
//!
//! An entry appears by a rename and is used through an open file, so that replicas can share the
//! folder and an eviction never disturbs a reader. The runner never looks inside a pack.

use std::fs::DirBuilder;
use std::io::{self, SeekFrom};
use std::os::unix::fs::DirBuilderExt as _;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use airlock_domain::{CommitId, RepoId};
use airlock_proto::v1::source_response::Header;
use prost::Message as _;
use tempfile::{NamedTempFile, TempPath};
use tokio::fs::{self, File};
use tokio::io::{AsyncReadExt as _, AsyncSeekExt as _, AsyncWriteExt as _};

pub(crate) struct Cache {
    folder: PathBuf,
}

#[derive(Clone, Copy)]
pub(crate) struct Key<'a> {
    pub(crate) repo: RepoId,
    pub(crate) commit: &'a CommitId,
}

pub(crate) struct Entry {
    path: PathBuf,
    file: File,
    pub(crate) header: Header,
    pack_starts_at: u64,
}

/// An entry that is being written. Dropping it removes the file.
pub(crate) struct Draft {
    entry: Entry,
    temporary: TempPath,
}

impl Cache {
    pub(crate) fn at(folder: &Path) -> io::Result<Self> {
        // Other services keep their caches beside this one.
        folder.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        Ok(Self { folder: folder.to_owned() })
    }

    /// An entry that cannot be read is as good as missing.
    pub(crate) async fn get(&self, key: Key<'_>) -> Option<Entry> {
        let path = self.path(key);
        let file = File::open(&path).await.ok()?.into_std().await;
        _ = file.set_modified(SystemTime::now());
        let mut file = File::from_std(file);
        let length = file
            .read_u32()
            .await
            .ok()
            .filter(|&it| it as usize <= airlock_proto::MAX_MESSAGE_BYTES)?;
        let mut header = vec![0; length as usize];
        file.read_exact(&mut header).await.ok()?;
        let header =
            Header::decode(&header[..]).ok().filter(|header| !header.cache_key.is_empty())?;
        Some(Entry { path, file, header, pack_starts_at: 4 + u64::from(length) })
    }

    pub(crate) async fn draft(&self, key: Key<'_>, header: Header) -> io::Result<Draft> {
        // A cache may be deleted at any time.
        Self::at(&self.folder)?;
        let (file, temporary) = NamedTempFile::new_in(&self.folder)?.into_parts();
        let start =
            [&(header.encoded_len() as u32).to_be_bytes()[..], &header.encode_to_vec()].concat();
        let (path, pack_starts_at) = (self.path(key), start.len() as u64);
        let entry = Entry { path, file: File::from_std(file), header, pack_starts_at };
        let mut draft = Draft { entry, temporary };
        draft.append(&start).await?;
        Ok(draft)
    }

    /// Removes what was used longest ago, which includes the drafts of a runner that was killed.
    pub(crate) async fn trim_to(&self, max_bytes: u64) {
        let Ok(mut listing) = fs::read_dir(&self.folder).await else { return };
        let mut files = Vec::new();
        while let Ok(Some(file)) = listing.next_entry().await {
            if let Ok(about) = file.metadata().await {
                files.push((about.modified().ok(), about.len(), file.path()));
            }
        }
        files.sort();
        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            if total + size <= max_bytes {
                total += size;
            } else {
                _ = fs::remove_file(path).await;
            }
        }
    }

    fn path(&self, Key { repo, commit }: Key<'_>) -> PathBuf {
        self.folder.join(format!("{repo}-{commit}.source"))
    }
}

impl Draft {
    pub(crate) async fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.entry.file.write_all(bytes).await
    }

    pub(crate) async fn keep(mut self) -> io::Result<Entry> {
        self.entry.file.flush().await?;
        // If it was evicted meanwhile, the open file still serves this run.
        _ = self.temporary.persist(&self.entry.path);
        Ok(self.entry)
    }
}

impl Entry {
    /// The pack, from its start.
    pub(crate) async fn read(&mut self) -> io::Result<&mut File> {
        self.file.seek(SeekFrom::Start(self.pack_starts_at)).await?;
        Ok(&mut self.file)
    }

    pub(crate) async fn discard(&self) {
        _ = fs::remove_file(&self.path).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit() -> CommitId {
        "a".repeat(40).parse().unwrap()
    }

    fn header() -> Header {
        Header { shallow: vec![commit().to_string()], cache_key: "1".into(), ..Header::default() }
    }

    async fn put(cache: &Cache, repo: i64) -> Entry {
        let key = Key { repo: RepoId::github(repo), commit: &commit() };
        let mut draft = cache.draft(key, header()).await.unwrap();
        draft.append(b"PACK\n").await.unwrap();
        assert!(cache.get(key).await.is_none(), "a draft is not an entry");
        let entry = draft.keep().await.unwrap();
        std::fs::File::open(&entry.path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        entry
    }

    async fn assert_whole(entry: &mut Entry) {
        let mut pack = String::new();
        entry.read().await.unwrap().read_to_string(&mut pack).await.unwrap();
        assert_eq!((&entry.header, &*pack), (&header(), "PACK\n"));
    }

    #[tokio::test]
    async fn the_entry_used_longest_ago_goes_and_its_reader_does_not_notice() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path()).unwrap();
        let get =
            async |repo| cache.get(Key { repo: RepoId::github(repo), commit: &commit() }).await;
        put(&cache, 1).await;
        let mut unused = put(&cache, 2).await;
        assert_whole(&mut get(1).await.unwrap()).await;

        cache.trim_to(60).await;
        assert!(get(1).await.is_some() && get(2).await.is_none());
        assert_whole(&mut unused).await;
        assert_whole(&mut unused).await;
    }
}
