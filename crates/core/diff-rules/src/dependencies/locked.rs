//! Finds the packages that a manifest's lock file pins.

use std::collections::{BTreeMap, BTreeSet};

use crate::{RepoPath, protected};

/// The lock files that serve a manifest, in its folder or one above.
fn lock_names(manifest: &RepoPath) -> &'static [&'static str] {
    match protected::file_name(&manifest.folded()) {
        "cargo.toml" => &["Cargo.lock"],
        "package.json" => {
            &["package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"]
        }
        "composer.json" => &["composer.lock"],
        "pyproject.toml" => &["uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"],
        "pipfile" => &["Pipfile.lock"],
        "gemfile" => &["Gemfile.lock"],
        _ => &[],
    }
}

/// Where a lock file of `manifest` could be, the nearest first. None, unless it is a manifest.
pub fn lock_files_of(manifest: &RepoPath) -> Vec<RepoPath> {
    let (path, names) = (manifest.as_bytes(), lock_names(manifest));
    let folders = (0..path.len()).rev().filter(|&end| end == 0 || path[end - 1] == b'/');
    let within =
        |end| names.iter().map(move |name| RepoPath::new([&path[..end], name.as_bytes()].concat()));
    folders.flat_map(within).collect()
}

/// The packages in each lock file.
#[derive(Default)]
pub(crate) struct Locks<'a>(BTreeMap<&'a RepoPath, BTreeSet<String>>);

impl<'a> Locks<'a> {
    pub(crate) fn read(files: &'a BTreeMap<RepoPath, Vec<u8>>) -> Self {
        let packages = |path: &RepoPath, content| {
            let (path, text) = (path.folded(), String::from_utf8_lossy(content));
            let file = protected::file_name(&path);
            text.lines().filter_map(|line| package_in(file, line)).map(canonical).collect()
        };
        Self(files.iter().map(|(path, content)| (path, packages(path, content))).collect())
    }

    /// The nearest lock file decides.
    pub(super) fn of(&self, manifest: &RepoPath) -> impl Fn(&str) -> bool {
        let packages = lock_files_of(manifest).iter().find_map(|path| self.0.get(path));
        move |name| packages.is_some_and(|packages| packages.contains(&canonical(name)))
    }
}

/// Programs write these files, so each package starts with a line of a known form.
fn package_in<'a>(file: &str, line: &'a str) -> Option<&'a str> {
    let between = |start, end| Some(line.strip_prefix(start)?.split_once(end)?.0);
    let before_version = |entry: &'a str| {
        let entry = entry.trim_start_matches(['"', '\'', '/']);
        // The first `@` may begin a scope.
        let (at, _) = entry.match_indices('@').find(|&(at, _)| at > 0)?;
        entry.get(..at)
    };
    match file {
        "package-lock.json" | "npm-shrinkwrap.json" => {
            Some(line.strip_suffix("\": {")?.rsplit_once("node_modules/")?.1)
        }
        "yarn.lock" => before_version(line),
        "pnpm-lock.yaml" => before_version(line.strip_prefix("  ")?),
        "bun.lock" => between("    \"", "\": [\""),
        "composer.lock" => between("            \"name\": \"", "\""),
        "pipfile.lock" => between("        \"", "\": {"),
        "gemfile.lock" => between("    ", " ("),
        _ => between("name = \"", "\""),
    }
}

fn canonical(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}
