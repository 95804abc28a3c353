//! Python. Whatever the project's tool, its needs become one list of checked requirements, which uv
//! resolves within the lock file's versions. Wheels are installed as they are fetched. Source archives
//! and the project itself are built when warming, into a small virtual environment that each sandbox
//! can write to and that sees the wheels.

mod commands;
mod habits;
mod ini;
mod lines;
mod manifest;
mod needs;
mod poetry;
mod purpose;
mod requirement;
mod steps;
#[cfg(test)]
mod tests;
mod version;

use std::rc::Rc;

use self::commands::{Commands, is_test_file};
use self::habits::Habits;
use self::manifest::Manifest;
use self::needs::Needs;
pub(crate) use self::requirement::Requirement;
use crate::toolchain::Toolchain;
use crate::{Context, Draft, Language, Project, STATE, paths};

const MAX_PROJECTS: usize = 8;
/// Lock files in order of precedence, and their tools.
const LOCKS: [(&str, &str); 5] = [
    ("uv.lock", "uv"),
    ("poetry.lock", "poetry"),
    ("pdm.lock", "pdm"),
    ("Pipfile.lock", "pipenv"),
    ("pylock.toml", "pip"),
];
/// What the recipes run on. They read uv's messages, so its version is fixed.
const FOR_RECIPES: [&str; 5] = ["uv=0.12", "micromamba", "packaging", "setuptools<80", "tomli"];

/// A project, with all that was read about it.
struct Found {
    manifest: Rc<Manifest>,
    habits: Habits,
    needs: Needs,
    /// The lock file's name, and its tool.
    lock: Option<(&'static str, &'static str)>,
}

pub(crate) fn plan(cx: &Context, draft: &mut Draft) {
    let projects = find(cx, &mut draft.problems);
    let uses_poetry = projects.iter().any(|it| it.manager() == "poetry");
    let mut places = Vec::new();
    for found in &projects {
        let Found { manifest, habits, needs, .. } = found;
        let folder = manifest.folder.as_str();
        let lock = found.lock.map(|(name, _)| paths::inside(folder, name));
        let locked = lock.as_ref().and_then(|path| cx.tree.text(path)).unwrap_or_default();
        let python = version::choose(cx, manifest, habits, &locked, &mut draft.problems);
        let name = format!("python3.{}", python.minor);
        let with =
            FOR_RECIPES.into_iter().chain(uses_poetry.then_some("poetry")).map(str::to_owned);
        let place = steps::Place::new(folder, &name);
        draft.toolchain(Toolchain {
            name,
            package: "python",
            versions: python.versions,
            with: with.collect(),
        });

        let bin = if projects.len() == 1 { String::new() } else { format!("{}/bin/", place.venv) };
        let others = projects.iter().map(|it| it.manifest.folder.as_str());
        let inner: Vec<_> =
            others.filter(|it| *it != folder && paths::contains(folder, it)).collect();
        let Commands { verify, format, tools } = Commands::find(cx, found, &inner, &bin);
        steps::add(cx, found, &place, &tools, draft);
        let (language, manager) = (Language::Python, found.manager());
        draft.projects.push(Project {
            language,
            manager,
            folder: folder.to_owned(),
            lock,
            verify,
            format,
        });
        draft.problems.extend(needs.problems.clone());
        places.push(place);
    }
    match &places[..] {
        [] => return,
        [only] => {
            draft.path.push(format!("{}/bin", only.venv));
            only.variables().into_iter().for_each(|(name, value)| draft.set(name, value));
        }
        several => {
            draft.path.push(format!("{STATE}/python/bin"));
            draft.prepare.push(steps::dispatch(several));
        }
    }
    let offline = ["UV_OFFLINE", "UV_NO_SYNC", "PIP_NO_INDEX", "PIP_DISABLE_PIP_VERSION_CHECK"];
    offline.into_iter().for_each(|name| draft.set(name, "1"));
}

fn find(cx: &Context, problems: &mut Vec<String>) -> Vec<Found> {
    let is_manifest = |name: &str| {
        ["pyproject.toml", "setup.py", "Pipfile"].contains(&name)
            || purpose::is_requirements_file(name)
    };
    let mut folders = cx.folders(is_manifest);
    if folders.first().is_none_or(|it| it != ".") && cx.may_be_project(".") {
        let has_requirements = cx.tree.under("requirements").any(|path| path.ends_with(".txt"));
        folders.splice(..0, has_requirements.then(|| ".".to_owned()));
    }
    let mut found: Vec<Found> = Vec::new();
    for folder in &folders {
        let has = |name: &str| cx.tree.has(&paths::inside(folder, name));
        let lock = LOCKS.into_iter().find(|(name, _)| has(name));
        let is_chosen = cx.settings.folders.is_some();
        let covers = |outer: &Found| {
            let encloses =
                outer.declares_itself() && paths::contains(&outer.manifest.folder, folder);
            outer.needs.packages.contains_key(folder) || encloses && lock.is_none() && !is_chosen
        };
        // Python that lies in the folder of a project below is that project's.
        let is_inner = |path: &str| {
            folders
                .iter()
                .any(|it| it != folder && paths::contains(folder, it) && paths::contains(it, path))
        };
        let own_files =
            || cx.tree.under(folder).filter(|path| path.ends_with(".py") && !is_inner(path));
        if found.iter().any(covers) || !cx.tree.under(folder).any(|path| path.ends_with(".py")) {
            continue;
        }
        let manifest = Rc::new(Manifest::read(cx, folder, problems));
        let declares_itself = lock.is_some() || manifest.name.is_some() || manifest.is_package();
        let is_application = || match folder.as_str() {
            "." => own_files()
                .any(|path| is_test_file(path) || cx.may_be_project(paths::split(path).0)),
            _ => own_files().any(is_test_file),
        };
        let is_workspace = manifest.pyproject.at("tool.uv.workspace").exists();
        if !(is_chosen || declares_itself || is_workspace || is_application()) {
            continue;
        }
        if found.len() == MAX_PROJECTS {
            problems.push(crate::too_many_projects("Python", MAX_PROJECTS));
            break;
        }
        let habits = Habits::read(cx, &manifest, problems);
        let needs = Needs::gather(cx, &manifest, &habits);
        found.push(Found { manifest, habits, needs, lock });
    }
    found
}

impl Found {
    fn declares_itself(&self) -> bool {
        self.lock.is_some() || self.manifest.name.is_some() || self.manifest.is_package()
    }

    fn manager(&self) -> &'static str {
        let by_table = [("tool.poetry", "poetry"), ("tool.uv", "uv")].into_iter();
        let mut by_table = by_table.filter(|(key, _)| self.manifest.pyproject.at(key).exists());
        self.lock.or_else(|| by_table.next()).map_or("pip", |(_, manager)| manager)
    }
}
