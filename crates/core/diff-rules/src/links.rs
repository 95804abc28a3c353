//! Follows symbolic links through a tree, as a checkout of it would.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Change, Mode, RepoPath, Settings, protected};

/// Names looked up for one link. This also ends a loop.
const MAX_STEPS: usize = 128;
const MAX_TARGET_BYTES: usize = 1024;
/// Names looked up, and paths seen through links, for a whole change.
const MAX_PATHS: usize = 200_000;

/// What a tree has at a path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Node {
    File,
    Folder,
    Link(Vec<u8>),
    /// A submodule, whose content nobody can tell, or a file that the operator withholds.
    OffLimits,
}

/// The new and changed links that lead to an ordinary file of `tree`.
pub(crate) fn harmless<'a>(
    changes: &'a [Change],
    tree: &BTreeMap<RepoPath, Node>,
    settings: &Settings,
) -> BTreeSet<&'a RepoPath> {
    let changed = changes.iter().filter(|change| change.modes().1 == Some(Mode::Symlink));
    let mut harmless: BTreeMap<_, _> = changed
        .filter(|change| matches!(tree.get(&change.path), Some(Node::Link(_))))
        // Its file could later become a folder.
        .filter(|change| !protected::begins_a_pattern(&change.path.folded()))
        .map(|change| (change.path.folded(), &change.path))
        .collect();
    let mut walk = Walk { tree, settings, paths_left: MAX_PATHS, trail: BTreeSet::new() };
    // Every link, because an old one that passes through a new one now leads somewhere else.
    for (link, _) in tree.iter().filter(|(_, node)| matches!(node, Node::Link(_))) {
        let is_harmless = walk.check(link).is_some();
        if walk.paths_left == 0 {
            return BTreeSet::new();
        }
        for name in std::mem::take(&mut walk.trail).iter().filter(|_| !is_harmless) {
            harmless.remove(name);
        }
    }
    // What is later added to a folder would get a second name, which no rule sees.
    let is_file = |real: RepoPath| tree.get(&real) == Some(&Node::File);
    harmless.into_values().filter(|link| walk.resolve(link).is_some_and(is_file)).collect()
}

struct Walk<'a> {
    tree: &'a BTreeMap<RepoPath, Node>,
    settings: &'a Settings,
    paths_left: usize,
    /// The links that were followed and the name that was missing, if any, folded.
    trail: BTreeSet<String>,
}

impl Walk<'_> {
    /// `None` if `link`, or anything in a folder that it leads to, is not harmless.
    fn check(&mut self, link: &RepoPath) -> Option<()> {
        let mut pending = vec![(link.clone(), link.clone())];
        while let Some((alias, path)) = pending.pop() {
            let real = self.resolve(&path)?;
            // Under a held name, the file could later be changed with no approval.
            let escapes_hold = self.settings.holds(&alias) && !self.settings.holds(&real);
            if escapes_hold || self.settings.protects(&alias) || self.settings.protects(&real) {
                return None;
            }
            if alias.as_bytes().len() > MAX_TARGET_BYTES {
                return None;
            }
            let folder = RepoPath::new([real.as_bytes(), b"/"].concat());
            for (inner, _) in self.tree.range(&folder..) {
                let Some(name) = inner.as_bytes().strip_prefix(folder.as_bytes()) else { break };
                self.paths_left = self.paths_left.checked_sub(1)?;
                if !name.contains(&b'/') {
                    let alias = RepoPath::new([alias.as_bytes(), b"/", name].concat());
                    pending.push((alias, inner.clone()));
                }
            }
        }
        Some(())
    }

    /// The file or folder that `path` ends at. Each name must exist exactly as it is spelt, since a
    /// lenient file system could take another spelling for a link. The root holds `.git`.
    fn resolve(&mut self, path: &RepoPath) -> Option<RepoPath> {
        let is_slash = |byte: &u8| *byte == b'/';
        let mut ahead: Vec<_> = path.as_bytes().rsplit(is_slash).collect();
        let mut behind = Vec::new();
        // The walk goes on without it, so that the trail has every link that is passed.
        let mut is_direct = true;
        for _ in 0..MAX_STEPS {
            self.paths_left = self.paths_left.checked_sub(1)?;
            match ahead.pop() {
                None if behind.is_empty() || !is_direct => return None,
                None => return Some(RepoPath::new(behind.join(&b'/'))),
                Some(b"" | b".") => {}
                Some(b"..") => _ = behind.pop()?,
                Some(name) => {
                    behind.push(name);
                    let here = RepoPath::new(behind.join(&b'/'));
                    let node = self.tree.get(&here);
                    if matches!(node, None | Some(Node::Link(_))) {
                        self.trail.insert(here.folded());
                    }
                    if let Node::Link(target) = node.filter(|node| **node != Node::OffLimits)? {
                        if !is_relative(target) || self.settings.protects(&here) {
                            return None;
                        }
                        is_direct &= climbs_only_at_first(target);
                        behind.pop();
                        ahead.extend(target.rsplit(is_slash));
                    }
                }
            }
        }
        None
    }
}

/// Where `name/..` leads depends on what `name` is, which a later change can alter.
fn climbs_only_at_first(target: &[u8]) -> bool {
    let names = target.split(|&byte| byte == b'/');
    names.skip_while(|name| matches!(*name, b"" | b"." | b"..")).all(|name| name != b"..")
}

/// On Windows too, which has drive letters and backslashes.
fn is_relative(target: &[u8]) -> bool {
    (1..=MAX_TARGET_BYTES).contains(&target.len())
        && !target.starts_with(b"/")
        && !target.iter().any(|byte| matches!(byte, b'\\' | b':' | 0))
}
