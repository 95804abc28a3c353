//! Git LFS: finds a commit's pointers, and keeps the content that they stand for.
//!
//! Only GitHub's own LFS server is asked. A `.lfsconfig` could name any host, so it is not read.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use airlock_domain::{Digest, text};
use futures::TryStreamExt as _;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest as _, Sha256};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt as _;

use super::remote::Remote;
use super::upkeep::mark_used;
use super::{Entry, Mirror};
use crate::auth::Token;
use crate::settings::under;
use crate::{Error, Purpose, Repo, Result};

const ACTION: &str = "store an LFS object";
const POINTER_BYTES: RangeInclusive<u64> = 120..=160;
const OBJECTS_PER_CALL: usize = 100;

/// A pointer in a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LargeFile {
    pub path: String,
    pub size: u64,
    digest: Digest,
}

#[derive(Deserialize)]
struct Batch {
    objects: Vec<Offer>,
}

#[derive(Deserialize)]
struct Offer {
    oid: String,
    #[serde(default)]
    actions: BTreeMap<String, Link>,
    error: Option<Complaint>,
}

#[derive(Deserialize)]
struct Link {
    href: String,
    #[serde(default)]
    header: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Complaint {
    message: String,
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

    /// For each of `files`, where its content is now, or why it is not to be had.
    pub async fn fetch_large_files(
        &self,
        repo: &Repo,
        files: &[LargeFile],
    ) -> Vec<Result<PathBuf>> {
        let place = |file: &LargeFile| self.git_dir(repo.id).join("lfs").join(file.digest.as_str());
        let mut outcomes = Vec::new();
        for files in files.chunks(OBJECTS_PER_CALL) {
            let missing: Vec<_> = files.iter().filter(|file| !mark_used(&place(file))).collect();
            let offers =
                if missing.is_empty() { Ok(Vec::new()) } else { offers(repo, &missing).await };
            for file in files {
                let place = place(file);
                let stored = match &offers {
                    _ if place.exists() => Ok(()),
                    Ok(offers) => self.download(repo, file, offers, &place).await,
                    Err(error) => Err(error.clone()),
                };
                outcomes.push(stored.map(|()| place));
            }
        }
        outcomes
    }

    async fn download(
        &self,
        repo: &Repo,
        file: &LargeFile,
        offers: &[Offer],
        place: &std::path::Path,
    ) -> Result<()> {
        let refused = |message: &str| Error::Refused {
            call: "an LFS download".to_owned(),
            status: None,
            message: text::head(message, 200).to_owned(),
        };
        let offer = offers.iter().find(|offer| offer.oid == file.digest.as_str());
        let Some(Link { href, header }) = offer.and_then(|it| it.actions.get("download")) else {
            let complaint = offer.and_then(|offer| offer.error.as_ref());
            return Err(refused(complaint.map_or("it was not offered", |it| &it.message)));
        };
        let failed = |error| Error::local(ACTION, error);
        let (draft, path) =
            NamedTempFile::new_in(self.scratch_folder()).map_err(failed)?.into_parts();
        let (mut draft, mut hash, mut size) = (tokio::fs::File::from_std(draft), Sha256::new(), 0);
        let mut chunks = repo.app.0.http.download(&repo.app.0.settings, href, header).await?;
        while size <= file.size
            && let Some(chunk) = chunks.try_next().await?
        {
            size += chunk.len() as u64;
            hash.update(&chunk);
            draft.write_all(&chunk).await.map_err(failed)?;
        }
        if size != file.size || hex::encode(hash.finalize()) != file.digest.as_str() {
            return Err(refused("its content is not what the pointer says"));
        }
        draft.flush().await.map_err(failed)?;
        place.parent().map(std::fs::create_dir_all).transpose().map_err(failed)?;
        path.persist(place).map_err(|error| failed(error.error))
    }
}

async fn offers(repo: &Repo, files: &[&LargeFile]) -> Result<Vec<Offer>> {
    let url = under(&Remote::of(repo).await?.url, "info/lfs/objects/batch");
    let objects: Vec<_> =
        files.iter().map(|it| json!({"oid": it.digest, "size": it.size})).collect();
    let question = json!({"operation": "download", "transfers": ["basic"], "objects": objects});
    let ask = |token: Arc<Token>| {
        let (url, question) = (url.clone(), question.to_string());
        async move { repo.app.0.http.ask_lfs::<Batch>(url, &token.secret, question).await }
    };
    Ok(repo.app.with_token(repo.authority, Purpose::Read, ask).await?.objects)
}

fn parse_pointer(path: String, text: &str) -> Option<LargeFile> {
    let rest = text.strip_prefix("version https://git-lfs.github.com/spec/v1\noid sha256:")?;
    let (digest, size) = rest.split_once("\nsize ")?;
    Some(LargeFile { path, size: size.parse().ok()?, digest: digest.parse().ok()? })
}
