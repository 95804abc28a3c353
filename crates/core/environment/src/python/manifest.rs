//! What one folder's `pyproject.toml`, `setup.cfg`, `setup.py` and `Pipfile` declare. Whatever the
//! tool, a dependency becomes a line of a requirements file.

use std::collections::BTreeMap;

use super::ini::Ini;
use super::poetry;
use super::requirement::normalise;
use crate::document::{Document, Node};
use crate::{Context, paths};

type Lists = BTreeMap<String, Vec<String>>;

/// What a back end asks for only once it runs, when nothing can be downloaded any more.
const ASKED_LATER: [(&str, &[&str]); 5] = [
    ("hatchling", &["editables"]),
    ("pdm", &["editables"]),
    ("setuptools", &["wheel"]),
    ("mesonpy", &["ninja", "patchelf"]),
    ("scikit_build", &["cmake", "ninja"]),
];

pub(super) struct Manifest {
    pub(super) folder: String,
    pub(super) pyproject: Document,
    pub(super) setup_cfg: Ini,
    pub(super) setup_py: Option<String>,
    pub(super) name: Option<String>,
    pub(super) dependencies: Vec<String>,
    pub(super) extras: Lists,
    pub(super) groups: Lists,
    pub(super) builds_with: Vec<String>,
}

impl Manifest {
    pub(super) fn read(cx: &Context, folder: &str, problems: &mut Vec<String>) -> Self {
        let path = |name| paths::inside(folder, name);
        let mut manifest = Self {
            folder: folder.to_owned(),
            pyproject: Document::read(&cx.tree, &path("pyproject.toml"), problems),
            setup_cfg: Ini::parse(&cx.tree.text(&path("setup.cfg")).unwrap_or_default()),
            setup_py: cx.tree.text(&path("setup.py")),
            name: None,
            dependencies: Vec::new(),
            extras: Lists::new(),
            groups: Lists::new(),
            builds_with: Vec::new(),
        };
        manifest.read_standard();
        manifest.read_poetry();
        manifest.read_other_tools();
        manifest.read_setup_cfg();
        let pipfile = Document::read(&cx.tree, &path("Pipfile"), problems);
        manifest.dependencies.extend(poetry::lines(pipfile.at("packages")));
        add(&mut manifest.groups, "dev", poetry::lines(pipfile.at("dev-packages")));
        if let Some(setup) = cx.discovered.of(folder) {
            manifest.name = manifest.name.take().or(setup.name.clone());
            manifest.dependencies.extend(setup.requires.clone());
            manifest.builds_with.extend(setup.builds_with.clone());
            setup.extras.iter().for_each(|(name, it)| add(&mut manifest.extras, name, it.clone()));
            if setup.refused > 0 {
                let path = path("setup.py");
                problems.push(format!(
                    "{path} has requirements that are not a name and a version. They are left out."
                ));
            }
        }
        manifest.name = manifest.name.as_deref().map(normalise);
        manifest
    }

    /// Whether it can be installed, and is meant to be.
    pub(super) fn is_package(&self) -> bool {
        let at = |key| self.pyproject.at(key);
        let switches = ["tool.uv.package", "tool.poetry.package-mode", "tool.pdm.distribution"];
        switches.into_iter().find_map(|key| at(key).flag()).unwrap_or(
            self.setup_py.is_some()
                || at("build-system").exists() && (self.name.is_some() || at("tool.flit").exists())
                || at("tool.poetry.name").exists()
                || at("tool.setuptools").exists(),
        )
    }

    /// Whether only running `setup.py` tells the dependencies.
    pub(super) fn needs_discovery(&self) -> bool {
        let at = |key| self.pyproject.at(key);
        let is_dynamic = at("project.dynamic").texts().any(|it| it.ends_with("dependencies"));
        let is_static = at("project").exists() && !is_dynamic || at("tool.poetry").exists();
        self.setup_py.is_some() && !is_static
    }

    fn read_standard(&mut self) {
        let at = |key| self.pyproject.at(key);
        self.name = at("project.name").text().map(str::to_owned);
        self.dependencies = at("project.dependencies").strings();
        for (name, list) in at("project.optional-dependencies").entries() {
            add(&mut self.extras, name, list.strings());
        }
        for (name, list) in at("dependency-groups").entries() {
            let included = list.items().filter_map(|it| it.at("include-group").text());
            add(&mut self.groups, name, included.map(|group| format!("--group {group}")));
            add(&mut self.groups, name, list.strings());
        }
        self.builds_with = at("build-system.requires").strings();
        if !at("build-system.requires").exists() {
            let is_poetry = at("tool.poetry").exists() && self.setup_py.is_none();
            // Later versions have dropped what many a setup.py still imports.
            self.builds_with
                .push(if is_poetry { "poetry-core" } else { "setuptools<80" }.to_owned());
        }
        let backend = at("build-system.build-backend").text().unwrap_or("setuptools");
        let later = ASKED_LATER.iter().filter(|(name, _)| backend.starts_with(name));
        self.builds_with.extend(later.flat_map(|(_, it)| *it).map(|&it| it.to_owned()));
        let hooks = ["tool.hatch.build.hooks", "tool.hatch.build.targets.wheel.hooks"];
        for (_, hook) in hooks.into_iter().flat_map(|key| at(key).entries()) {
            if hook.at("enable-by-default").flag() != Some(false) {
                self.builds_with.extend(hook.at("dependencies").strings());
            }
        }
    }

    fn read_poetry(&mut self) {
        let tool = self.pyproject.at("tool.poetry");
        self.name = self.name.take().or(tool.at("name").text().map(str::to_owned));
        self.dependencies.extend(poetry::lines(tool.at("dependencies")));
        for (extra, names) in tool.at("extras").entries() {
            let is_named = |name: &str| names.texts().any(|it| normalise(it) == normalise(name));
            for (name, variants) in tool.at("dependencies").entries().filter(|(it, _)| is_named(it))
            {
                add(&mut self.extras, extra, variants.items().map(|it| poetry::line(name, it)));
            }
        }
        add(&mut self.groups, "dev", poetry::lines(tool.at("dev-dependencies")));
        for (name, group) in tool.at("group").entries() {
            add(&mut self.groups, name, poetry::lines(group.at("dependencies")));
        }
    }

    fn read_other_tools(&mut self) {
        let at = |key| self.pyproject.at(key);
        let includes = |files: Node| files.texts().map(|it| format!("-r {it}")).collect::<Vec<_>>();
        add(&mut self.groups, "dev", at("tool.uv.dev-dependencies").strings());
        add(&mut self.groups, "dev", at("tool.rye.dev-dependencies").strings());
        for (name, list) in at("tool.pdm.dev-dependencies").entries() {
            add(&mut self.groups, name, list.strings());
        }
        for (name, env) in at("tool.hatch.envs").entries() {
            let name = if name == "default" { "dev" } else { name };
            let features = env.at("features").texts().map(|extra| format!(".[{extra}]"));
            let listed = [env.at("dependencies").strings(), env.at("extra-dependencies").strings()];
            add(&mut self.groups, name, features.chain(listed.concat()));
        }
        self.dependencies.extend(at("tool.flit.metadata.requires").strings());
        for (name, list) in at("tool.flit.metadata.requires-extra").entries() {
            add(&mut self.extras, name, list.strings());
        }
        self.dependencies.extend(includes(at("tool.setuptools.dynamic.dependencies.file")));
        for (name, extra) in at("tool.setuptools.dynamic.optional-dependencies").entries() {
            add(&mut self.extras, name, includes(extra.at("file")));
        }
        let hook = at("tool.hatch.metadata.hooks.requirements_txt");
        self.dependencies
            .extend([includes(hook.at("files")), includes(hook.at("filename"))].concat());
        for (name, files) in hook.at("optional-dependencies").entries() {
            add(&mut self.extras, name, includes(files));
        }
    }

    fn read_setup_cfg(&mut self) {
        let expand = |lines: &[String]| -> Vec<String> {
            let expanded = lines.iter().flat_map(|line| match line.strip_prefix("file:") {
                Some(files) => files.split(',').map(|it| format!("-r {}", it.trim())).collect(),
                None => vec![line.clone()],
            });
            expanded.collect()
        };
        let cfg = &self.setup_cfg;
        self.name = self.name.take().or(cfg.lines("metadata", "name").first().cloned());
        self.dependencies.extend(expand(cfg.lines("options", "install_requires")));
        self.builds_with.extend(expand(cfg.lines("options", "setup_requires")));
        add(&mut self.groups, "test", expand(cfg.lines("options", "tests_require")));
        for (name, lines) in cfg.section("options.extras_require") {
            add(&mut self.extras, name, expand(lines));
        }
    }
}

fn add(lists: &mut Lists, name: &str, lines: impl IntoIterator<Item = String>) {
    for line in lines {
        lists.entry(normalise(name)).or_default().push(line);
    }
}
