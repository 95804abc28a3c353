//! A repository's tags, from which builds take their version.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use airlock_domain::CommitId;
use airlock_forge::{Repo, Result};

use crate::Mirror;
use crate::history::History;
use crate::maintenance::mark_used;
use crate::process::GitDir;
use crate::remote::Remote;

/// Inside a cache: a repository with the commits of the whole history, and none of their files.
pub(crate) const GRAPH: &str = "graph.git";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tag {
    /// Without `refs/tags/`.
    pub name: String,
    /// The annotation if it has one, and otherwise the commit.
    pub object: String,
    pub commit: CommitId,
}

impl Mirror {
    /// As the forge has them now.
    pub async fn tags(&self, repo: &Repo) -> Result<Vec<Tag>> {
        let (remote, (_folder, git)) = (Remote::of(repo).await?, self.scratch(repo)?);
        let list = || git.command(["ls-remote", "--tags", remote.url()]);
        Ok(parse(&remote.read(repo, list).await?))
    }

    /// The one of `tags` on the latest ancestor of `commit`, and the depth of history that has it.
    /// The cache must have `commit`.
    pub async fn nearest_tag<'a>(
        &self,
        repo: &Repo,
        commit: &CommitId,
        tags: &'a [Tag],
    ) -> Result<Option<(&'a Tag, NonZeroU32)>> {
        let cache = self.cache(repo);
        let graph = GitDir { path: cache.path.join(GRAPH), ..cache };
        let remote = Remote::of(repo).await?;
        let _lock = self.lock(repo.id(), graph.timeout).await?;
        self.create(repo, &graph)?;
        // We hold the cache's lock, so these are left from a git that was killed.
        for stale in ["config.lock", "refs/heads/last.lock"] {
            _ = std::fs::remove_file(graph.path.join(stale));
        }
        let fetch = || {
            graph
                .command(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head"])
                .args(["--filter=tree:0", remote.url()])
                .args([format!("+{commit}:refs/heads/last")])
        };
        remote.read(repo, fetch).await?;
        let listed = graph.command(["rev-list", "--parents", commit.as_str(), "--"]).run().await?;
        let listed = String::from_utf8_lossy(&listed);
        let tagged: BTreeMap<_, _> = tags.iter().map(|tag| (tag.commit.as_str(), tag)).collect();
        let nearest = listed.lines().find_map(|line| tagged.get(line.split(' ').next()?).copied());
        Ok(nearest.and_then(|tag| {
            Some((tag, History::parse(&listed, "").depth_of(commit, &tag.commit)?))
        }))
    }

    /// Fetches the annotations of tags whose commits the cache has.
    pub(crate) async fn ensure_annotations(&self, repo: &Repo, tags: &[Tag]) -> Result<()> {
        let cache = self.cache(repo);
        let _lock = self.lock(repo.id(), cache.timeout).await?;
        let mut wanted = String::new();
        for Tag { object, .. } in tags.iter().filter(|tag| tag.object != tag.commit.as_str()) {
            let pin = format!("refs/tags/{object}");
            if !mark_used(&cache.path.join(&pin)) {
                _ = std::fs::remove_file(cache.path.join(format!("{pin}.lock")));
                wanted += &format!("{object}:{pin}\n");
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let remote = Remote::of(repo).await?;
        let fetch = || {
            cache
                .command(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--stdin"])
                .args([remote.url()])
                .config("fetch.unpackLimit", "1")
                .input(wanted.as_str())
        };
        remote.read(repo, fetch).await.map(drop)
    }
}

/// An annotated tag has a second line, whose name ends in `^{}`, for what it leads to.
fn parse(listing: &[u8]) -> Vec<Tag> {
    let lines = listing.split(|&byte| byte == b'\n').filter_map(|line| {
        let (id, name) = str::from_utf8(line).ok()?.split_once("\trefs/tags/")?;
        Some((id.parse::<CommitId>().ok()?, name))
    });
    let mut tags = BTreeMap::<&str, Tag>::new();
    for (id, name) in lines {
        match name.strip_suffix("^{}") {
            Some(name) => _ = tags.entry(name).and_modify(|tag| tag.commit = id),
            None => {
                tags.insert(name, Tag { name: name.into(), object: id.to_string(), commit: id });
            }
        }
    }
    tags.into_values().collect()
}
