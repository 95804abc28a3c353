//! Reads the names, attributes, lock files and links around the changed files.

use std::collections::{BTreeMap, BTreeSet};

use airlock_diff_rules::{Change, Mode, Node, RepoPath, Surroundings, lock_files_of};
use airlock_domain::{CommitId, TreeId};

use crate::{InspectError, changes::take_object, git::Git};

/// More would not fit on a command line, so the whole tree is listed instead.
const MAX_FOLDER_BYTES: usize = 64 << 10;

/// Call it after every diff: it leaves an index behind. It finds no renames.
pub(crate) fn read(
    git: &Git,
    base: &CommitId,
    tree: &TreeId,
    changes: &[Change],
    withheld: &BTreeSet<String>,
) -> Result<Surroundings, InspectError> {
    // A name that is not UTF-8 has a rule of its own.
    let paths: Vec<_> = changes.iter().flat_map(|it| str::from_utf8(it.path.as_bytes())).collect();
    let after = list(git, tree.as_str(), &paths)?;
    let differs = |change: &Change| {
        change.old.is_none() || change.path.as_bytes().ends_with(b".gitattributes")
    };
    let before =
        if changes.iter().any(differs) { &list(git, base.as_str(), &paths)? } else { &after };

    // The base alone says what is generated, so that a change cannot mark its own files.
    let (old_files, new_files) = (attribute_files(before), attribute_files(&after));
    let old = attributes(git, &old_files, &paths)?;
    let new = if old_files == new_files {
        &old
    } else {
        git.run("read-tree", &["--empty"], "")?.within_limits()?.output()?;
        &attributes(git, &new_files, &paths)?
    };
    let is_link = |it: &Change| it.new.as_ref().is_some_and(|new| new.mode == Mode::Symlink);
    Ok(Surroundings {
        before: names(before),
        after: names(&after),
        in_lfs: with_attribute(new, "filter", &["lfs"]),
        generated: with_attribute(&old, "linguist-generated", &["set", "true"]),
        renames: BTreeMap::new(),
        lock_files: lock_files(git, &after, changes)?,
        tree: if changes.iter().any(is_link) {
            nodes(git, tree, withheld)?
        } else {
            BTreeMap::new()
        },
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

/// The mode, id and path of each entry.
fn entries(listing: &[u8]) -> impl Iterator<Item = (&str, &str, RepoPath)> {
    listing.split(|&byte| byte == 0).filter_map(|entry| {
        let mut halves = entry.splitn(2, |&byte| byte == b'\t');
        let mut words = str::from_utf8(halves.next()?).ok()?.split(' ');
        Some((words.next()?, words.nth(1)?, RepoPath::new(halves.next()?)))
    })
}

fn names(listing: &[u8]) -> BTreeSet<RepoPath> {
    entries(listing).map(|(.., path)| path).collect()
}

fn attribute_files(listing: &[u8]) -> String {
    let is_attributes = |entry: &&str| {
        entry.starts_with("100")
            && entry.strip_suffix(".gitattributes\0").is_some_and(|it| it.ends_with(['/', '\t']))
    };
    let entries = listing.split_inclusive(|&byte| byte == 0).flat_map(str::from_utf8);
    entries.filter(is_attributes).collect()
}

/// As `<path>\0<attribute>\0<value>\0`. Before 2.40, git reads attributes from an index but not
/// from a tree.
fn attributes(git: &Git, files: &str, paths: &[&str]) -> Result<Vec<u8>, InspectError> {
    if files.is_empty() {
        return Ok(Vec::new());
    }
    git.run("update-index", &["-z", "--index-info"], files)?.within_limits()?.output()?;
    let asked: String = paths.iter().flat_map(|&path| [path, "\0"]).collect();
    let args = ["--cached", "-z", "--stdin", "filter", "linguist-generated"];
    Ok(git.run("check-attr", &args, &asked)?.within_limits()?.output()?)
}

fn with_attribute(answers: &[u8], name: &str, values: &[&str]) -> BTreeSet<RepoPath> {
    let fields: Vec<_> = answers.split(|&byte| byte == 0).collect();
    let answers = fields.as_chunks::<3>().0.iter();
    answers
        .filter(|[_, attribute, _]| *attribute == name.as_bytes())
        .filter(|[.., value]| values.iter().any(|wanted| *value == wanted.as_bytes()))
        .map(|[path, ..]| RepoPath::new(*path))
        .collect()
}

fn lock_files(
    git: &Git,
    listing: &[u8],
    changes: &[Change],
) -> Result<BTreeMap<RepoPath, Vec<u8>>, InspectError> {
    let present = changes.iter().filter(|change| change.new.is_some());
    let wanted: BTreeSet<_> = present.flat_map(|change| lock_files_of(&change.path)).collect();
    let found =
        entries(listing).filter(|(mode, _, path)| mode.starts_with("100") && wanted.contains(path));
    Ok(blobs(git, found.map(|(_, id, path)| (id, path)).collect())?.unwrap_or_default())
}

fn nodes(
    git: &Git,
    tree: &TreeId,
    withheld: &BTreeSet<String>,
) -> Result<BTreeMap<RepoPath, Node>, InspectError> {
    let args = ["-r", "-t", "-z", tree.as_str()];
    let listing = git.run("ls-tree", &args, "")?.within_limits()?.output()?;
    let (mut nodes, mut links) = (BTreeMap::new(), Vec::new());
    for (mode, id, path) in entries(&listing) {
        match mode {
            "120000" => links.push((id, path)),
            "040000" => _ = nodes.insert(path, Node::Folder),
            _ if mode == "160000" || withheld.contains(id) => {
                _ = nodes.insert(path, Node::OffLimits)
            }
            _ => _ = nodes.insert(path, Node::File),
        }
    }
    let Some(targets) = blobs(git, links)? else { return Ok(BTreeMap::new()) };
    nodes.extend(targets.into_iter().map(|(path, target)| (path, Node::Link(target))));
    Ok(nodes)
}

/// `None` if they are too large to read. The rules are then only stricter.
fn blobs(
    git: &Git,
    wanted: Vec<(&str, RepoPath)>,
) -> Result<Option<BTreeMap<RepoPath, Vec<u8>>>, InspectError> {
    if wanted.is_empty() {
        return Ok(Some(BTreeMap::new()));
    }
    let ids: String = wanted.iter().flat_map(|&(id, _)| [id, "\n"]).collect();
    let output = match git.run("cat-file", &["--batch", "--buffer"], &ids)?.within_limits() {
        Err(InspectError::Refused(_)) => return Ok(None),
        run => run?.output()?,
    };
    let mut rest = output.as_slice();
    let content = |(_, path)| Some((path, take_object(&mut rest, "blob")?.1.to_vec()));
    Ok(wanted.into_iter().map(content).collect())
}
