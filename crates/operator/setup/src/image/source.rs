//! Gets the files of the default branch into a folder, with no git directory and none withheld.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read as _;
use std::path::Path;

use airlock_config::Source;
use airlock_domain::{CommitId, Digest, RepoId};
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
    fs::create_dir_all(folder.join(".git/info"))?;
    fs::write(
        folder.join(".git/info/attributes"),
        "* -text -filter -ident -working-tree-encoding\n",
    )?;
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

/// Links are not followed, since they could lead anywhere on this machine.
pub(super) fn dependency_files(folder: &Path) -> Result<BTreeMap<String, Digest>> {
    let mut digests = BTreeMap::new();
    for (path, file) in walk(folder)? {
        let about = file.metadata()?;
        if airlock_toolchain::is_dependency_file(&path)
            && about.is_file()
            && about.len() <= MAX_LOCK_FILE_BYTES
        {
            digests.insert(path, Digest::of(fs::read(file.path())?));
        }
    }
    Ok(digests)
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
    let output = Command::new("git").arg("-C").arg(folder).args(arguments).output().await;
    let output = output.context("cannot start git")?;
    ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
