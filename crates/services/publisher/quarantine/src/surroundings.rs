//! Reads the names and the attributes around the changed files.

use std::collections::BTreeSet;

use airlock_diff_rules::{Change, RepoPath, Surroundings};
use airlock_domain::{CommitId, TreeId};

use crate::{InspectError, git::Git};

/// More would not fit on a command line, so the whole tree is listed instead.
const MAX_FOLDER_BYTES: usize = 64 << 10;

/// Call it after every diff: it leaves an index behind.
pub(crate) fn read(
    git: &Git,
    base: &CommitId,
    tree: &TreeId,
    changes: &[Change],
) -> Result<Surroundings, InspectError> {
    let present = changes.iter().filter(|change| change.new.is_some());
    // A name that is not UTF-8 has a rule of its own.
    let paths: Vec<_> = present.filter_map(|it| str::from_utf8(it.path.as_bytes()).ok()).collect();
    let after = list(git, tree.as_str(), &paths)?;
    let has_new_names = changes.iter().any(|change| change.old.is_none());
    let before = if has_new_names { &list(git, base.as_str(), &paths)? } else { &after };
    Ok(Surroundings {
        before: names(before),
        after: names(&after),
        in_lfs: in_lfs(git, &after, &paths)?,
    })
}

/// What the folders above `paths` hold, as `<mode> <type> <id>\t<path>\0`.
fn list(git: &Git, tree: &str, paths: &[&str]) -> Result<Vec<u8>, InspectError> {
    let above = paths.iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..=at]));
    // With the prefix, no name can pass for pathspec magic.
    let folders: BTreeSet<_> = above.map(|folder| format!("./{folder}")).collect();
    let args = if folders.iter().map(String::len).sum::<usize>() > MAX_FOLDER_BYTES {
        vec!["-r", "-t", "-z", tree]
    } else {
        ["-t", "-z", tree, "--", "."]
            .into_iter()
            .chain(folders.iter().map(String::as_str))
            .collect()
    };
    Ok(git.run("ls-tree", &args, "")?.within_limits()?.output()?)
}

fn names(listing: &[u8]) -> BTreeSet<RepoPath> {
    let entries = listing.split(|&byte| byte == 0);
    entries
        .filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1))
        .map(RepoPath::new)
        .collect()
}

/// Before 2.40, git reads attributes from an index but not from a tree.
fn in_lfs(git: &Git, listing: &[u8], paths: &[&str]) -> Result<BTreeSet<RepoPath>, InspectError> {
    let is_attributes = |entry: &&str| {
        entry.starts_with("100")
            && entry.strip_suffix(".gitattributes\0").is_some_and(|it| it.ends_with(['/', '\t']))
    };
    let entries = listing.split_inclusive(|&byte| byte == 0).flat_map(str::from_utf8);
    let files: String = entries.filter(is_attributes).collect();
    if files.is_empty() {
        return Ok(BTreeSet::new());
    }
    git.run("update-index", &["-z", "--index-info"], &files)?.within_limits()?.output()?;
    let asked: String = paths.iter().flat_map(|&path| [path, "\0"]).collect();
    let args = ["--cached", "-z", "--stdin", "filter"];
    let answers = git.run("check-attr", &args, &asked)?.within_limits()?.output()?;
    let fields: Vec<_> = answers.split(|&byte| byte == 0).collect();
    let answers = fields.as_chunks::<3>().0.iter();
    Ok(answers
        .filter(|[.., value]| *value == b"lfs")
        .map(|[path, ..]| RepoPath::new(*path))
        .collect())
}
