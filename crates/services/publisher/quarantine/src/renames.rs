//! Pairs deleted files with the new ones that git finds to be much the same.

use std::collections::{BTreeMap, BTreeSet};

use airlock_diff_rules::{Change, Mode, Rename, RepoPath};
use airlock_domain::{CommitId, TreeId};

use crate::{
    Error, InspectError, Limits,
    git::Git,
    patch::{self, Diff, Show},
};

/// Among more than 200 files a side, git pairs only identical ones, which bounds its work.
const FIND: [&str; 5] = ["-r", "-M", "-l200", "--diff-filter=R", "--ignore-submodules=none"];

/// What git paired, and its patch for the pairs.
#[derive(Default)]
pub(crate) struct Found {
    sources: Vec<RepoPath>,
    edits: Vec<Change>,
    patch: Vec<u8>,
}

pub(crate) fn find(
    git: &Git,
    base: &CommitId,
    tree: &TreeId,
    changes: &[Change],
) -> Result<Found, InspectError> {
    if changes.iter().all(|it| it.old.is_some()) || changes.iter().all(|it| it.new.is_some()) {
        return Ok(Found::default());
    }
    let run = |options: &[&str]| -> Result<_, InspectError> {
        let args = [&FIND[..], options, &[base.as_str(), tree.as_str()]].concat();
        Ok(git.run("diff-tree", &args, "")?.within_limits()?.output()?)
    };
    let by_path: BTreeMap<_, _> = changes.iter().map(|it| (it.path.as_bytes(), it)).collect();
    let listing = run(&["-z", "--name-status"])?;
    let fields: Vec<_> = listing.split(|&byte| byte == 0).collect();
    let (mut sources, mut edits) = (Vec::new(), Vec::new());
    for [_status, from, to] in fields.as_chunks::<3>().0 {
        let ends = by_path.get(from).zip(by_path.get(to));
        let (from, to) = ends.ok_or_else(|| Error::unexpected_output("diff-tree -M"))?;
        sources.push(from.path.clone());
        edits.push(Change { old: from.old.clone(), ..Change::clone(to) });
    }
    let patch = if edits.is_empty() { Vec::new() } else { run(&patch::OPTIONS)? };
    Ok(Found { sources, edits, patch })
}

impl Found {
    /// The renames by their new paths, and the diff of their edits. That leaves out those that are
    /// `shown_whole`, which is given the old path and the new.
    pub(crate) fn read(
        self,
        limits: &Limits,
        shown_whole: &dyn Fn(&RepoPath, &RepoPath) -> bool,
    ) -> Result<(BTreeMap<RepoPath, Rename>, Diff), InspectError> {
        let Self { sources, mut edits, patch } = self;
        let as_edits: BTreeSet<_> = (sources.iter().zip(&edits))
            .filter(|(from, edit)| is_plain(edit) && !shown_whole(from, &edit.path))
            .map(|(_, edit)| edit.path.clone())
            .collect();
        let show =
            |it: &Change| if as_edits.contains(&it.path) { Show::All } else { Show::Nothing };
        let diff = patch::parse(&patch, limits, &mut edits, &show)?;
        let plain = sources.into_iter().zip(edits).filter(|(_, edit)| is_plain(edit));
        Ok((plain.map(|(from, edit)| (edit.path.clone(), Rename { from, edit })).collect(), diff))
    }
}

/// Whether the edits say all that there is to say. A link means something else in another folder,
/// and binary content has no edits that anybody can read.
fn is_plain(edit: &Change) -> bool {
    edit.old.as_ref().zip(edit.new.as_ref()).is_some_and(|(old, new)| {
        old.mode == new.mode
            && matches!(new.mode, Mode::File | Mode::Executable)
            && (old == new || !(old.is_binary() || new.is_binary()))
    })
}
