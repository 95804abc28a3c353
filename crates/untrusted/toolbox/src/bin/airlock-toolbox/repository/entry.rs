//! Git's raw diff, and the lines that set an index's entries.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::git::Git;

const EMPTY_BLOB: &str = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

/// A path that differs from the base.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) path: PathBuf,
    /// `None` if it is new.
    pub(super) old: Option<Object>,
    /// `None` if it is deleted.
    pub(super) new: Option<Object>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Object {
    pub(super) mode: String,
    pub(super) id: String,
}

impl Object {
    /// Makes git track a path. The next `git add` fills it in, or drops it if there is no file.
    pub(super) fn placeholder() -> Self {
        Self { mode: "100644".to_owned(), id: EMPTY_BLOB.to_owned() }
    }

    pub(super) fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub(super) fn is_executable(&self) -> bool {
        self.mode == "100755"
    }
}

impl Entry {
    /// Whether it leaves a regular file with other content than before.
    pub(super) fn has_new_content(&self) -> bool {
        let is_new = |new: &Object| self.old.as_ref().is_none_or(|old| old.id != new.id);
        self.new.as_ref().is_some_and(|new| new.is_file() && is_new(new))
    }
}

/// How the index of `git_dir`, or else `index`, differs from `base`. Conflicts are left out.
pub(super) fn in_index(git_dir: &Path, index: Option<&Path>, base: &str) -> Result<Vec<Entry>> {
    let args = ["--cached", "--raw", "-z", "--diff-filter=u", base, "--"];
    let git = Git::new(git_dir, "diff-index", &args);
    let fields = index.into_iter().fold(git, Git::with_index).fields(&[])?;
    let parse = |[about, path]: &[Vec<u8>; 2]| {
        let words: Vec<_> = str::from_utf8(about).ok()?.strip_prefix(':')?.split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, _] = words[..] else { return None };
        let object = |mode: &str, id: &str| {
            (mode != "000000").then(|| Object { mode: mode.to_owned(), id: id.to_owned() })
        };
        let (old, new) = (object(old_mode, old_id), object(new_mode, new_id));
        Some(Entry { path: path_of(path), old, new })
    };
    fields.as_chunks().0.iter().map(|pair| parse(pair).context("git's diff is malformed")).collect()
}

/// Sets each path in the index of `git_dir` to its object, or removes it.
pub(super) fn set<P: AsRef<Path>>(
    git_dir: &Path,
    entries: impl IntoIterator<Item = (P, Option<Object>)>,
) -> Result<()> {
    let line = |(path, object): (P, Option<Object>)| {
        let Object { mode, id } =
            object.unwrap_or_else(|| Object { mode: "0".to_owned(), ..Object::placeholder() });
        [format!("{mode} {id}\t").as_bytes(), path.as_ref().as_os_str().as_bytes(), &[0]].concat()
    };
    let lines: Vec<_> = entries.into_iter().flat_map(line).collect();
    if !lines.is_empty() {
        Git::new(git_dir, "update-index", &["-z", "--index-info"]).fields(&lines)?;
    }
    Ok(())
}

pub(super) fn path_of(name: &[u8]) -> PathBuf {
    OsStr::from_bytes(name).into()
}

/// As the input of an action with `-z --stdin`.
pub(super) fn listed(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<u8> {
    paths
        .into_iter()
        .flat_map(|path| [path.as_ref().as_os_str().as_bytes(), &[0]].concat())
        .collect()
}
