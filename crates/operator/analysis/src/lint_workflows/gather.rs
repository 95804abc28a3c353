//! Reads from a folder what publisher reads from a commit.

use std::fs::{self, DirEntry, File};
use std::io::{self, Read as _};
use std::path::Path;

use airlock_workflows::{Files, MAX_FILE_BYTES, Want, wants};
use anyhow::Context as _;

const WORKFLOWS: &str = ".github/workflows";

pub(super) fn files(dir: &Path) -> anyhow::Result<Files> {
    let own = workflows(dir)?;
    let is_root = [".git", ".github"].iter().any(|name| dir.join(name).exists());
    let is_builder = |path: &String| path.rsplit('/').next().map(wants) == Some(Want::Presence);
    if dir.canonicalize()?.ends_with(".github") && !is_root && dir.join("workflows").exists() {
        return workflows(&dir.join("workflows"));
    }
    if !is_root && !own.keys().all(is_builder) {
        return Ok(own);
    }
    let mut files = builders(dir)?;
    if dir.join(WORKFLOWS).try_exists()? {
        files.extend(workflows(&dir.join(WORKFLOWS))?);
    }
    Ok(files)
}

/// The workflows in a folder, under the paths that they would have in a repository.
fn workflows(folder: &Path) -> anyhow::Result<Files> {
    let entries: Vec<DirEntry> = fs::read_dir(folder)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read the folder {}", folder.display()))?;
    let named = entries
        .into_iter()
        .map(|entry| (format!("{WORKFLOWS}/{}", entry.file_name().display()), entry));
    Ok(named
        .filter(|(path, entry)| wants(path) == Want::Content && !entry.path().is_dir())
        // Empty content makes a workflow `unknown`.
        .map(|(path, entry)| (path, content(&entry).unwrap_or_default()))
        .collect())
}

/// A link could lead anywhere, and a pipe could keep us waiting: neither is read.
fn content(entry: &DirEntry) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if entry.file_type()?.is_file() {
        File::open(entry.path())?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// The files that reveal a CI system other than Actions, leaving out those that git ignores.
fn builders(root: &Path) -> anyhow::Result<Files> {
    let walk = ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .git_ignore(true)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let mut files = Files::new();
    for entry in walk {
        let path = entry?.path().strip_prefix(root)?.to_string_lossy().into_owned();
        if wants(&path) == Want::Presence {
            files.insert(path, Vec::new());
        }
    }
    Ok(files)
}
