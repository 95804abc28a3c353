//! Gets the files of the default branch into a folder, with no git directory and none withheld.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read as _};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use airlock_config::Source;
use airlock_domain::{CommitId, Digest, RepoId};
use airlock_environment::{Record, Settings, Tree, wanted};
use airlock_proto::v1::set_up_request::{Export, Step};
use anyhow::{Context as _, Result, ensure};
use tokio::process::Command;

use crate::publisher;

const MAX_LOCK_FILE_BYTES: u64 = 32 << 20;

pub(super) async fn from_github(config: &Path, repo: RepoId, folder: &Path) -> Result<CommitId> {
    let export = Export { repository_id: repo.qualified(), folder: folder.display().to_string() };
    let answer = publisher::call(Step::Export(export), config).await;
    let answer = answer.context("cannot get the source; without the App's key, use --from DIR")?;
    Ok(answer.commit.parse()?)
}

/// Takes only what is committed: no untracked or modified file.
pub(super) async fn from_clone(clone: &Path, folder: &Path, source: &Source) -> Result<CommitId> {
    let resolve = async |name| git(clone, &["rev-parse", "--verify", "--quiet", name]).await;
    let commit = match resolve("refs/remotes/origin/HEAD").await {
        Err(_) => resolve("HEAD").await,
        found => found,
    };
    let commit =
        commit.with_context(|| format!("{} is not a clone with a commit", clone.display()))?;
    let (from, to) =
        (std::path::absolute(clone)?.display().to_string(), folder.display().to_string());
    git(clone, &["clone", "--quiet", "--shared", "--no-checkout", "--template=", "--", &from, &to])
        .await?;
    convert_nothing(folder)?;
    git(folder, &["read-tree", "--reset", "-u", &commit]).await?;
    fs::remove_dir_all(folder.join(".git"))?;
    for (path, file) in walk(folder)? {
        let mut start = Vec::new();
        if source.may_withhold(&path) && file.file_type().is_some_and(|kind| kind.is_file()) {
            File::open(file.path())?.take(Source::SCANNED_BYTES as u64).read_to_end(&mut start)?;
        }
        if source.withholds_file(&path, &start) {
            fs::remove_file(file.path())?;
        }
    }
    Ok(commit.parse()?)
}

/// What a plan reads, and the digests of the files that make an image stale. Links are not followed,
/// since they could lead anywhere on this machine.
pub(super) fn manifests(
    folder: &Path,
    settings: &Settings,
) -> Result<(Tree, BTreeMap<String, Option<Digest>>)> {
    let mut files = walk(folder)?;
    files.retain(|(_, file)| file.file_type().is_some_and(|kind| kind.is_file()));
    let files: BTreeMap<_, _> = files.into_iter().collect();
    let read = |path: &str| {
        let file = files.get(path)?;
        (file.metadata().ok()?.len() <= MAX_LOCK_FILE_BYTES).then(|| fs::read(file.path()).ok())?
    };
    let mut tree = Tree::new(files.keys().cloned());
    while let more @ [_, ..] = &wanted(&tree, settings)[..] {
        for path in more {
            match read(path) {
                Some(content) => tree.insert(path, content),
                None => tree.skip(path),
            }
        }
    }
    let watched = Record::watched(tree.paths(), settings.folders.as_deref());
    let digests = watched.into_iter().map(|path| (path.clone(), read(&path).map(Digest::of)));
    let digests = digests.collect();
    Ok((tree, digests))
}

/// A folder's files as one commit with no history, which is how a sandbox takes source.
pub(super) struct Pack {
    pub(super) commit: CommitId,
    path: PathBuf,
}

impl Pack {
    /// Leaves a git directory in `folder`.
    pub(super) async fn of(folder: &Path) -> Result<Self> {
        git(folder, &["init", "--quiet", "--template="]).await?;
        convert_nothing(folder)?;
        git(folder, &["add", "--all", "--force"]).await?;
        let tree = git(folder, &["write-tree"]).await?;
        let author = ["-c", "user.name=Airlock", "-c", "user.email=airlock@localhost"];
        let commit = ["commit-tree", "--no-gpg-sign", "-m", "The default branch", &tree];
        let commit = git(folder, &[&author[..], &commit].concat()).await?;
        git(folder, &["-c", "core.hooksPath=/dev/null", "update-ref", "HEAD", &commit]).await?;
        let name = git(folder, &["pack-objects", "--quiet", "--all", ".git/source"]).await?;
        Ok(Self { commit: commit.parse()?, path: folder.join(format!(".git/source-{name}.pack")) })
    }

    pub(super) async fn open(&self) -> io::Result<tokio::fs::File> {
        tokio::fs::File::open(&self.path).await
    }
}

/// Whatever the repository's own attributes say, no filter program runs.
fn convert_nothing(clone: &Path) -> io::Result<()> {
    fs::create_dir_all(clone.join(".git/info"))?;
    fs::write(clone.join(".git/info/attributes"), "* -text -filter -ident -working-tree-encoding\n")
}

fn walk(folder: &Path) -> Result<Vec<(String, ignore::DirEntry)>> {
    let mut files = Vec::new();
    for entry in ignore::WalkBuilder::new(folder).standard_filters(false).build() {
        let entry = entry?;
        if entry.file_type().is_some_and(|kind| !kind.is_dir()) {
            files.push((entry.path().strip_prefix(folder)?.to_string_lossy().into_owned(), entry));
        }
    }
    Ok(files)
}

async fn git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder).args(arguments).stdin(Stdio::null());
    let output = git.output().await.context("cannot start git")?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
