//! A Cargo workspace: its members, the crates that they reach by path, and their targets.

use std::collections::BTreeMap;

use crate::document::{Document, Node};
use crate::{Context, Draft, paths};

const DEPENDENCY_TABLES: [&str; 5] = [
    "dependencies",
    "dev-dependencies",
    "dev_dependencies",
    "build-dependencies",
    "build_dependencies",
];
/// The kinds of target, and the folder in which Cargo looks for each.
const TARGETS: [(&str, &str); 4] =
    [("bin", "src/bin"), ("test", "tests"), ("bench", "benches"), ("example", "examples")];

pub(super) struct Workspace {
    pub(super) folder: String,
    /// By folder.
    manifests: BTreeMap<String, Document>,
}

impl Workspace {
    pub(super) fn read(cx: &Context, root: &str, problems: &mut Vec<String>) -> Self {
        let mut manifests = BTreeMap::new();
        let mut due = vec![root.to_owned()];
        while let Some(folder) = due.pop() {
            let path = paths::inside(&folder, "Cargo.toml");
            if manifests.contains_key(&folder) {
                continue;
            }
            if !cx.tree.has(&path) {
                problems.push(format!("{path} is needed and missing. Is it in a submodule?"));
                continue;
            }
            let manifest = Document::read(&cx.tree, &path, problems);
            let members = manifest.at("workspace.members").texts();
            due.extend(paths::members(&cx.tree, &folder, "Cargo.toml", members));
            let reached = dependencies(&manifest).filter_map(|(_, it)| it.at("path").text());
            due.extend(reached.filter_map(|path| paths::join(&folder, path)));
            // A crate of another workspace inherits from that workspace's root.
            if !paths::contains(root, &folder) {
                let above = std::iter::successors(Some(folder.clone()), |it| paths::join(it, ".."));
                due.extend(above.filter(|it| cx.tree.has(&paths::inside(it, "Cargo.toml"))));
            }
            manifests.insert(folder, manifest);
        }
        Self { folder: root.to_owned(), manifests }
    }

    pub(super) fn folders(&self) -> impl Iterator<Item = &str> {
        self.manifests.keys().map(String::as_str)
    }

    pub(super) fn has(&self, folder: &str) -> bool {
        self.manifests.contains_key(folder)
    }

    /// Whether a plain `cargo test` leaves out members that nobody chose to leave out.
    pub(super) fn has_other_members(&self) -> bool {
        self.manifests.get(&self.folder).is_some_and(|root| {
            root.at("workspace").exists()
                && !root.at("workspace.default-members").exists()
                && self.manifests.len() > 1
        })
    }

    pub(super) fn crates(&self) -> impl Iterator<Item = &str> {
        let is_plain =
            |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        self.manifests.values().filter_map(|it| it.at("package.name").text()).filter(is_plain)
    }

    pub(super) fn depends_on(&self, name: &str) -> bool {
        self.manifests.values().flat_map(dependencies).any(|(key, _)| key == name)
    }

    /// Each `rust-version`.
    pub(super) fn minimums(&self) -> impl Iterator<Item = &str> {
        let keys = ["package.rust-version", "workspace.package.rust-version"];
        self.manifests.values().flat_map(move |it| keys.map(|key| it.at(key).text())).flatten()
    }

    /// Cargo reads no manifest whose targets are missing, so each gets an empty file.
    pub(super) fn give(&self, cx: &Context, draft: &mut Draft) {
        for (folder, manifest) in &self.manifests {
            draft.copy(&cx.tree, &paths::inside(folder, "Cargo.toml"));
            for target in targets(cx, folder, manifest) {
                draft.give(&target, "");
            }
        }
    }
}

fn dependencies(manifest: &Document) -> impl Iterator<Item = (&str, Node<'_>)> {
    let platforms = manifest.at("target").entries().map(|(_, it)| it);
    let owners = [manifest.root(), manifest.at("workspace")].into_iter().chain(platforms);
    let tables = owners.flat_map(|owner| DEPENDENCY_TABLES.map(|name| owner.at(name)));
    let patches = manifest.at("patch").entries().map(|(_, it)| it);
    tables.chain(patches).chain([manifest.at("replace")]).flat_map(Node::entries)
}

/// Only those that the manifest needs, so that a new test file makes no new layer.
fn targets(cx: &Context, folder: &str, manifest: &Document) -> Vec<String> {
    let mut named: Vec<_> = ["src/lib.rs", "src/main.rs", "build.rs"].map(str::to_owned).into();
    named.extend(manifest.at("lib.path").strings());
    if let Some(name) = manifest.at("package.default-run").text() {
        named.extend([format!("src/bin/{name}.rs"), format!("src/bin/{name}/main.rs")]);
    }
    for (kind, usual) in TARGETS {
        for target in manifest.at(kind).items() {
            let name = target.at("name").text().unwrap_or_default();
            named.extend(target.at("path").strings());
            named.extend([format!("{usual}/{name}.rs"), format!("{usual}/{name}/main.rs")]);
        }
    }
    let mut found: Vec<_> = named.iter().filter_map(|path| paths::join(folder, path)).collect();
    found.retain(|path| path.ends_with(".rs") && cx.tree.has(path));
    if manifest.at("package").exists() && found.iter().all(|path| path.ends_with("build.rs")) {
        found.push(paths::inside(folder, "src/lib.rs"));
    }
    found
}
