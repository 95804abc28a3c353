//! Go modules and workspaces.

use std::collections::{BTreeMap, BTreeSet};

use airlock_domain::registry::Ecosystem;

use crate::toolchain::Toolchain;
use crate::{
    Command, Context, DEPS, Draft, Formatter, Language, Project, STATE, Step, paths, pins,
};

const MAX_MODULES: usize = 12;
/// From this version on, a `go` line is a requirement and not a hint.
const FIRST_BINDING: [u64; 2] = [1, 21];
/// Parts of the names of well-known modules that need a C compiler.
const CGO: [&str; 7] =
    ["go-sqlite3", "confluent-kafka-go", "gopacket", "pkcs11", "tree-sitter", "duckdb", "pg_query"];

pub(crate) struct Module {
    pub(crate) folder: String,
    /// The folder of the `go.work` that uses it.
    workspace: Option<String>,
}

pub(crate) fn plan(cx: &Context, draft: &mut Draft) {
    let mut modules = modules(cx);
    if modules.is_empty() {
        return;
    }
    if modules.len() > MAX_MODULES {
        draft.problems.push(crate::too_many_projects("Go", MAX_MODULES));
        modules.truncate(MAX_MODULES);
    }
    let versions = versions(cx, &modules);
    draft.toolchain(Toolchain {
        name: "go".into(),
        package: "go-nocgo",
        versions,
        with: Vec::new(),
    });
    if modules.iter().any(|module| module.needs_cgo(cx)) {
        draft.compiler();
        for (name, value) in [("CGO_ENABLED", "1"), ("CC", "gcc"), ("CXX", "g++")] {
            draft.set(name, value);
        }
    }
    draft.set("GOMODCACHE", format!("{DEPS}/go"));
    draft.set("GOCACHE", format!("{STATE}/go-build"));
    for (name, value) in [("GOPROXY", "off"), ("GOSUMDB", "off"), ("GOTOOLCHAIN", "local")] {
        draft.set(name, value);
    }

    for module in &modules {
        let folder = &module.folder;
        for (path, content) in module.files(cx) {
            draft.give(&path, content);
        }
        if !module.is_vendored(cx) {
            draft.fetch.push(step(
                cx,
                module,
                &crate::step_name("fetch the Go modules", folder),
                "go mod download\n",
                &[],
            ));
        }
        let inputs = [paths::glob(folder, "**")];
        let code = [paths::glob(folder, "**/*.go")];
        let unformatted =
            "! git ls-files -z -- '*.go' ':!vendor' ':!*testdata/*' | xargs -0 gofmt -l | grep .";
        draft.projects.push(Project {
            language: Language::Go,
            manager: "go",
            folder: folder.clone(),
            lock: Some(paths::inside(folder, "go.sum")).filter(|path| cx.tree.has(path)),
            verify: vec![
                Command::new(["go", "test", "./..."], folder, &inputs),
                Command::new(["go", "test", "-short", "./..."], folder, &inputs),
            ],
            format: vec![Formatter {
                command: Command::new(["gofmt", "-w", "{files}"], ".", &code),
                trial: Command::new(["sh", "-c", unformatted], folder, &code),
            }],
        });
    }
    let folders = modules.iter().map(|module| module.folder.as_str());
    draft.warm.push(Step::shell("compile the Go packages", ".", include_str!("warm.sh"), folders));
    draft.prepare.push(Step::shell("restore Go's build cache", ".", "unseed go", [""; 0]));
}

/// Runs `recipe` in the module's folder, after `online.sh`.
pub(crate) fn step(cx: &Context, module: &Module, name: &str, recipe: &str, more: &[&str]) -> Step {
    let registries = cx.settings.registries_of(Ecosystem::Go);
    let (mirrors, others): (Vec<_>, Vec<_>) = registries.partition(|it| it.replaces_default);
    let mut proxies: Vec<_> = others.iter().chain(&mirrors).map(|it| it.url.as_str()).collect();
    proxies.extend(mirrors.is_empty().then_some("default"));
    let (recipe, proxies) = ([include_str!("online.sh"), recipe].concat(), proxies.join(","));
    Step::shell(name, &module.folder, &recipe, [proxies.as_str()].iter().chain(more).copied())
}

pub(crate) fn modules(cx: &Context) -> Vec<Module> {
    let module = |folder: String| {
        let work = |folder: &str| paths::inside(folder, "go.work");
        let workspace = pins::and_above(&folder).find(|above| cx.tree.has(&work(above)));
        // Go refuses a module that lies below a workspace and is no part of it.
        let is_usable = workspace.is_none_or(|it| used_by(cx, it).contains(&folder));
        let workspace = workspace.map(str::to_owned);
        is_usable.then_some(Module { folder, workspace })
    };
    cx.folders(|name| name == "go.mod").into_iter().filter_map(module).collect()
}

impl Module {
    pub(crate) fn is_vendored(&self, cx: &Context) -> bool {
        let root = self.workspace.as_ref().unwrap_or(&self.folder);
        cx.tree.has(&paths::inside(root, "vendor/modules.txt"))
    }

    /// Its own manifests, and those of the modules that it takes from the repository.
    pub(crate) fn files(&self, cx: &Context) -> BTreeMap<String, Vec<u8>> {
        let mut wanted = Vec::new();
        let mut folders = BTreeSet::from([self.folder.clone()]);
        if let Some(workspace) = &self.workspace {
            wanted.extend(["go.work", "go.work.sum"].map(|name| paths::inside(workspace, name)));
            folders.extend(used_by(cx, workspace));
        }
        let replacing = folders.iter().map(|folder| paths::inside(folder, "go.mod"));
        let replacing = replacing.chain(wanted.first().cloned());
        let replaced: Vec<_> =
            replacing.flat_map(|path| local_paths(cx, &path, "replace")).collect();
        for folder in folders.iter().chain(&replaced) {
            wanted.extend(["go.mod", "go.sum"].map(|name| paths::inside(folder, name)));
        }
        let read = |path: String| cx.tree.bytes(&path).map(|bytes| (path, bytes.to_vec()));
        wanted.into_iter().filter_map(read).collect()
    }

    /// Only the source could tell for sure, and a compiler is several times the size of Go.
    fn needs_cgo(&self, cx: &Context) -> bool {
        let manifest = cx.tree.text(&paths::inside(&self.folder, "go.mod")).unwrap_or_default();
        let is_c = |path: &str| {
            let is_own = !path.contains("vendor/") && !path.contains("testdata/");
            is_own && [".c", ".cc", ".cpp", "cgo.go"].iter().any(|ending| path.ends_with(ending))
        };
        CGO.iter().any(|name| manifest.contains(name)) || cx.tree.under(&self.folder).any(is_c)
    }
}

fn used_by(cx: &Context, workspace: &str) -> Vec<String> {
    local_paths(cx, &paths::inside(workspace, "go.work"), "use")
}

/// The folders that the `use` or `replace` lines of a file end in.
fn local_paths(cx: &Context, path: &str, directive: &str) -> Vec<String> {
    let folder = paths::split(path).0;
    let is_local = |target: &String| directive == "use" || target.starts_with('.');
    let targets = last_words(cx, path, directive).into_iter().filter(is_local);
    targets.filter_map(|target| paths::join(folder, &target)).collect()
}

/// The last word of each line of a directive, whether it stands alone or in a block.
fn last_words(cx: &Context, path: &str, directive: &str) -> Vec<String> {
    let text = cx.tree.text(path).unwrap_or_default();
    let (mut block, mut found) = (None, Vec::new());
    for line in text.lines() {
        let code = line.split("//").next().unwrap_or_default().trim();
        if let Some(opened) = code.strip_suffix('(') {
            block = Some(opened.trim());
        } else if code == ")" {
            block = None;
        } else if block.or(code.split_whitespace().next()) == Some(directive) {
            let last = code.split_whitespace().last();
            found.extend(last.map(|word| word.trim_matches(['"', '`']).to_owned()));
        }
    }
    found
}

/// One toolchain serves all modules, so it is the newest that any of them asks for.
fn versions(cx: &Context, modules: &[Module]) -> Vec<String> {
    let manifests = modules.iter().flat_map(|module| {
        let work = module.workspace.as_ref().map(|folder| paths::inside(folder, "go.work"));
        work.into_iter().chain([paths::inside(&module.folder, "go.mod")])
    });
    let newest = |directive| {
        let words = manifests.clone().flat_map(|path| last_words(cx, &path, directive));
        words.map(|word| pins::numbers(word.trim_start_matches("go"))).max().unwrap_or_default()
    };
    let least = newest("go");
    let pin = modules
        .first()
        .and_then(|it| pins::pinned(cx, &it.folder, &[".go-version"], &["golang", "go"]));
    let exact = newest("toolchain").max(pins::numbers(&pin.unwrap_or_default()));
    let dotted = |numbers: &[u64]| Vec::from_iter(numbers.iter().map(u64::to_string)).join(".");

    let mut versions = Vec::new();
    if exact.len() > 1 && exact >= least {
        versions.push(format!("={}", dotted(&exact)));
    }
    if let wanted @ [major, minor, ..] = &exact.clone().max(least.clone())[..]
        && (!exact.is_empty() || wanted >= &FIRST_BINDING[..])
    {
        let least = dotted(&least.max(vec![*major, *minor]));
        versions.push(format!(">={least},<{major}.{}", minor.saturating_add(1)));
        versions.push(format!(">={least},<{major}.{}", minor.saturating_add(3)));
    }
    versions.push(String::new());
    versions
}

#[cfg(test)]
mod tests;
