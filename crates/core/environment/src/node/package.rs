//! Finds the Node projects, their package managers and the files that describe their dependencies.

use std::collections::{BTreeMap, BTreeSet};

use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use super::settings;
use crate::{Context, paths, pins};

const MAX_PROJECTS: usize = 4;
const SECTIONS: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];
const LOCK_FILES: [(&str, &str); 4] = [
    ("pnpm", "pnpm-lock.yaml"),
    ("yarn", "yarn.lock"),
    ("npm", "npm-shrinkwrap.json"),
    ("npm", "package-lock.json"),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manager {
    Npm,
    Pnpm,
    Yarn,
    /// Yarn 2 and later, which share little with Yarn 1 but the name.
    YarnBerry,
}

impl Manager {
    pub(crate) fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn | Self::YarnBerry => "yarn",
        }
    }

    /// As the recipes name it.
    pub(super) fn kind(self) -> &'static str {
        if self == Self::YarnBerry { "berry" } else { self.program() }
    }
}

/// A package that is installed by itself, with the members of its workspace.
pub(crate) struct Root {
    pub(crate) folder: String,
    pub(crate) manager: Manager,
    pub(crate) lock: Option<String>,
    /// The folders of the workspace's other packages.
    pub(crate) members: Vec<String>,
    pub(super) manifest: Value,
}

pub(crate) fn roots(cx: &Context, problems: &mut Vec<String>) -> Vec<Root> {
    let mut roots: Vec<Root> = Vec::new();
    for folder in cx.folders(|name| name == "package.json") {
        let has = |name| cx.tree.has(&paths::inside(&folder, name));
        let has_lock = LOCK_FILES.iter().any(|(_, name)| has(name));
        let is_part = |root: &Root| {
            root.members.contains(&folder) || (paths::contains(&root.folder, &folder) && !has_lock)
        };
        if cx.settings.folders.is_none() && roots.iter().any(is_part) {
            continue;
        }
        if roots.len() == MAX_PROJECTS {
            problems.push(crate::too_many_projects("Node", MAX_PROJECTS));
            break;
        }
        let path = paths::inside(&folder, "package.json");
        match cx.tree.text(&path).map(|text| serde_json::from_str(&text)) {
            Some(Ok(manifest)) => {
                if !has_lock && (has("bun.lock") || has("bun.lockb")) {
                    problems.push(format!("Bun is not supported, so npm installs {path}."));
                }
                roots.extend(Root::new(cx, folder, manifest));
            }
            Some(Err(error)) => problems.push(format!("{path} is not valid JSON: {error}.")),
            None => {}
        }
    }
    roots
}

pub(super) fn manifest_in(cx: &Context, folder: &str) -> Value {
    let text = cx.tree.text(&paths::inside(folder, "package.json"));
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

impl Root {
    /// `None` for a manifest that has nothing to install or to test.
    fn new(cx: &Context, folder: String, manifest: Value) -> Option<Self> {
        let path = |name| paths::inside(&folder, name);
        let declared = declared_manager(&manifest);
        let mut locks = LOCK_FILES.iter().filter(|(_, name)| cx.tree.has(&path(name)));
        let program = match &declared {
            Some((program, _)) => program.as_str(),
            None if cx.tree.has(&path("pnpm-workspace.yaml")) => "pnpm",
            None => locks.clone().next().map_or("npm", |(program, _)| program),
        };
        let lock = locks.find(|(of, _)| *of == program).map(|(_, name)| path(name));
        let is_berry = || match lock.as_ref().and_then(|lock| cx.tree.text(lock)) {
            Some(lock) if !lock.trim().is_empty() => lock.contains("\n__metadata:"),
            _ => match declared.as_ref().and_then(|(_, version)| version.first()) {
                Some(major) => *major > 1,
                None => cx.tree.has(&path(".yarnrc.yml")),
            },
        };
        let manager = match program {
            "pnpm" => Manager::Pnpm,
            "yarn" if is_berry() => Manager::YarnBerry,
            "yarn" => Manager::Yarn,
            _ => Manager::Npm,
        };
        let patterns = match manager {
            Manager::Pnpm => settings::yaml(cx, &path("pnpm-workspace.yaml"))["packages"].clone(),
            _ => manifest["workspaces"].get("packages").unwrap_or(&manifest["workspaces"]).clone(),
        };
        let members = members(cx, &folder, &patterns);
        let is_project = requirements(&manifest).next().is_some()
            || manifest["scripts"]["test"].is_string()
            || !members.is_empty()
            || super::commands::has_test_files(cx, &folder);
        is_project.then_some(Self { folder, manager, lock, members, manifest })
    }

    /// The version of its package manager that the manifest pins, as far as it gives one.
    pub(super) fn manager_version(&self) -> Vec<u64> {
        declared_manager(&self.manifest).map(|(_, version)| version).unwrap_or_default()
    }

    /// What a fetch sandbox gets. None of it is a program, or names one to run.
    pub(crate) fn files(&self, cx: &Context) -> BTreeMap<String, Vec<u8>> {
        let mut wanted = BTreeSet::from_iter(self.lock.clone());
        let mut folders: Vec<_> = self.members.iter().chain([&self.folder]).cloned().collect();
        while let Some(folder) = folders.pop() {
            if !wanted.insert(paths::inside(&folder, "package.json")) {
                continue;
            }
            let manifest = manifest_in(cx, &folder);
            for path in requirements(&manifest).filter_map(|range| local_path(&folder, range)) {
                match cx.tree.has(&path) {
                    true => _ = wanted.insert(path),
                    false => folders.push(path),
                }
            }
        }
        // pnpm and Yarn apply patches as they download, and the lock file names them.
        let lock = self.lock.as_ref().and_then(|lock| cx.tree.text(lock)).unwrap_or_default();
        let workspace = cx.tree.text(&paths::inside(&self.folder, "pnpm-workspace.yaml"));
        let naming = [lock, workspace.unwrap_or_default(), self.manifest.to_string()];
        let patches = cx.tree.under(&self.folder).filter(|path| {
            (path.ends_with(".patch") || path.ends_with(".diff"))
                && naming.iter().any(|text| text.contains(paths::split(path).1))
        });
        wanted.extend(patches.map(str::to_owned));
        let read = |path: String| cx.tree.bytes(&path).map(|bytes| (path, bytes.to_vec()));
        wanted.into_iter().filter_map(read).chain(settings::for_fetching(cx, self)).collect()
    }
}

/// From `packageManager`, such as `pnpm@9.1.0+sha512.…`, or from `devEngines`.
fn declared_manager(manifest: &Value) -> Option<(String, Vec<u64>)> {
    let engine = &manifest["devEngines"]["packageManager"];
    let (program, version) = match manifest["packageManager"].as_str() {
        Some(field) => field.split_once('@').unwrap_or((field, "")),
        None => (engine["name"].as_str()?, engine["version"].as_str().unwrap_or_default()),
    };
    let mut numbers = pins::numbers(version.trim_start_matches(['^', '~']));
    if version.starts_with(['^', '~']) {
        numbers.truncate(1);
    }
    ["npm", "pnpm", "yarn"].contains(&program).then(|| (program.to_owned(), numbers))
}

fn requirements(manifest: &Value) -> impl Iterator<Item = &str> {
    let sections = SECTIONS.iter().filter_map(|section| manifest[section].as_object());
    sections.flat_map(|section| section.values()).filter_map(Value::as_str)
}

fn local_path(folder: &str, range: &str) -> Option<String> {
    let prefixed = ["file:", "link:", "portal:"].iter().find_map(|it| range.strip_prefix(it));
    paths::join(folder, prefixed.or(range.starts_with('.').then_some(range))?)
}

fn members(cx: &Context, folder: &str, patterns: &Value) -> Vec<String> {
    let compile = |pattern: &str| {
        let glob = paths::glob(folder, pattern.trim_start_matches("./").trim_end_matches('/'));
        Some(GlobBuilder::new(&glob).literal_separator(true).build().ok()?.compile_matcher())
    };
    let patterns = patterns.as_array().into_iter().flatten().filter_map(Value::as_str);
    let excluded: Vec<_> =
        patterns.clone().filter_map(|it| compile(it.strip_prefix('!')?)).collect();
    let included: Vec<_> = patterns.filter_map(compile).collect();
    let matches = |globs: &[GlobMatcher], folder: &str| globs.iter().any(|it| it.is_match(folder));
    let manifests = cx.tree.under(folder).map(paths::split).filter(|it| it.1 == "package.json");
    manifests
        .map(|(member, _)| member)
        .filter(|member| *member != folder && !member.split('/').any(|it| it == "node_modules"))
        .filter(|member| matches(&included, member) && !matches(&excluded, member))
        .map(str::to_owned)
        .collect()
}
