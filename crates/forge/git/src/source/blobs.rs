//! Looks through the files of an assembly's history, without holding them in memory.

use std::collections::BTreeSet;

use airlock_domain::CommitId;
use airlock_forge::{Error, Result};
use tokio::io::{AsyncBufReadExt as _, AsyncReadExt as _, BufReader};
use tokio::process::ChildStdout;

use super::Assembly;
use crate::process::{Git, failure};

const ACTION: &str = "look through the source";

impl Assembly {
    /// Each blob in the added history of `commit` whose newest path is `wanted`, with that path.
    /// Unlike [`Self::blobs_at`] it costs less than packing does, however many merges there are.
    pub async fn blobs_named(
        &self,
        commit: &CommitId,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<(String, Vec<u8>)>> {
        let list = ["rev-list", "--objects", "--filter=object:type=blob", commit.as_str(), "--"];
        let read = |output: BufReader<ChildStdout>| async move {
            let (mut lines, mut found) = (output.split(b'\n'), Vec::new());
            while let Some(line) = lines.next_segment().await? {
                let mut fields = line.splitn(2, |&byte| byte == b' ');
                if let (Some(id), Some(path)) = (fields.next(), fields.next())
                    && wanted(path)
                {
                    found.push((String::from_utf8_lossy(id).into_owned(), path.to_vec()));
                }
            }
            Ok(found)
        };
        self.stream(self.git.command(list), read).await
    }

    /// Those of `blobs` whose first `max_bytes` are `wanted`.
    pub async fn blobs_holding(
        &self,
        blobs: BTreeSet<String>,
        max_bytes: usize,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Result<BTreeSet<String>> {
        if blobs.is_empty() {
            return Ok(blobs);
        }
        let ids: String = blobs.iter().flat_map(|id| [id, "\n"]).collect();
        let read = |mut output: BufReader<ChildStdout>| async move {
            let mut found = BTreeSet::new();
            for id in blobs {
                let (mut size, mut start) = (String::new(), Vec::new());
                output.read_line(&mut size).await?;
                let size: u64 = size.trim_end().parse().map_err(std::io::Error::other)?;
                // A line break follows the content.
                let mut content = (&mut output).take(size + 1);
                (&mut content).take(max_bytes as u64).read_to_end(&mut start).await?;
                tokio::io::copy(&mut content, &mut tokio::io::sink()).await?;
                found.extend(wanted(&start).then_some(id));
            }
            Ok(found)
        };
        self.stream(self.git.command(["cat-file", "--batch=%(objectsize)"]).input(ids), read).await
    }

    /// The content of each of `blobs`. `None` for one that is larger than `max_bytes`, or that
    /// would take them all past `max_total`.
    pub async fn read_blobs(
        &self,
        blobs: Vec<String>,
        max_bytes: usize,
        max_total: usize,
    ) -> Result<Vec<Option<Vec<u8>>>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let ids: String = blobs.iter().flat_map(|id| [id, "\n"]).collect();
        let read = |mut output: BufReader<ChildStdout>| async move {
            let (mut contents, mut room) = (Vec::new(), max_total);
            for _ in blobs {
                let mut size = String::new();
                output.read_line(&mut size).await?;
                let size: usize = size.trim_end().parse().map_err(std::io::Error::other)?;
                // A line break follows the content.
                let mut rest = (&mut output).take(size as u64 + 1);
                let mut content = (size <= max_bytes.min(room)).then(|| vec![0; size]);
                if let Some(content) = &mut content {
                    room -= rest.read_exact(content).await?;
                }
                tokio::io::copy(&mut rest, &mut tokio::io::sink()).await?;
                contents.push(content);
            }
            Ok(contents)
        };
        self.stream(self.git.command(["cat-file", "--batch=%(objectsize)"]).input(ids), read).await
    }

    async fn stream<T, Read: Future<Output = std::io::Result<T>>>(
        &self,
        command: Git,
        read: impl FnOnce(BufReader<ChildStdout>) -> Read,
    ) -> Result<T> {
        let (git, output) = command.spawn()?;
        let whole = async {
            let found = read(BufReader::new(output)).await;
            let found = found.map_err(|error| Error::local(ACTION, error))?;
            let end = git.finish().await?;
            if end.succeeded { Ok(found) } else { Err(failure(ACTION, &end.stderr)) }
        };
        let outcome = tokio::time::timeout(self.git.timeout, whole).await;
        outcome.map_err(|_| Error::local(ACTION, "it took too long"))?
    }
}
