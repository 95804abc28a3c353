//! A new commit as a list of changes, for a forge that makes and signs its own copy.

use std::collections::HashSet;

use airlock_domain::{CommitId, TreeId};
use airlock_forge::{Error, LocalCommit, PathChange, Result, TreeDiff};
use async_trait::async_trait;

use crate::NewCommit;

#[async_trait]
impl LocalCommit for NewCommit {
    fn tree(&self) -> &TreeId {
        &self.tree
    }

    fn parents(&self) -> &[CommitId] {
        &self.parents
    }

    fn message(&self) -> &str {
        &self.message
    }

    async fn diff(&self) -> Result<TreeDiff> {
        let (git, id) = (&self.git, &self.id);
        let base: TreeId = git.command(["rev-parse", &format!("{id}^1^{{tree}}")]).parse().await?;
        let diff =
            git.command(["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"]);
        let changes = parse_changes(&diff.args([base.as_str(), self.tree.as_str()]).run().await?)?;

        let list = git.command(["rev-list", "--objects", "--no-object-names", id.as_str()]);
        let list = list.args(self.parents.iter().map(|parent| format!("^{parent}")));
        let listed = String::from_utf8_lossy(&list.run().await?).into_owned();
        let mut new: HashSet<_> = listed.lines().collect();
        let files = changes.iter().filter(|change| !change.is_submodule());
        let blobs = files.filter_map(|change| change.object.clone());
        let new_blobs = blobs.filter(|blob| new.remove(blob.as_str())).collect();
        Ok(TreeDiff { base, changes, new_blobs })
    }

    async fn blob(&self, id: &str) -> Result<Vec<u8>> {
        self.git.command(["cat-file", "blob", id]).run().await
    }
}

pub(crate) fn parse_changes(diff: &[u8]) -> Result<Vec<PathChange>> {
    let diff = str::from_utf8(diff).map_err(|_| {
        Error::TreeMismatch("a changed path is not UTF-8, which the API cannot carry".to_owned())
    })?;
    let change = |record: &[&str]| {
        let [fields, path] = record else { return None };
        let fields: Vec<_> = fields.strip_prefix(':')?.split(' ').collect();
        let (mode, object) = match fields[..] {
            [old_mode, _, _, _, "D"] => (old_mode, None),
            [_, mode, _, object, _] => (mode, Some(object.to_owned())),
            _ => return None,
        };
        Some(PathChange { path: (*path).to_owned(), mode: mode.to_owned(), object })
    };
    let parts: Vec<_> = diff.split_terminator('\0').collect();
    let changes: Option<_> = parts.chunks(2).map(change).collect();
    changes.ok_or_else(|| Error::local("list the changes", "git's output was not understood"))
}
