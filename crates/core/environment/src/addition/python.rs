//! uv and Poetry edit their own files. For pip, the file is chosen by the group's name.

use std::collections::BTreeMap;

use airlock_domain::registry::Ecosystem;
use airlock_domain::{Dependency, Manager};

use super::{Edit, exact_text, line_ending, title};
use crate::document::Document;
use crate::{Context, Project, Step, paths};

const MAX_LISTS: usize = 50;

pub(super) fn edit(cx: &Context, project: &Project, wanted: &Dependency) -> Result<Edit, String> {
    let folder = wanted.folder();
    let pyproject = paths::inside(folder, "pyproject.toml");
    let tables = Document::read(&cx.tree, &pyproject, &mut Vec::new());
    let has_table = |key, name: &str| tables.at(key).entries().any(|(it, _)| it == name);
    // `dev` and `test` stand for each other in a project that has only one of them.
    let groups = match wanted.group() {
        Some(group @ ("dev" | "test" | "tests")) => vec![group, "test", "tests", "dev"],
        group => Vec::from_iter(group),
    };
    let in_pyproject = groups.iter().find_map(|group| {
        let is_group =
            ["dependency-groups", "tool.poetry.group"].iter().any(|it| has_table(it, group));
        let is_extra = has_table("project.optional-dependencies", group);
        (is_group || is_extra)
            .then(|| format!("--{}={group}", if is_group { "group" } else { "optional" }))
    });
    let declares_needs = tables.at("project.dependencies").exists();
    let fits_pyproject = in_pyproject.is_some() || (groups.is_empty() && declares_needs);
    if wanted.manager() == Manager::Pip {
        if let Some(lock) = &project.lock {
            return Err(format!("{lock} cannot be updated here."));
        }
        if let Some(list) = list_for(cx, folder, &groups).filter(|_| !fits_pyproject) {
            return edit_list(cx, list, wanted);
        }
    }
    let is_dynamic = tables.at("project.dynamic").texts().any(|key| key == "dependencies");
    if wanted.manager() != Manager::Poetry && (is_dynamic || !tables.at("project").exists()) {
        return Err(format!(
            "`{folder}` lists its dependencies in neither pyproject.toml nor a requirements file."
        ));
    }

    let mut options =
        Vec::from_iter(in_pyproject.or(wanted.group().map(|it| format!("--group={it}"))));
    if wanted.manager() == Manager::Poetry {
        // Its other form takes no value in older versions.
        options.iter_mut().for_each(|option| *option = option.replace("--optional=", "--group="));
    }
    let lock = project.lock.clone();
    let manifests =
        cx.tree.under(&project.folder).filter(|it| paths::split(it).1 == "pyproject.toml");
    let read = |path: &str| Some((path.to_owned(), cx.tree.bytes(path)?.to_vec()));
    let files = manifests.chain(lock.as_deref()).filter_map(read).collect();
    let mode = if wanted.manager() == Manager::Poetry { "poetry" } else { "uv" };
    let step = step(cx, wanted, mode, lock.as_deref(), options);
    Ok(Edit { manifest: pyproject, lock, files, step })
}

fn step(
    cx: &Context,
    wanted: &Dependency,
    mode: &str,
    lock: Option<&str>,
    more: Vec<String>,
) -> Step {
    // A lock file records where each package came from, and must not start to name another place.
    let locked = lock.filter(|_| mode != "list").and_then(|path| cx.tree.text(path));
    let registries = cx.settings.registries_of(Ecosystem::Python);
    let known = registries.filter(|it| {
        locked.as_ref().is_none_or(|text| text.contains(it.url.trim_end_matches('/')))
    });
    let (mirrors, others): (Vec<_>, Vec<_>) = known.partition(|it| it.replaces_default);
    let [mirror, others] = [mirrors, others]
        .map(|list| Vec::from_iter(list.iter().map(|it| it.url.trim_end_matches('/'))).join(" "));
    let arguments = [
        include_str!("no_builds.py"),
        mode,
        &with_extras(wanted),
        wanted.version(),
        lock.unwrap_or_default(),
        &mirror,
        &others,
    ];
    let arguments = arguments.into_iter().map(str::to_owned).chain(more);
    Step::shell(title(wanted), wanted.folder(), include_str!("python.sh"), arguments)
}

fn with_extras(wanted: &Dependency) -> String {
    match wanted.features() {
        [] => wanted.name().to_owned(),
        extras => format!("{}[{}]", wanted.name(), extras.join(",")),
    }
}

fn lists<'a>(cx: &Context<'a>, folder: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let start = paths::inside(folder, "").len();
    let is_list = move |path: &&str| {
        let (below, name) = paths::split(&path[start..]);
        (name.ends_with(".txt") || name.ends_with(".in"))
            && (below == "requirements" || (below == "." && name.contains("requirements")))
    };
    cx.tree.under(folder).filter(is_list).take(MAX_LISTS)
}

pub(super) fn read_inputs(cx: &Context, folder: &str) {
    lists(cx, folder).for_each(|path| _ = cx.tree.bytes(path));
}

/// The requirements file that is named for the first of `groups` to have one, or else the main one.
fn list_for<'a>(cx: &Context<'a>, folder: &str, groups: &[&str]) -> Option<&'a str> {
    let start = paths::inside(folder, "").len();
    let named = |group: &&str| {
        lists(cx, folder).find(|path| {
            let rest = path[start..].strip_suffix(".txt").map(|it| it.replace("requirements", ""));
            rest.is_some_and(|rest| rest.trim_matches(['-', '_', '.', '/']) == *group)
        })
    };
    groups.iter().chain(&["", "base", "main", "common"]).find_map(named)
}

/// A list that pip-compile made is compiled again from its `.in` file.
fn edit_list(cx: &Context, list: &str, wanted: &Dependency) -> Result<Edit, String> {
    let source = format!("{}.in", list.trim_end_matches(".txt"));
    let (manifest, lock) = match cx.tree.has(&source) {
        true => (source, Some(list.to_owned())),
        false => (list.to_owned(), None),
    };
    let text = exact_text(cx, &manifest)?;
    if text.contains("--hash") {
        return Err(format!("{manifest} has hashes, and no `.in` file to make them from."));
    }
    let read = |path: &str| Some((path.to_owned(), cx.tree.bytes(path)?.to_vec()));
    let mut files: BTreeMap<_, _> = lists(cx, wanted.folder()).filter_map(read).collect();
    files.insert(manifest.clone(), with_requirement(text, wanted).into_bytes());
    let step = step(cx, wanted, "list", lock.as_deref(), Vec::new());
    Ok(Edit { manifest, lock, files, step })
}

/// In place of the package's line, or else at the end.
fn with_requirement(list: &str, wanted: &Dependency) -> String {
    let canonical = |name: &str| name.to_ascii_lowercase().replace(['_', '.'], "-");
    let is_its_line = |line: &&str| {
        let name = line.split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next();
        name.map(canonical) == Some(canonical(wanted.name()))
    };
    let (mark, list) = list.split_at(list.len() - list.trim_start_matches('\u{feff}').len());
    let requirement = format!("{}=={}", with_extras(wanted), wanted.version());
    let mut lines: Vec<_> = list.lines().collect();
    match lines.iter().position(is_its_line) {
        Some(at) => lines[at] = &requirement,
        None => lines.push(&requirement),
    }
    [mark].into_iter().chain(lines.into_iter().flat_map(|line| [line, line_ending(list)])).collect()
}
