//! Carries a change over to another commit, as a cherry-pick does.

use std::path::Path;

use airlock_domain::{CommitId, TreeId};
use airlock_forge::{Repo, Result};

use crate::Mirror;
use crate::merge::{commit, merge_trees};

#[derive(Debug, PartialEq, Eq)]
pub enum Reapplied {
    /// A git bundle of one commit on the new base. Nothing has checked it.
    Bundle(Vec<u8>),
    /// The new base has all of the change.
    AlreadyThere,
    /// The paths that git cannot merge.
    Conflicts(Vec<String>),
}

impl Mirror {
    /// Applies the difference between `from` and `tree` to `onto`. The cache must have both commits,
    /// and `pack` the objects of `tree` that `from` lacks.
    pub async fn reapply(
        &self,
        repo: &Repo,
        pack: &Path,
        tree: &TreeId,
        [from, onto]: [&CommitId; 2],
    ) -> Result<Reapplied> {
        let (_folder, scratch) = self.unpack(repo, pack, tree, &[from, onto]).await?;
        let git = |action| scratch.command([action]);
        let (merged, conflicts) =
            merge_trees(&scratch, git, [tree.as_str(), onto.as_str()], from).await?;
        if !conflicts.is_empty() {
            return Ok(Reapplied::Conflicts(conflicts));
        }
        let tree_of = |commit| git("rev-parse").args([format!("{commit}^{{tree}}")]);
        // An update whose merge needed no help is no change either, and is still to be pushed.
        if merged == tree_of(onto).parse::<TreeId>().await?
            && *tree != tree_of(from).parse::<TreeId>().await?
        {
            return Ok(Reapplied::AlreadyThere);
        }
        let tip = commit(git, merged.as_str(), &[onto]).await?;
        // `git bundle` makes a thin pack, which the checks refuse where files are withheld.
        let pack = git("pack-objects").args(["--quiet", "--revs", "--stdout"]);
        let pack = pack.input(format!("{tip}\n^{onto}\n")).run().await?;
        let header = format!("# v2 git bundle\n-{onto}\n{tip} refs/heads/work\n\n");
        Ok(Reapplied::Bundle([header.into_bytes(), pack].concat()))
    }
}
