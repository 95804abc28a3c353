//! Says on which of a change's dependencies the lock file disagrees with their manifest.
//!
//! Only what the change touched is compared, so a lock file that was stale before is no finding.
//! Where a lock file cannot be read, or does not seem to serve the manifest, nothing is said.

mod cargo;
mod node;
mod uv;

use std::collections::{BTreeMap, BTreeSet};

use super::{Locks, Manifest, Pin, keys_of_both, lock_files_of, reader_for};
use crate::{Change, RepoPath, Surroundings, protected};

/// Parsing takes many times a file's size in memory.
const MAX_LOCK_BYTES: usize = 16 << 20;

pub(crate) struct Stale {
    pub(crate) lock: RepoPath,
    pub(crate) names: Vec<String>,
}

/// A changed manifest, and the lock file that should record it.
struct Pair<'a> {
    old: &'a Manifest,
    new: &'a Manifest,
    /// The new manifest as it is written.
    text: &'a str,
    lock: &'a str,
    /// From the lock file's folder to the manifest's. Empty if they are the same.
    folder: &'a str,
}

impl Pair<'_> {
    /// The names whose requirements differ in a section that counts.
    fn changed(&self, counts: impl Fn(&str) -> bool) -> Vec<&str> {
        let [old, new] = [self.old, self.new].map(|manifest| {
            let counts = &counts;
            move |name: &str| -> BTreeMap<_, _> {
                manifest.0.get(name).into_iter().flatten().filter(|(it, _)| counts(it)).collect()
            }
        });
        let names = keys_of_both(&self.old.0, &self.new.0).into_iter().map(String::as_str);
        names.filter(|name| old(name) != new(name)).collect()
    }

    /// The changed names for which `agrees` is false. It gets what the manifest now requires, which
    /// is nothing for a dependency that is gone.
    fn disagreeing(
        &self,
        counts: impl Fn(&str) -> bool,
        agrees: impl Fn(&str, &[&str]) -> bool,
    ) -> Vec<String> {
        let disagrees = |name: &&str| !agrees(name, &required(self.new, name, &counts));
        self.changed(&counts).into_iter().filter(disagrees).map(str::to_owned).collect()
    }
}

fn required<'a>(manifest: &'a Manifest, name: &str, counts: impl Fn(&str) -> bool) -> Vec<&'a str> {
    let sections = manifest.0.get(name).into_iter().flatten().filter(|(it, _)| counts(it));
    sections.flat_map(|(_, requirements)| requirements).map(|(_, text)| text.as_str()).collect()
}

pub(crate) fn find(
    change: &Change,
    changes: &[Change],
    around: &Surroundings,
    locks: &Locks,
) -> Option<Stale> {
    let reader = reader_for(&change.path.folded())?;
    let text = String::from_utf8_lossy(&change.new.as_ref()?.content);
    let new = Manifest::read(reader, change.new.as_ref()).ok()?;
    let old = Manifest::read(reader, change.old.as_ref()).ok()?;
    let nearest = |path: &RepoPath| around.lock_files.get_key_value(path);
    let (path, content) = lock_files_of(&change.path).iter().find_map(nearest)?;
    let lock = str::from_utf8(content).ok().filter(|it| it.len() <= MAX_LOCK_BYTES)?;
    let (lock_name, manifest) = (path.folded(), str::from_utf8(change.path.as_bytes()).ok()?);
    let lock_folder = path.as_bytes().iter().rposition(|&b| b == b'/').map_or(0, |at| at + 1);
    let pair = Pair {
        old: &old,
        new: &new,
        text: text.trim_start_matches('\u{FEFF}'),
        lock: lock.trim_start_matches('\u{FEFF}'),
        folder: manifest.get(lock_folder..)?.rsplit_once('/').map_or("", |(folder, _)| folder),
    };
    let is_listed = locks.of(&change.path);
    let names = match protected::file_name(&lock_name) {
        "cargo.lock" => cargo::disagreeing(&pair)?,
        "package-lock.json" | "npm-shrinkwrap.json" => node::with_npm(&pair)?,
        "pnpm-lock.yaml" => node::with_pnpm(&pair)?,
        "yarn.lock" => node::with_yarn(&pair)?,
        "uv.lock" => uv::disagreeing(&pair)?,
        // The others serve only the manifest beside them.
        _ if !pair.folder.is_empty() || !around.before.contains(path) => return None,
        "go.sum" => without_checksums(&pair),
        // These hold a hash of the manifest's dependencies, which any change to them alters.
        "poetry.lock" | "pdm.lock" | "pipfile.lock" | "composer.lock"
            if changes.iter().all(|it| it.path != *path) =>
        {
            pair.disagreeing(is_installed, |_, _| false)
        }
        _ => unlisted(&pair, is_listed),
    };
    (!names.is_empty()).then(|| Stale { lock: path.clone(), names })
}

/// Whether a section lists what the project installs, and not what builds it or steers a resolver.
fn is_installed(section: &str) -> bool {
    !["build-system", "tool.uv", "overrides", "resolutions", "pnpm/", "peerDependencies"]
        .iter()
        .any(|it| section.starts_with(it))
}

/// The new dependencies that the lock file does not list at all.
fn unlisted(pair: &Pair, is_listed: impl Fn(&str) -> bool) -> Vec<String> {
    let is_local = |name: &str| {
        let sections = pair.new.0.get(name).into_iter().flatten();
        sections.flat_map(|(_, it)| it).any(|(pin, _)| *pin == Pin::Elsewhere)
    };
    pair.disagreeing(is_installed, |name, required| {
        required.is_empty() || pair.old.0.contains_key(name) || is_local(name) || is_listed(name)
    })
}

fn without_checksums(pair: &Pair) -> Vec<String> {
    let modules: BTreeSet<_> = pair
        .lock
        .lines()
        .filter_map(|line| line.split_once("/go.mod ")?.0.split_once(' '))
        .collect();
    pair.disagreeing(
        |section| section == "require",
        |name, versions| {
            let is_replaced = !required(pair.new, name, |it| it == "replace").is_empty();
            // A module of the same `go.work` is commonly required at this version.
            let is_summed = |it: &&str| *it == "v0.0.0" || modules.contains(&(name, *it));
            is_replaced || versions.iter().all(is_summed)
        },
    )
}

/// The dependencies that two versions of a manifest declare differently. `None` if one does not parse.
pub fn dependencies_that_differ(path: &str, one: &[u8], other: &[u8]) -> Option<Vec<String>> {
    let Some(reader) = reader_for(&RepoPath::from(path).folded()) else { return Some(Vec::new()) };
    let read = |content: &[u8]| {
        let version = crate::Version { mode: crate::Mode::File, content: content.to_vec() };
        Manifest::read(reader, Some(&version)).ok()
    };
    let (one, other) = (read(one)?, read(other)?);
    let names = keys_of_both(&one.0, &other.0).into_iter();
    Some(names.filter(|name| one.0.get(*name) != other.0.get(*name)).cloned().collect())
}
