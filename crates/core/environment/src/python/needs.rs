//! Gathers all that a project's tests need, through includes, extras, groups and local packages.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use airlock_domain::text;

use super::habits::Habits;
use super::ini::without_comment;
use super::lines::{local_path, split_option, with_name, without_credentials};
use super::manifest::Manifest;
use super::poetry;
use super::purpose::{self, Purpose};
use super::requirement::{Requirement, is_url, normalise};
use crate::{Context, paths};

const MAX_LINES: usize = 20_000;

#[derive(Default)]
pub(super) struct Needs {
    /// The most needed first.
    pub(super) requirements: Vec<Requirement>,
    pub(super) constraints: Vec<Requirement>,
    pub(super) indexes: Vec<String>,
    /// The project and the packages that it reaches in the repository, by folder.
    pub(super) packages: BTreeMap<String, Rc<Manifest>>,
    /// The groups and extras that were chosen, as options of `uv export`.
    pub(super) chosen: BTreeSet<(String, &'static str, String)>,
    /// The requirements files that were read.
    pub(super) files: BTreeSet<String>,
    pub(super) problems: Vec<String>,
    due: VecDeque<Line>,
    seen: usize,
}

struct Line {
    text: String,
    /// The folder of the package that it belongs to, from which paths start.
    owner: String,
    /// The file that holds it, from which includes start.
    file: String,
    is_constraint: bool,
}

impl Needs {
    pub(super) fn gather(cx: &Context, project: &Rc<Manifest>, habits: &Habits) -> Self {
        let mut needs = Self::default();
        let folder = project.folder.as_str();
        needs.add_package(Rc::clone(project));
        let workspace = project.pyproject.at("tool.uv.workspace");
        let members =
            |key| paths::members(&cx.tree, folder, "pyproject.toml", workspace.at(key).texts());
        let excluded = members("exclude");
        for member in members("members").iter().filter(|it| !excluded.contains(it)) {
            needs.reach(cx, member, &[]);
        }
        let owners: Vec<_> = needs.packages.values().cloned().collect();
        needs.follow(cx, folder, Purpose::Running.files(cx, folder));
        // A list for development says which checkers its contributors have. Others may bring slow tests.
        let mut listed =
            Purpose::Developing.lists(project).chain(Purpose::Developing.files(cx, folder));
        let tools = if listed.next().is_some() { Purpose::Developing } else { Purpose::Checking };
        for purpose in [Purpose::Testing, tools] {
            for owner in &owners {
                needs.follow(cx, &owner.folder, purpose.lists(owner));
            }
            needs.follow(cx, folder, purpose.files(cx, folder));
            needs.follow(cx, folder, habits.installs.iter().cloned());
        }
        needs.follow(cx, folder, purpose::default_groups(project));
        if !needs.has("pytest") {
            needs.follow(cx, folder, habits.installed_by_ci.iter().cloned());
        }
        let uv = project.pyproject.at("tool.uv");
        needs
            .constraints
            .extend(uv.at("constraint-dependencies").texts().filter_map(Requirement::parse));
        for key in ["tool.uv.index", "tool.poetry.source", "tool.pdm.source"] {
            let urls = project.pyproject.at(key).items().filter_map(|it| it.at("url").text());
            urls.for_each(|url| needs.add_index(url));
        }
        needs
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.requirements.iter().any(|it| it.name() == name)
    }

    fn follow(&mut self, cx: &Context, owner: &str, lines: impl Iterator<Item = String>) {
        self.queue(owner, lines);
        while let Some(line) = self.due.pop_front().filter(|_| self.seen < MAX_LINES) {
            self.seen += 1;
            self.read(cx, &line);
        }
    }

    fn queue(&mut self, owner: &str, lines: impl Iterator<Item = String>) {
        let file = paths::inside(owner, "pyproject.toml");
        let line =
            |text| Line { text, owner: owner.to_owned(), file: file.clone(), is_constraint: false };
        self.due.extend(lines.map(line));
    }

    fn read(&mut self, cx: &Context, line: &Line) {
        let (option, value) = split_option(&line.text);
        match option {
            "-r" | "--requirement" => self.include(cx, line, value, line.is_constraint),
            "-c" | "--constraint" => self.include(cx, line, value, true),
            "-i" | "--index-url" | "--extra-index-url" => self.add_index(value),
            "--group" => self.choose(&line.owner, "--group", value),
            "--extra" => self.choose(&line.owner, "--extra", value),
            "--all-extras" => {
                let owner = self.packages.get(&line.owner).cloned();
                for extra in owner.iter().flat_map(|it| it.extras.keys()) {
                    if !purpose::is_for_others(extra) {
                        self.choose(&line.owner, "--extra", extra);
                    }
                }
            }
            "" | "-e" | "--editable" => self.require(cx, line, value),
            // Any other option could make the installer build a package or start a program.
            _ => {}
        }
    }

    fn include(&mut self, cx: &Context, line: &Line, name: &str, is_constraint: bool) {
        let path = paths::join(paths::split(&line.file).0, name).filter(|path| cx.tree.has(path));
        let Some(path) = path else {
            return self
                .problems
                .push(format!("{name} is included, and is not in the repository."));
        };
        if self.files.insert(path.clone()) {
            let text = cx.tree.text(&path).unwrap_or_default();
            let text = text
                .lines()
                .map(without_comment)
                .collect::<Vec<_>>()
                .join("\n")
                .replace("\\\n", " ");
            let inner = |text: &str| Line {
                text: text.to_owned(),
                owner: line.owner.clone(),
                file: path.clone(),
                is_constraint,
            };
            self.due.extend(text.lines().filter(|it| !it.is_empty()).map(inner));
        }
    }

    fn require(&mut self, cx: &Context, line: &Line, text: &str) {
        let Some(requirement) = Requirement::parse(&with_name(text)) else {
            let (path, extras) = local_path(text);
            let is_package = |folder: &String| {
                ["pyproject.toml", "setup.py"]
                    .iter()
                    .any(|it| cx.tree.has(&paths::inside(folder, it)))
            };
            let starts = [line.owner.as_str(), paths::split(&line.file).0];
            return match starts.iter().filter_map(|it| paths::join(it, path)).find(is_package) {
                Some(folder) => self.reach(cx, &folder, &extras),
                None => self.problems.push(format!(
                    "{} is left out: it is no package of an index, an HTTPS address or the repository.",
                    text::head(&without_credentials(text), 100)
                )),
            };
        };
        let is_it = |it: &&Rc<Manifest>| it.name.as_deref() == Some(requirement.name());
        if line.is_constraint {
            self.constraints.push(requirement);
        } else if let Some(local) = self.packages.values().find(is_it).cloned() {
            self.reach(cx, &local.folder, requirement.extras());
        } else if let Some((owner, source)) = self.source_of(&requirement) {
            self.queue(&owner, std::iter::once(source));
        } else if !self.requirements.contains(&requirement) {
            self.requirements.push(requirement);
        }
    }

    /// The line that `tool.uv.sources` puts in the place of a requirement, and its owner.
    fn source_of(&self, requirement: &Requirement) -> Option<(String, String)> {
        let name = requirement.name();
        self.packages.values().filter(|_| requirement.is_plain()).find_map(|package| {
            let (_, source) = package
                .pyproject
                .at("tool.uv.sources")
                .entries()
                .find(|(it, _)| normalise(it) == name)?;
            let is_elsewhere =
                ["path", "git", "url"].iter().any(|key| source.at(key).text().is_some());
            let line = poetry::line(name, source);
            (is_elsewhere && requirement.marker().is_empty())
                .then(|| (package.folder.clone(), line))
        })
    }

    fn reach(&mut self, cx: &Context, folder: &str, extras: &[String]) {
        if !self.packages.contains_key(folder) {
            let manifest = Manifest::read(cx, folder, &mut self.problems);
            self.add_package(Rc::new(manifest));
        }
        extras.iter().for_each(|extra| self.choose(folder, "--extra", extra));
    }

    fn add_package(&mut self, manifest: Rc<Manifest>) {
        self.queue(&manifest.folder, manifest.dependencies.iter().cloned());
        self.packages.insert(manifest.folder.clone(), manifest);
    }

    fn choose(&mut self, folder: &str, kind: &'static str, name: &str) {
        let (Some(package), name) = (self.packages.get(folder).cloned(), normalise(name)) else {
            return;
        };
        let lists = if kind == "--group" { &package.groups } else { &package.extras };
        if let Some(lines) = lists.get(&name)
            && self.chosen.insert((folder.to_owned(), kind, name))
        {
            self.queue(folder, lines.iter().cloned());
        }
    }

    fn add_index(&mut self, url: &str) {
        if is_url(url) && !self.indexes.iter().any(|it| it == url) {
            self.indexes.push(url.to_owned());
        }
    }
}
