//! What each language is given, and the folders in which it looks for projects.

use std::collections::BTreeSet;

use airlock_domain::registry::{Ecosystem, Registry};

use crate::tree::Reader;
use crate::{Discovered, Tree, paths};

/// How many folders deep a project may lie.
const MAX_DEPTH: usize = 3;
/// Folders whose manifests belong to documentation, examples, tests or third parties.
const IGNORED_FOLDERS: &[&str] = &[
    "__fixtures__",
    "__tests__",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "ci",
    "demo",
    "demos",
    "doc",
    "docs",
    "documentation",
    "example",
    "examples",
    "fixture",
    "fixtures",
    "fuzz",
    "node_modules",
    "sample",
    "samples",
    "site-packages",
    "template",
    "templates",
    "test",
    "test-data",
    "test_data",
    "testdata",
    "testing",
    "tests",
    "third-party",
    "third_party",
    "vendor",
    "vendored",
    "venv",
    "website",
];

/// What the operator decides.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Settings {
    /// The folders of the projects. Unset: they are detected.
    pub folders: Option<Vec<String>>,
    /// The dependencies whose install scripts may run where there is a network.
    pub scripts: Vec<String>,
    /// The processor's architecture, as in [`std::env::consts::ARCH`].
    pub platform: String,
    pub registries: Vec<Registry>,
}

impl Settings {
    pub(crate) fn registries_of(&self, ecosystem: Ecosystem) -> impl Iterator<Item = &Registry> {
        self.registries.iter().filter(move |registry| registry.ecosystem == ecosystem)
    }

    /// conda-forge, or the operator's mirror of it.
    pub(crate) fn channel(&self) -> &str {
        let mirror = self.registries_of(Ecosystem::Conda).find(|it| it.replaces_default);
        mirror.map_or("conda-forge", |it| it.url.trim_end_matches('/'))
    }
}

pub(crate) struct Context<'a> {
    pub(crate) tree: Reader<'a>,
    pub(crate) settings: &'a Settings,
    pub(crate) discovered: &'a Discovered,
}

impl<'a> Context<'a> {
    pub(crate) fn new(tree: &'a Tree, settings: &'a Settings, discovered: &'a Discovered) -> Self {
        Self { tree: Reader::new(tree), settings, discovered }
    }

    /// The folders that may be projects and have a file of such a name, the outermost first.
    pub(crate) fn folders(&self, is_manifest: impl Fn(&str) -> bool) -> Vec<String> {
        let manifests =
            self.tree.under(".").map(paths::split).filter(|(_, name)| is_manifest(name));
        let folders =
            manifests.map(|(folder, _)| folder).filter(|folder| self.may_be_project(folder));
        let by_depth: BTreeSet<_> = folders.map(|folder| (paths::depth(folder), folder)).collect();
        by_depth.into_iter().map(|(_, folder)| folder.to_owned()).collect()
    }

    pub(crate) fn may_be_project(&self, folder: &str) -> bool {
        match &self.settings.folders {
            Some(chosen) => chosen.iter().any(|it| paths::join(".", it).as_deref() == Some(folder)),
            None => paths::depth(folder) <= MAX_DEPTH && !is_ignored(folder),
        }
    }
}

pub(crate) fn is_ignored(folder: &str) -> bool {
    let is_listed = |name: &str| IGNORED_FOLDERS.iter().any(|it| it.eq_ignore_ascii_case(name));
    let is_ignored = |name: &str| name.starts_with('.') || name.contains("{{") || is_listed(name);
    folder != "." && folder.split('/').any(is_ignored)
}
