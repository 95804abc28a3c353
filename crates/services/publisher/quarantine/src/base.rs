//! Finds the objects of the base repository without running git in it or reading its config.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::Error;

pub(crate) struct BaseObjects {
    /// Its object folder, then those that it borrows from.
    pub(crate) folders: Vec<PathBuf>,
    /// The commits whose parents it lacks, one on each line.
    pub(crate) shallow: String,
}

impl BaseObjects {
    pub(crate) fn locate(repo: &Path) -> Result<Self, Error> {
        let common = common_folder(repo);
        let objects = common.join("objects").canonicalize();
        let mut folders = vec![objects.map_err(|_| Error::NotARepository(repo.to_owned()))?];
        let mut next = 0;
        while let Some(folder) = folders.get(next).cloned() {
            for line in read_or_empty(&folder.join("info/alternates")).lines() {
                let is_path = !line.is_empty() && !line.starts_with('#');
                let borrowed = folder.join(line).canonicalize().ok();
                let new = borrowed.filter(|borrowed| is_path && !folders.contains(borrowed));
                folders.extend(new);
            }
            next += 1;
        }
        Ok(Self { folders, shallow: read_or_empty(&common.join("shallow")) })
    }
}

/// Covers a bare repository, a clone, and a linked work tree or submodule, whose `.git` is a file.
fn common_folder(repo: &Path) -> PathBuf {
    let dot_git = repo.join(".git");
    let own = match read_or_empty(&dot_git).strip_prefix("gitdir: ") {
        Some(target) => repo.join(target.trim_end()),
        None if dot_git.is_dir() => dot_git,
        None => repo.to_owned(),
    };
    own.join(read_or_empty(&own.join("commondir")).trim_end())
}

fn read_or_empty(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}
