//! Adds one approved dependency to a project's manifest and lock file, in a fetch sandbox.

mod maven;
mod python;

use std::collections::BTreeMap;

use airlock_domain::{Dependency, Digest, Manager};

use crate::{
    Context, Discovered, Fetch, Language, Plan, Project, Settings, Step, Tree, go, node, paths,
};

/// How a dependency is added. It needs only the tools layer, and makes no layer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Addition {
    pub stage: Fetch,
    /// The manifest that gains the dependency.
    pub manifest: String,
    /// The lock file that follows it, if the project keeps one.
    pub lock: Option<String>,
}

impl Addition {
    /// The only files to take from the sandbox afterwards.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        [&self.manifest].into_iter().chain(&self.lock).map(String::as_str)
    }
}

/// What one package manager makes of a dependency.
struct Edit {
    manifest: String,
    lock: Option<String>,
    /// Besides those with which the project's dependencies are fetched, or in their place.
    files: BTreeMap<String, Vec<u8>>,
    step: Step,
}

/// The error says, for the model, why this cannot be done.
pub fn addition(tree: &Tree, settings: &Settings, wanted: &Dependency) -> Result<Addition, String> {
    let discovered = Discovered::default();
    let cx = Context::new(tree, settings, &discovered);
    let plan = crate::plan(tree, settings, &discovered);
    let project = project_for(&plan, wanted)?;
    let edit = match project.language {
        Language::Python => python::edit(&cx, project, wanted)?,
        Language::Rust => cargo(&cx, &plan, project, wanted)?,
        Language::Node => npm(&cx, project, wanted)?,
        Language::Go => go(&cx, project, wanted)?,
        Language::Java => maven::edit(&cx, project, wanted)?,
    };
    let mut files = plan.deps.map(|deps| deps.files).unwrap_or_default();
    files.extend(edit.files);
    if !files.contains_key(&edit.manifest) {
        return Err(format!("{} is no part of a project on the reviewed commit.", edit.manifest));
    }
    let command = edit.step.argv();
    let contents = files.iter().flat_map(|(path, content)| [path.as_bytes(), content.as_slice()]);
    let digest = Digest::of_fields(command.iter().map(String::as_bytes).chain(contents));
    let stage = Fetch { digest, files, steps: vec![edit.step] };
    Ok(Addition { stage, manifest: edit.manifest, lock: edit.lock })
}

/// Reads the files that only an addition needs, so that they are among those wanted.
pub(crate) fn read_inputs(cx: &Context, projects: &[Project]) {
    for project in projects.iter().filter(|project| project.manager == "pip") {
        python::read_inputs(cx, &project.folder);
    }
}

/// The innermost project of the manager's language that holds the folder.
fn project_for<'a>(plan: &'a Plan, wanted: &Dependency) -> Result<&'a Project, String> {
    let language = match wanted.manager() {
        Manager::Uv | Manager::Poetry | Manager::Pip => Language::Python,
        Manager::Cargo => Language::Rust,
        Manager::Npm | Manager::Pnpm | Manager::Yarn => Language::Node,
        Manager::Go => Language::Go,
        Manager::Maven => Language::Java,
    };
    let holds =
        |it: &&Project| it.language == language && paths::contains(&it.folder, wanted.folder());
    let nearest = plan.projects.iter().filter(holds).max_by_key(|it| paths::depth(&it.folder));
    nearest.filter(|it| it.manager == wanted.manager().to_string()).ok_or_else(|| {
        let known = plan.projects.iter().map(|it| format!("{} in `{}`", it.manager, it.folder));
        format!(
            "No project in `{}` uses {}. The reviewed commit has: {}.",
            wanted.folder(),
            wanted.manager(),
            Vec::from_iter(known).join(", ")
        )
    })
}

fn title(wanted: &Dependency) -> String {
    format!("add {wanted}")
}

const VENDORED: &str =
    "The project keeps copies of its dependencies, which a person has to update.";

fn cargo(
    cx: &Context,
    plan: &Plan,
    project: &Project,
    wanted: &Dependency,
) -> Result<Edit, String> {
    let manifest = paths::inside(wanted.folder(), "Cargo.toml");
    let root = paths::inside(&project.folder, "Cargo.toml");
    if plan.deps.as_ref().is_none_or(|deps| !deps.files.contains_key(&root)) {
        return Err(VENDORED.to_owned());
    }
    let table = cx.tree.text(&manifest).and_then(|text| text.parse::<toml::Table>().ok());
    if table.is_some_and(|table| !table.contains_key("package")) {
        return Err(format!("{manifest} is a workspace's. Give a member's `folder`."));
    }
    let mut arguments = vec![wanted.name().to_owned(), wanted.version().to_owned()];
    arguments.push(project.lock.clone().unwrap_or_default());
    arguments.extend(wanted.group().map(|group| format!("--{group}")));
    arguments.extend(wanted.features().iter().map(|feature| format!("--features={feature}")));
    let step = Step::shell(title(wanted), wanted.folder(), include_str!("cargo.sh"), arguments);
    Ok(Edit { manifest, lock: project.lock.clone(), files: BTreeMap::new(), step })
}

fn npm(cx: &Context, project: &Project, wanted: &Dependency) -> Result<Edit, String> {
    let roots = node::roots(cx, &mut Vec::new());
    let folder = wanted.folder();
    let has_folder =
        |root: &&node::Root| root.folder == folder || root.members.iter().any(|it| it == folder);
    let root = roots.iter().find(has_folder);
    let root = root.ok_or_else(|| format!("`{folder}` is no member of the workspace."))?;
    let hooks = [".pnpmfile.cjs", ".pnpmfile.mjs"].map(|name| paths::inside(&root.folder, name));
    if root.manager == node::Manager::Pnpm && hooks.iter().any(|path| cx.tree.has(path)) {
        return Err(
            "The lock file depends on a pnpmfile, which may not run with a network.".to_owned()
        );
    }
    let member = folder.strip_prefix(&paths::inside(&root.folder, "")).unwrap_or(".");
    let package = format!("{}@{}", wanted.name(), wanted.version());
    let arguments = [package.as_str(), member, wanted.group().unwrap_or_default()];
    let step = node::step(cx, root, &title(wanted), include_str!("node.sh"), &arguments);
    let manifest = paths::inside(folder, "package.json");
    Ok(Edit { manifest, lock: project.lock.clone(), files: BTreeMap::new(), step })
}

fn go(cx: &Context, project: &Project, wanted: &Dependency) -> Result<Edit, String> {
    let modules = go::modules(cx);
    let module = modules.iter().find(|module| module.folder == project.folder);
    let module = module.filter(|module| !module.is_vendored(cx)).ok_or(VENDORED)?;
    let arguments = [wanted.name(), wanted.version()];
    let step = go::step(cx, module, &title(wanted), include_str!("go.sh"), &arguments);
    let [manifest, lock] = ["go.mod", "go.sum"].map(|name| paths::inside(&module.folder, name));
    Ok(Edit { manifest, lock: Some(lock), files: BTreeMap::new(), step })
}

/// A file that an edit rewrites, as it is: a byte order mark and line endings must survive.
fn exact_text<'a>(cx: &Context<'a>, path: &str) -> Result<&'a str, String> {
    let bytes = cx.tree.bytes(path).ok_or_else(|| format!("The reviewed commit has no {path}."))?;
    str::from_utf8(bytes).map_err(|_| format!("{path} is not UTF-8, so it cannot be edited."))
}

fn line_ending(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

#[cfg(test)]
mod tests;
