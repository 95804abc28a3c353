//! The commands that test and format a Python project, and the tools that they need.

use super::Found;
use super::habits::Habits;
use crate::{Command, Context, Formatter, paths};

/// Signs in a project's settings that its tests need a plugin.
const PLUGINS: [(&str, &str); 5] = [
    ("--cov", "pytest-cov"),
    ("--numprocesses", "pytest-xdist"),
    ("-n auto", "pytest-xdist"),
    ("asyncio_mode", "pytest-asyncio"),
    ("DJANGO_SETTINGS_MODULE =", "pytest-django"),
];
/// Marks of tests that cannot pass in a sandbox.
const NETWORK_MARKS: [&str; 5] =
    ["network", "internet", "online", "requires_network", "requires_internet"];

pub(super) struct Commands {
    pub(super) verify: Vec<Command>,
    pub(super) format: Vec<Formatter>,
    /// Requirements to add where the project itself brings no package of that name.
    pub(super) tools: Vec<String>,
}

impl Commands {
    /// `inner` has the folders of the projects that lie inside this one. `bin` stands in front of a
    /// program that runs from the root.
    pub(super) fn find(cx: &Context, project: &Found, inner: &[&str], bin: &str) -> Self {
        let Found { manifest, needs, habits, .. } = project;
        let folder = manifest.folder.as_str();
        let outside =
            needs.packages.keys().map(String::as_str).filter(|it| !paths::contains(folder, it));
        let all: Vec<_> =
            [folder].into_iter().chain(outside).map(|it| paths::glob(it, "**")).collect();
        let verify =
            tests(cx, project, inner).into_iter().map(|run| Command::new(run, folder, &all));
        let plugins = PLUGINS.iter().filter(|(sign, _)| habits.settings.contains(sign));
        let tools = ["pip", "pytest"].into_iter().chain(plugins.map(|(_, plugin)| *plugin));
        let mut found = Self {
            verify: verify.collect(),
            format: Vec::new(),
            tools: tools.map(str::to_owned).collect(),
        };

        let says = |signs: &[&str]| {
            let texts = [&habits.settings, &habits.pre_commit];
            signs.iter().any(|sign| texts.iter().any(|text| text.contains(sign)))
        };
        let sources = [paths::glob(folder, "**/*.py"), paths::glob(folder, "**/*.pyi")];
        let mut add = |tool: &str, hook: &str, options: &[&str]| {
            let program = format!("{bin}{tool}");
            let run = |last: &[&str]| {
                Command::new([&[program.as_str()], options, last].concat(), ".", &sources)
            };
            found
                .format
                .push(Formatter { command: run(&["{files}"]), trial: run(&["--check", folder]) });
            let version = habits.hook_version(hook).map(|it| format!("=={it}"));
            found.tools.push(format!("{tool}{}", version.unwrap_or_default()));
        };
        if says(&["id: isort", "[tool.isort]", "[isort]"])
            && (needs.has("isort") || says(&["id: isort"]))
        {
            add("isort", "isort", &["--filter-files"]);
        }
        if says(&["ruff-format", "ruff format", "[tool.ruff.format]"])
            || habits.matrix.contains("ruff format")
        {
            add("ruff", "ruff-pre-commit", &["format", "--no-cache", "--force-exclude"]);
        } else if needs.has("black") || says(&["id: black", "[tool.black]"]) {
            add("black", "/black", &["--quiet"]);
        }
        found
    }
}

pub(super) fn is_test_file(path: &str) -> bool {
    let (folder, name) = paths::split(path);
    name.ends_with(".py")
        && (name.starts_with("test")
            || name.ends_with("_test.py")
            || folder.split('/').any(|it| it == "tests"))
}

fn tests(cx: &Context, project: &Found, inner: &[&str]) -> Vec<Vec<String>> {
    let Found { manifest, needs, habits, .. } = project;
    let folder = manifest.folder.as_str();
    let has = |name: &str| cx.tree.has(&paths::inside(folder, name));
    let words = |line: &str| line.split(' ').map(str::to_owned).collect::<Vec<_>>();
    let is_own = |path: &str| !inner.iter().any(|it| paths::contains(it, path));
    let has_tests = cx.tree.under(folder).any(|path| is_test_file(path) && is_own(path));
    if !has_tests && !habits.settings.contains("pytest") {
        return Vec::new();
    }
    let mut pytest = [words("python -m pytest"), pytest_options(cx, folder, habits)].concat();
    let start = paths::inside(folder, "").len();
    pytest.extend(inner.iter().map(|it| format!("--ignore={}", &it[start..])));
    let uses_pytest = needs.has("pytest") || habits.settings.contains("pytest");
    let runners = [
        ("manage.py", "python manage.py test"),
        ("runtests.py", "python runtests.py"),
        ("tests/runtests.py", "python tests/runtests.py"),
    ];
    let own = runners.into_iter().filter(|(file, _)| has(file)).map(|(_, line)| words(line));
    if uses_pytest {
        // Any other command would only run the same suite again, or less of it.
        let is_set_up = needs.has("pytest-django") || !has("manage.py");
        return own.filter(|_| !is_set_up).chain([pytest]).collect();
    }
    let has_target =
        habits.settings.lines().any(|line| line.starts_with("test:")) && has("Makefile");
    let others = [(has("scripts/test"), "sh scripts/test"), (has_target, "make test")];
    let others = others.into_iter().filter(|(exists, _)| *exists).map(|(_, line)| words(line));
    // unittest passes when it finds no test, so it is tried only where it is the project's choice.
    let unittest = habits.settings.contains("-m unittest") || habits.matrix.contains("-m unittest");
    own.chain([pytest])
        .chain(others)
        .chain(unittest.then(|| words("python -m unittest discover")))
        .collect()
}

fn pytest_options(cx: &Context, folder: &str, habits: &Habits) -> Vec<String> {
    let is_declared = |mark: &&str| {
        let mut lines =
            habits.settings.lines().map(|it| it.trim_start_matches([' ', '\t', '"', '\'']));
        habits.settings.contains("markers")
            && lines.any(|line| line.starts_with(&format!("{mark}:")))
    };
    let marks: Vec<_> =
        NETWORK_MARKS.into_iter().filter(is_declared).map(|it| format!("not {it}")).collect();
    let mut options =
        if marks.is_empty() { Vec::new() } else { vec!["-m".to_owned(), marks.join(" and ")] };
    // Left to itself, pytest also collects examples and benchmarks, which often do not import.
    if !habits.settings.contains("testpaths") {
        let start = paths::inside(folder, "").len();
        let is_collected =
            |path: &&str| paths::split(path).1.starts_with("test_") && path.ends_with(".py");
        let files: Vec<_> =
            cx.tree.under(folder).map(|path| &path[start..]).filter(is_collected).collect();
        let by_tox = habits
            .commands
            .iter()
            .filter(|it| it.contains("pytest"))
            .flat_map(|it| it.split([' ', ':', '}', '/']));
        let mut named = by_tox.filter(|word| ["test", "tests", "testing"].contains(word));
        let is_partial = |word: &&str| {
            let inside = files.iter().filter(|path| paths::contains(word, path)).count();
            0 < inside && inside < files.len()
        };
        options.extend(named.find(is_partial).map(str::to_owned));
    }
    options
}
