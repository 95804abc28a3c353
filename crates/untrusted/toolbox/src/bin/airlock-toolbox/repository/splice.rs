//! Makes the workspace's tree from the base's by looking at some paths only. Git's index lists
//! every file, so whatever uses the real one costs by the size of the repository.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write as _};
use std::os::unix::ffi::OsStrExt as _;
use std::path::Path;

use airlock_domain::{CommitId, TreeId};
use airlock_toolbox::WORKSPACE;
use anyhow::{Context as _, Result, ensure};

use super::entry::path_of;
use super::git::Git;
use super::watcher::Paths;
use super::{convert, files};

/// It fails where only a look at everything gives git's own answer.
pub(super) fn tree(git_dir: &Path, base: &CommitId, paths: &Paths) -> Result<TreeId> {
    let mut script = b"commit refs/heads/splice\ncommitter <> 0 +0000\ndata 0\n".to_vec();
    writeln!(script, "from {base}")?;
    for path in paths {
        writeln!(script, "D {}", quoted(path.as_os_str().as_bytes()))?;
    }
    for entry in stage(git_dir, base, paths)? {
        let (about, path) = entry.split_at_checked(ABOUT_BYTES).context("an entry is cut short")?;
        let mode_and_blob = str::from_utf8(about)?.trim_end_matches("0\t");
        writeln!(script, "M {mode_and_blob}{}", quoted(path))?;
    }
    script.extend(b"ls \"\"\n");

    let mut root = Vec::new();
    Git::new(git_dir, "fast-import", &["--quiet"]).pipe(&mut &script[..], &mut root)?;
    Ok(str::from_utf8(&root)?.split_whitespace().nth(2).context("there is no tree")?.parse()?)
}

/// `MODE BLOB 0` and a tab.
const ABOUT_BYTES: usize = 50;

/// Stores the files at or under `paths` that are in the base or unignored, and lists them.
fn stage(git_dir: &Path, base: &CommitId, paths: &Paths) -> Result<Vec<Vec<u8>>> {
    // To git, no paths means all of them.
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    ensure!(!paths.iter().any(|path| is_in_another_repository(path)), "a repository is nested");
    let index = git_dir.join("splice-index");
    _ = fs::remove_file(&index);
    let git = |action, args: &[&str]| Git::new(git_dir, action, args).with_index(&index);
    let list = |git: Git| git.list()?.context("there are too many files");

    let mut names = list(git("ls-files", &["-z", "--others", "--exclude-standard"]).under(paths))?;
    ensure!(!names.iter().any(|name| name.ends_with(b"/")), "a repository is nested");
    for entry in list(git("ls-tree", &["-r", "-z", base.as_str()]).under(paths))? {
        ensure!(!entry.starts_with(b"160000"), "a submodule was touched");
        names.extend(entry.splitn(2, |&byte| byte == b'\t').nth(1).map(Vec::from));
    }
    names.retain(|name| {
        let found = Path::new(WORKSPACE).join(OsStr::from_bytes(name)).symlink_metadata();
        found.is_ok_and(|found| found.is_file() || found.is_symlink())
    });
    let needs_care = |name: &Vec<u8>| {
        files::size(&path_of(name)) > files::MAX_FILE_BYTES || convert::may_differ(&path_of(name))
    };
    ensure!(!names.iter().any(needs_care), "a file may not be stored as it is");
    let names: Vec<_> = names.into_iter().flat_map(|name| name.into_iter().chain([0])).collect();
    git("update-index", &["--add", "-z", "--stdin"]).pipe(&mut &names[..], &mut io::sink())?;
    list(git("ls-files", &["-z", "--stage"]))
}

fn is_in_another_repository(path: &Path) -> bool {
    let mut folders = path.ancestors().filter(|folder| !folder.as_os_str().is_empty());
    folders.any(|folder| Path::new(WORKSPACE).join(folder).join(".git").symlink_metadata().is_ok())
}

/// With every byte escaped, no name can end its line.
fn quoted(path: &[u8]) -> String {
    let escaped: String = path.iter().map(|byte| format!("\\{byte:03o}")).collect();
    format!("\"{escaped}\"")
}
