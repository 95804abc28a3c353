//! The files that make an image stale. They are found by their names alone, since a runner and
//! `doctor` have only their digests to compare.

use std::collections::BTreeSet;

use crate::{Context, Discovered, Record, Settings, Tree, paths};

/// Of one language.
struct Names {
    is_manifest: fn(&str) -> bool,
    locks: &'static [&'static str],
}

const NAMES: [Names; 5] = [
    Names {
        is_manifest: |name| {
            matches!(name, "pyproject.toml" | "Pipfile" | "setup.py" | "setup.cfg")
                || (name.contains("requirements") && name.ends_with(".txt"))
        },
        locks: &["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock.toml"],
    },
    Names {
        is_manifest: |name| name == "package.json",
        locks: &["npm-shrinkwrap.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock"],
    },
    Names { is_manifest: |name| name == "Cargo.toml", locks: &["Cargo.lock"] },
    Names { is_manifest: |name| name == "go.mod", locks: &["go.sum"] },
    Names { is_manifest: |name| name == "pom.xml", locks: &[] },
];

impl Record {
    /// Whether [`Record::watched`] looks at this path.
    pub fn may_watch(path: &str) -> bool {
        let (_, name) = paths::split(path);
        NAMES.iter().any(|names| (names.is_manifest)(name) || names.locks.contains(&name))
    }

    /// The lock files that each project has or could have and, where it has none, its manifests.
    /// The projects are in the `chosen` folders, or else are the outermost of each language.
    pub fn watched<'a>(
        files: impl IntoIterator<Item = &'a str>,
        chosen: Option<&[String]>,
    ) -> BTreeSet<String> {
        let tree = Tree::new(files.into_iter().filter(|it| Self::may_watch(it)).map(String::from));
        let settings = Settings { folders: chosen.map(<[_]>::to_vec), ..Settings::default() };
        let discovered = Discovered::default();
        let context = Context::new(&tree, &settings, &discovered);
        let mut watched = BTreeSet::new();
        for Names { is_manifest, locks } in NAMES {
            let mut outer = Vec::<String>::new();
            for folder in context.folders(is_manifest) {
                if chosen.is_none() && outer.iter().any(|it| paths::contains(it, &folder)) {
                    continue;
                }
                let locks = Vec::from_iter(locks.iter().map(|name| paths::inside(&folder, name)));
                if !locks.iter().any(|lock| context.tree.has(lock)) {
                    let is_own = |(parent, name)| parent == folder && is_manifest(name);
                    let manifests = tree.paths().filter(|path| is_own(paths::split(path)));
                    watched.extend(manifests.map(String::from));
                }
                watched.extend(locks);
                outer.push(folder);
            }
        }
        watched
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn watched(files: &str, chosen: Option<&[String]>) -> String {
        Vec::from_iter(Record::watched(files.split(' '), chosen)).join(" ")
    }

    #[test]
    fn a_manifest_is_watched_only_where_there_is_no_lock_file() {
        let files = "Cargo.toml Cargo.lock core/Cargo.toml tool/go.mod docs/package.json a.rs";
        assert_eq!(watched(files, None), "Cargo.lock tool/go.mod tool/go.sum");
        let chosen = ["core/".to_owned()];
        assert_eq!(watched(files, Some(&chosen)), "core/Cargo.lock core/Cargo.toml");
    }
}
