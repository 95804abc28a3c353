use std::num::NonZeroU32;

use airlock_domain::CommitId;
use bytes::BytesMut;
use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::git::failure;
use crate::{Error, Mirror, Repo, Result};

const CHUNK_BYTES: usize = 256 << 10;

/// A commit and some of its history, as a sandbox gets them.
pub struct SourcePack {
    /// The lines of the receiver's `shallow` file. Empty if the history is whole.
    pub shallow: Vec<CommitId>,
    /// A self-contained pack, made as it is read. It ends in an error unless it is whole.
    pub chunks: BoxStream<'static, Result<bytes::Bytes>>,
}

impl Mirror {
    /// Packs `commit` with `depth` generations of history (1 is the commit alone), and nothing else
    /// that the cache holds.
    pub async fn pack(
        &self,
        repo: &Repo,
        commit: &CommitId,
        depth: NonZeroU32,
    ) -> Result<SourcePack> {
        const ACTION: &str = "pack the source";

        let shallow = self.ensure_history(repo, commit, depth).await?;
        let cuts: String = shallow.iter().map(|id| format!("--shallow {id}\n")).collect();
        let cache = self.cache(repo);
        let process = cache
            .command(["pack-objects", "--quiet", "--revs", "--stdout", "--delta-base-offset"])
            // The cache's own boundary moves with other fetches, so only ours may count.
            .env("GIT_SHALLOW_FILE", "")
            .input(format!("{cuts}{commit}\n"))
            .spawn()?;

        let patience = cache.timeout;
        let chunks = futures::stream::try_unfold(process, move |(git, mut stdout)| async move {
            let next = async {
                let mut chunk = BytesMut::with_capacity(CHUNK_BYTES);
                let read = stdout.read_buf(&mut chunk).await;
                if read.map_err(|error| Error::local(ACTION, error))? > 0 {
                    return Ok(Some((chunk.freeze(), (git, stdout))));
                }
                let end = git.finish().await?;
                if end.succeeded { Ok(None) } else { Err(failure(ACTION, &end.stderr)) }
            };
            timeout(patience, next).await.map_err(|_| Error::local(ACTION, "it took too long"))?
        });
        Ok(SourcePack { shallow, chunks: chunks.boxed() })
    }
}
