//! Stores a changed file as git would under the base's `text`, `eol` and `ident` attributes.
//! Otherwise every fresh clone would show it as modified.
//!
//! The workspace has each file as it is stored, so `working-tree-encoding` has nothing to undo.

use std::fs;
use std::path::{Path, PathBuf};

use airlock_domain::CommitId;
use anyhow::Result;

use super::entry::{Entry, Object, listed};
use super::git::Git;
use super::{OWN_DIR, files};

const ATTRIBUTES: &str = "* -filter -working-tree-encoding\n";

/// Whether any attribute could make git store the file in another form.
pub(super) fn may_differ(path: &Path) -> bool {
    let has_marks = |content: Vec<u8>| {
        !content.contains(&0)
            && (content.contains(&b'\r') || String::from_utf8_lossy(&content).contains("$Id:"))
    };
    !path.ends_with(".gitattributes") && files::content(path).is_some_and(has_marks)
}

/// Those of the changed files that git stores in another form, each with that form.
pub(super) fn as_git_stores(
    base: &CommitId,
    entries: &[Entry],
) -> Result<Vec<(PathBuf, Option<Object>)>> {
    let due: Vec<_> =
        entries.iter().filter(|it| it.has_new_content() && may_differ(&it.path)).collect();
    if due.is_empty() {
        return Ok(Vec::new());
    }
    // A work tree with only these files makes git take the attributes from the index, and so from
    // the base. The index also tells `text=auto` which files have always had CRLF.
    let folder = tempfile::tempdir_in(OWN_DIR)?;
    let (git_dir, work_tree) = (folder.path().join("git"), folder.path().join("files"));
    for Entry { path, .. } in &due {
        work_tree.join(path).parent().map(fs::create_dir_all).transpose()?;
        fs::copy(files::at(path), work_tree.join(path))?;
    }
    for name in ["refs", "info"] {
        fs::create_dir_all(git_dir.join(name))?;
    }
    fs::write(git_dir.join("HEAD"), format!("{base}\n"))?;
    fs::write(git_dir.join("info/attributes"), ATTRIBUTES)?;
    std::os::unix::fs::symlink(Path::new(OWN_DIR).join("objects"), git_dir.join("objects"))?;

    let git = |action, args: &[&str]| Git::new(&git_dir, action, args).within(&work_tree);
    git("read-tree", &[base.as_str()]).run()?;
    let paths = listed(due.iter().map(|entry| &entry.path));
    git("update-index", &["--add", "--replace", "-z", "--stdin"]).fields(&paths)?;
    let stored = super::entry::in_index(&git_dir, None, base.as_str())?;
    let differing = due.into_iter().filter_map(|Entry { path, old, new }| {
        let found = stored.binary_search_by(|it| it.path.as_os_str().cmp(path.as_os_str()));
        let object = found.map_or(old, |at| &stored[at].new);
        (object != new).then(|| (path.clone(), object.clone()))
    });
    Ok(differing.collect())
}
