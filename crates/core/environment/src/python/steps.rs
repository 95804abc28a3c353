//! The steps for one Python project, and the order that its fetch recipe reads.

use airlock_domain::Digest;
use airlock_domain::registry::Ecosystem;
use serde_json::json;

use super::Found;
use super::manifest::Manifest;
use super::requirement::{Requirement, normalise};
use crate::toolchain::compiler_packages;
use crate::{Context, DEPS, Draft, STATE, Step, TOOLS, paths, step_name};

const PROGRAMS: [(&str, &str); 5] = [
    ("fetch.py", include_str!("recipes/fetch.py")),
    ("locks.py", include_str!("recipes/locks.py")),
    ("order.py", include_str!("recipes/order.py")),
    ("resolver.py", include_str!("recipes/resolver.py")),
    ("sources.py", include_str!("recipes/sources.py")),
];
const C_SOURCES: [&str; 6] = [".c", ".cc", ".cpp", ".cxx", ".pyx", ".rs"];
/// Signs in a manifest that building it runs a compiler.
const COMPILES: [&str; 10] = [
    "Extension",
    "ext_modules",
    "ext-modules",
    "cffi",
    "ython",
    "maturin",
    "meson",
    "pybind11",
    "scikit-build",
    "setuptools-rust",
];

/// Where a project's parts lie in a sandbox.
pub(super) struct Place {
    folder: String,
    slug: String,
    /// The interpreter's folder in the tools layer.
    python: String,
    /// Its folder in the layer of dependencies.
    fetched: String,
    pub(super) venv: String,
}

impl Place {
    pub(super) fn new(folder: &str, toolchain: &str) -> Self {
        let slug = paths::slug(folder);
        Self {
            folder: folder.to_owned(),
            python: format!("{TOOLS}/{toolchain}"),
            fetched: format!("{DEPS}/python/{slug}"),
            venv: format!("{STATE}/python/{slug}"),
            slug,
        }
    }

    pub(super) fn variables(&self) -> [(&'static str, String); 5] {
        let wheels = format!("{}/wheels", self.fetched);
        [
            ("VIRTUAL_ENV", self.venv.clone()),
            ("UV_PROJECT_ENVIRONMENT", self.venv.clone()),
            ("UV_PYTHON", self.venv.clone()),
            ("UV_FIND_LINKS", wheels.clone()),
            ("PIP_FIND_LINKS", wheels),
        ]
    }

    fn step(&self, action: &str, recipe: &str, more: &[String]) -> Step {
        let recipe = [include_str!("recipes/venv.sh"), recipe].concat();
        let arguments = [&self.slug, &self.python].into_iter().chain(more);
        Step::shell(step_name(action, &self.folder), &self.folder, &recipe, arguments)
    }
}

pub(super) fn add(cx: &Context, found: &Found, place: &Place, tools: &[String], draft: &mut Draft) {
    let packages = found.needs.packages.values().filter(|it| it.is_package());
    let packages: Vec<&Manifest> = packages.map(|it| &**it).collect();
    for package in packages.iter().filter(|it| it.needs_discovery()) {
        let program = include_str!("recipes/discover.py");
        let run = [&format!("{}/bin/python", place.python), "-c", program, &package.folder];
        let name = format!("read {}", paths::inside(&package.folder, "setup.py"));
        draft.discovery.push(Step {
            name,
            run: run.map(str::to_owned).into(),
            folder: package.folder.clone(),
        });
        draft.discovery_inputs.extend(discovery_inputs(cx, &package.folder));
    }
    let compiles = |it: &&Manifest| is_compiled(cx, it);
    if packages.iter().any(compiles) {
        draft.compiler();
    }

    let order = format!(".airlock/python/{}.json", place.slug);
    draft.give(&order, self::order(cx, found, place, &packages, tools));
    for (name, program) in PROGRAMS {
        draft.give(&format!(".airlock/python/{name}"), program);
    }
    if let Some((name, manager)) = found.lock {
        draft.copy(&cx.tree, &paths::inside(&place.folder, name));
        for folder in found.needs.packages.keys().filter(|_| manager == "uv") {
            draft.copy(&cx.tree, &paths::inside(folder, "pyproject.toml"));
        }
    }
    if place.folder != "." {
        // The step starts in this folder, and a project with no lock file puts nothing in it.
        draft.give(&paths::inside(&place.folder, ".airlock-keep"), "");
    }
    let fetch = include_str!("recipes/fetch.sh");
    let tidy = ["set -- \"$DEPS/python\"\n", include_str!("../recipes/tidy.sh")].concat();
    draft.fetch.push(place.step("fetch the Python packages", &[fetch, &tidy].concat(), &[order]));

    // As arguments, the manifests' digest is part of the warm layer's.
    let names = ["pyproject.toml", "setup.py", "setup.cfg"];
    let files = packages.iter().flat_map(|it| names.map(|name| paths::inside(&it.folder, name)));
    let manifests = Digest::of_fields(files.filter_map(|path| cx.tree.bytes(&path))).to_string();
    let kind = |it: &&Manifest| if compiles(it) { "compiled" } else { "plain" };
    let own: Vec<_> = packages.iter().map(|it| format!("{}:{}", kind(it), it.folder)).collect();
    draft.prepare.push(place.step(
        "restore the virtual environment",
        include_str!("recipes/prepare.sh"),
        &own,
    ));
    let arguments = [vec![manifests], own].concat();
    draft.warm.push(place.step(
        "install the Python project",
        include_str!("recipes/warm.sh"),
        &arguments,
    ));
}

/// With several projects, the folder in which a program is started chooses the environment.
pub(super) fn dispatch(places: &[Place]) -> Step {
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
    let case = |pattern: String, place: &Place| {
        let variables = place.variables().map(|(name, value)| format!("{name}={value}")).join(" ");
        format!(
            "{pattern}) export {variables} PATH={}/bin:{}/bin:\"$PATH\" ;;\n",
            place.venv, place.python
        )
    };
    let within =
        |place: &Place| format!("/workspace/{}*", quote(&paths::inside(&place.folder, "")));
    let inner_first = places.iter().rev().map(|place| case(within(place), place));
    let cases: String =
        inner_first.chain(places.first().map(|it| case("*".to_owned(), it))).collect();
    Step::shell("link the Python programs", ".", include_str!("recipes/dispatch.sh"), [cases])
}

fn order(
    cx: &Context,
    found: &Found,
    place: &Place,
    packages: &[&Manifest],
    tools: &[String],
) -> String {
    let Found { manifest, needs, lock, .. } = found;
    let lines = |list: &[Requirement]| list.iter().map(Requirement::to_string).collect::<Vec<_>>();
    let checked = |list: &[String]| {
        lines(&list.iter().filter_map(|it| Requirement::parse(it)).collect::<Vec<_>>())
    };
    let uv = manifest.pyproject.at("tool.uv");
    let own_uv =
        uv.at("required-version").text().map(|range| match range.starts_with(char::is_numeric) {
            true => format!("uv=={range}"),
            false => format!("uv{range}"),
        });
    let registries = || cx.settings.registries_of(Ecosystem::Python);
    let is_known = |url: &&String| {
        registries().any(|it| it.url.trim_end_matches('/') == url.trim_end_matches('/'))
    };
    let added = registries().filter(|it| !it.replaces_default).map(|it| &it.url);
    let order = json!({
        "home": place.fetched,
        "cutoff": cutoff(cx),
        "lock": lock.map(|(name, _)| name),
        "chosen": needs.chosen.iter().map(|(_, kind, name)| format!("{kind}={name}")).collect::<Vec<_>>(),
        "requirements": lines(&needs.requirements),
        "constraints": lines(&needs.constraints),
        "overrides": checked(&uv.at("override-dependencies").strings()),
        "tools": checked(&[tools, own_uv.as_slice()].concat()),
        "builds_with": packages.iter().map(|it| checked(&it.builds_with)).collect::<Vec<_>>(),
        "own": packages.iter().filter_map(|it| Requirement::parse(it.name.as_ref()?)).map(|it| it.to_string()).collect::<Vec<_>>(),
        "scripts": cx.settings.scripts.iter().map(|it| normalise(it)).collect::<Vec<_>>(),
        "default_index": registries().find(|it| it.replaces_default).map(|it| &it.url),
        "private_indexes": added.collect::<Vec<_>>(),
        "indexes": needs.indexes.iter().filter(|it| !is_known(it)).collect::<Vec<_>>(),
        "channel": cx.settings.channel(),
        "compiler": compiler_packages(cx.settings),
    });
    order.to_string()
}

/// Later releases are passed over, so that a project at rest gets the packages that it worked with.
/// The date moves twice a year, and so a busy project's unpinned packages are renewed.
fn cutoff(cx: &Context) -> Option<String> {
    let (year, is_first_half) = cx.tree.half_year()?;
    // Older versions of pip and pytest do not work with the rest.
    let (year, is_first_half) = if year < 2022 { (2021, false) } else { (year, is_first_half) };
    Some(if is_first_half { format!("{year}-07-02") } else { format!("{}-01-02", year + 1) })
}

fn is_compiled(cx: &Context, package: &Manifest) -> bool {
    let pyproject =
        cx.tree.text(&paths::inside(&package.folder, "pyproject.toml")).unwrap_or_default();
    let has_script = package.pyproject.at("tool.poetry.build").exists();
    let builds_with = package.builds_with.join(" ");
    let texts = [package.setup_py.as_deref().unwrap_or_default(), &builds_with];
    let says_so = COMPILES.iter().any(|sign| texts.iter().any(|text| text.contains(sign)));
    let has_sources =
        || cx.tree.under(&package.folder).any(|path| C_SOURCES.iter().any(|it| path.ends_with(it)));
    (says_so || has_script || pyproject.contains("ext-modules")) && has_sources()
}

/// Of the files that a `setup.py` commonly takes its requirements from.
fn discovery_inputs(cx: &Context, folder: &str) -> Vec<Digest> {
    let start = paths::inside(folder, "").len();
    let is_input = |path: &&str| {
        let path = &path[start..];
        let is_list =
            path.contains("requirements") && (path.ends_with(".txt") || path.ends_with(".in"));
        ["setup.py", "setup.cfg"].contains(&path) || is_list && path.matches('/').count() <= 2
    };
    let inputs = cx.tree.under(folder).filter(is_input);
    inputs
        .filter_map(|path| Some(Digest::of_fields([path.as_bytes(), cx.tree.bytes(path)?])))
        .collect()
}
