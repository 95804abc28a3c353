//! How a project's contributors test and format it, by its tox, CI and pre-commit files.

use super::ini::Ini;
use super::manifest::Manifest;
use super::requirement::{self, Requirement};
use crate::document::{Document, Node};
use crate::{Context, paths, workflows};

/// The files that say which tools a project runs, and how they are set.
const TOOL_FILES: [&str; 13] = [
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "tox.toml",
    "pytest.ini",
    "pytest.toml",
    "noxfile.py",
    "Makefile",
    "justfile",
    "scripts/test",
    "scripts/check",
    "scripts/lint",
    "scripts/format.sh",
];
/// What CI installs only to run or to report.
const NOT_FOR_TESTS: [&str; 14] = [
    "build",
    "cibuildwheel",
    "codecov",
    "coveralls",
    "flit",
    "hatch",
    "nox",
    "pdm",
    "pip",
    "pipenv",
    "poetry",
    "twine",
    "uv",
    "virtualenv",
];

pub(super) struct Habits {
    /// What is installed to run the tests, as lines of a requirements file, with `--group NAME`,
    /// `--extra NAME` and `--all-extras`.
    pub(super) installs: Vec<String>,
    /// The packages that CI names on its command lines.
    pub(super) installed_by_ci: Vec<String>,
    /// The workflows that run tests, and tox's list of environments.
    pub(super) matrix: String,
    /// The text of the [`TOOL_FILES`].
    pub(super) settings: String,
    pub(super) pre_commit: String,
    /// The commands of tox's default environment.
    pub(super) commands: Vec<String>,
}

impl Habits {
    pub(super) fn read(cx: &Context, manifest: &Manifest, problems: &mut Vec<String>) -> Self {
        let text = |name: &str| cx.tree.text(&paths::inside(&manifest.folder, name));
        let pre_commit = paths::nearest(&cx.tree, &manifest.folder, &[".pre-commit-config.yaml"]);
        let mut habits = Self {
            installs: Vec::new(),
            installed_by_ci: Vec::new(),
            matrix: String::new(),
            settings: TOOL_FILES.into_iter().filter_map(text).collect::<Vec<_>>().join("\n"),
            pre_commit: pre_commit.and_then(|path| cx.tree.text(&path)).unwrap_or_default(),
            commands: Vec::new(),
        };
        let legacy = manifest.pyproject.at("tool.tox.legacy_tox_ini").text().map(str::to_owned);
        habits.read_tox_ini(&Ini::parse(&text("tox.ini").or(legacy).unwrap_or_default()));
        habits.read_tox_toml(manifest.pyproject.at("tool.tox"));
        let tox = Document::read(&cx.tree, &paths::inside(&manifest.folder, "tox.toml"), problems);
        habits.read_tox_toml(tox.root());
        for workflow in
            workflows::mentioning(&cx.tree, &["pytest", "tox", "unittest", "nox", "/test", " test"])
        {
            // It is not known in which folder a step runs.
            if manifest.folder == "." {
                workflow.lines().for_each(|line| habits.read_command(line));
            }
            habits.matrix += &workflow;
        }
        habits
    }

    /// The version at which pre-commit runs the hooks of the repository whose URL has `name`.
    pub(super) fn hook_version(&self, name: &str) -> Option<&str> {
        let is_named = |entry: &&str| entry.lines().next().is_some_and(|url| url.contains(name));
        let entry = self.pre_commit.split("repo:").find(is_named)?;
        let line = entry.lines().find_map(|line| line.trim().strip_prefix("rev:"))?;
        let words = line.split([' ', '"', '\'']).map(|word| word.trim_start_matches('v'));
        words.into_iter().find(|it| it.contains('.') && it.parse::<pep440_rs::Version>().is_ok())
    }

    fn read_tox_ini(&mut self, tox: &Ini) {
        self.matrix +=
            &[tox.lines("tox", "envlist"), tox.lines("tox", "env_list")].concat().join(" ");
        let lines = |key| tox.lines("testenv", key).iter().filter_map(|line| for_tests(line));
        for line in lines("deps") {
            self.installs.push(line.replace("{toxinidir}", ".").replace("{tox_root}", "."));
        }
        self.installs.retain(|line| !line.contains('{'));
        for (key, option) in [("extras", "--extra"), ("dependency_groups", "--group")] {
            let names = lines(key).flat_map(requirement::names);
            self.installs.extend(names.map(|name| format!("{option} {name}")));
        }
        self.commands.extend(lines("commands").map(str::to_owned));
    }

    fn read_tox_toml(&mut self, tox: Node) {
        self.matrix += &tox.at("env_list").strings().join(" ");
        let base = tox.at("env_run_base");
        self.installs.extend(base.at("deps").strings());
        for (key, option) in [("extras", "--extra"), ("dependency_groups", "--group")] {
            self.installs.extend(base.at(key).texts().map(|name| format!("{option} {name}")));
        }
        self.commands.extend(base.at("commands").items().map(|it| it.strings().join(" ")));
    }

    fn read_command(&mut self, line: &str) {
        let installers =
            ["pip install", "pip3 install", "uv sync", "uv run", "poetry install", "pdm install"];
        let Some((installer, rest)) =
            installers.iter().find_map(|it| Some((it, line.split_once(it)?.1)))
        else {
            return;
        };
        let is_pip = installer.starts_with("pip");
        let words = rest
            .split([' ', '\t'])
            .map(|it| it.trim_matches(['"', '\'']))
            .filter(|it| !it.is_empty());
        let mut words =
            words.take_while(|it| !it.starts_with(['&', '|', '#', ';', '>']) && !it.contains("${"));
        while let Some(word) = words.next() {
            let (option, attached) =
                word.split_once('=').filter(|_| word.starts_with("--")).unzip();
            let mut values =
                || requirement::names(attached.or_else(|| words.next()).unwrap_or_default());
            match option.unwrap_or(word) {
                "--all-extras" => self.installs.push(word.to_owned()),
                "--extra" | "--extras" | "-E" => {
                    self.installs.extend(values().iter().map(|it| format!("--extra {it}")))
                }
                "--group" | "-G" => {
                    self.installs.extend(values().iter().map(|it| format!("--group {it}")))
                }
                "-r" | "-c" | "-i" | "-f" | "--requirement" | "--constraint" | "--python"
                | "--no-binary" | "--only-binary" | "--upgrade-strategy" => drop(values()),
                _ if !is_pip => {}
                _ if word.starts_with(".[") => self.installs.push(word.to_owned()),
                _ => {
                    let is_useful = |it: &Requirement| {
                        it.is_plain()
                            && !NOT_FOR_TESTS.contains(&it.name())
                            && !it.name().starts_with("tox")
                    };
                    self.installed_by_ci.extend(
                        Requirement::parse(word).filter(is_useful).map(|it| it.to_string()),
                    );
                }
            }
        }
    }
}

/// A line of tox's, unless its factors, as in `py38,lint: flake8`, are not those of a test run.
fn for_tests(line: &str) -> Option<&str> {
    let is_factors =
        |it: &str| it.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,!{}".contains(c));
    match line.split_once(": ").filter(|(factors, _)| is_factors(factors)) {
        Some((factors, rest)) => {
            let holds =
                |factor: &str| factor.starts_with('!') || matches!(factor, "test" | "tests" | "py");
            factors.split(',').any(|it| it.split('-').all(holds)).then(|| rest.trim())
        }
        None => Some(line),
    }
}
