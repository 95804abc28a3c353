//! Finds the ignored files that look like work, among all that builds and tests leave behind.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use airlock_toolbox::WORKSPACE;
use anyhow::Result;
use ignore::WalkBuilder;

use super::entry::path_of;
use super::files::at;
use super::own;

const MAX_VISITED: usize = 20_000;
/// Where tools put what they make, besides any folder whose name starts with a dot.
const OUTPUT_FOLDERS: &[&str] = &[
    "__pycache__",
    "_build",
    "build",
    "coverage",
    "dist",
    "htmlcov",
    "node_modules",
    "obj",
    "out",
    "site-packages",
    "target",
    "tmp",
    "venv",
];

/// Text files outside the usual output folders, with an extension that a tracked file has too.
pub(super) fn like_source() -> Result<BTreeSet<PathBuf>> {
    let args = ["-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let tops = own("ls-files", &args).fields(&[])?;
    let tops = tops.iter().map(|name| path_of(name)).filter(|top| !is_in_output(top));
    let walk = |top: PathBuf| {
        let mut walk = WalkBuilder::new(at(&top));
        walk.standard_filters(false).sort_by_file_name(Ord::cmp);
        walk.filter_entry(|it| !it.path().is_dir() || !is_output(it.file_name())).build().flatten()
    };
    let found = tops.flat_map(walk).take(MAX_VISITED);
    let found = found.filter(|it| it.file_type().is_some_and(|kind| kind.is_file()));
    let mut found: BTreeSet<_> =
        found.filter_map(|it| Some(it.path().strip_prefix(WORKSPACE).ok()?.to_owned())).collect();
    if !found.is_empty() {
        let tracked: Vec<_> =
            own("ls-files", &["-z"]).fields(&[])?.iter().map(|it| path_of(it)).collect();
        let extensions: HashSet<_> = tracked.iter().filter_map(|path| path.extension()).collect();
        found.retain(|path| {
            path.extension().is_some_and(|it| extensions.contains(it)) && is_text(path)
        });
    }
    // Git names a folder whole if nothing in it is tracked, which need not mean that all is ignored.
    Ok(super::files::ignored(&found)?.into_iter().collect())
}

/// Logs aside, which are never work.
pub(super) fn is_text(path: &Path) -> bool {
    let mut start = Vec::new();
    path.extension().is_none_or(|it| it != "log")
        && at(path).is_file()
        && std::fs::File::open(at(path))
            .and_then(|it| it.take(8000).read_to_end(&mut start))
            .is_ok()
        && !start.contains(&0)
}

fn is_in_output(path: &Path) -> bool {
    let folder = if at(path).is_dir() { Some(path) } else { path.parent() };
    folder.is_some_and(|folder| folder.iter().any(is_output))
}

fn is_output(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    name.starts_with('.') || name.ends_with(".egg-info") || OUTPUT_FOLDERS.contains(&&*name)
}
