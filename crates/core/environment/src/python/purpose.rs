//! Tells from its name what a group, an extra or a requirements file is for.

use super::manifest::Manifest;
use super::requirement::normalise;
use crate::{Context, paths};

const FOR_RUNNING: [&str; 5] = ["requirements", "txt", "base", "common", "main"];
const FOR_TESTS: [&str; 6] = ["test", "tests", "testing", "pytest", "unittest", "ci"];
const FOR_DEVELOPMENT: [&str; 5] = ["dev", "devel", "develop", "development", "local"];
const FOR_CHECKS: [&str; 8] =
    ["lint", "linting", "linters", "format", "style", "typing", "types", "mypy"];
/// Words that make a name stand for something else after all.
const FOR_OTHERS: [&str; 14] = [
    "doc",
    "docs",
    "min",
    "minimum",
    "minimal",
    "oldest",
    "lowest",
    "gpu",
    "cuda",
    "windows",
    "macos",
    "nightly",
    "upstream",
    "benchmark",
];

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Running,
    Testing,
    Developing,
    Checking,
}

impl Purpose {
    /// A line that chooses each of the package's groups and extras with this purpose.
    pub(super) fn lists(self, package: &Manifest) -> impl Iterator<Item = String> {
        let fits = move |name: &&String| self.fits(name);
        let groups = package.groups.keys().filter(fits).map(|name| format!("--group {name}"));
        groups.chain(package.extras.keys().filter(fits).map(|name| format!("--extra {name}")))
    }

    /// A line that includes each of the folder's requirements files with this purpose.
    pub(super) fn files(self, cx: &Context, folder: &str) -> impl Iterator<Item = String> {
        let start = paths::inside(folder, "").len();
        let files =
            cx.tree.under(folder).map(move |path| &path[start..]).filter(
                |path| match paths::split(path) {
                    ("." | "test" | "tests", name) => is_requirements_file(name),
                    ("requirements", name) => name.ends_with(".txt"),
                    _ => false,
                },
            );
        files.filter(move |path| self.fits(path)).map(|path| format!("-r {path}"))
    }

    fn fits(self, name: &str) -> bool {
        let has = |list: &[&str]| words(name).any(|word| list.contains(&word));
        match self {
            Self::Running => words(name).all(|word| FOR_RUNNING.contains(&word)),
            Self::Testing => has(&FOR_TESTS) && !is_for_others(name),
            Self::Checking => has(&FOR_CHECKS) && !is_for_others(name),
            Self::Developing => has(&FOR_DEVELOPMENT) && !is_for_others(name),
        }
    }
}

pub(super) fn is_for_others(name: &str) -> bool {
    words(name).any(|word| FOR_OTHERS.contains(&word))
}

/// Whether it is a name such as `requirements-dev.txt`.
pub(super) fn is_requirements_file(name: &str) -> bool {
    name.contains("requirements") && name.ends_with(".txt")
}

/// A line that chooses each group that `uv sync` or `poetry install` takes unasked.
pub(super) fn default_groups(project: &Manifest) -> impl Iterator<Item = String> {
    let poetry = project.pyproject.at("tool.poetry.group").entries();
    let poetry =
        poetry.filter(|(_, it)| it.at("optional").flag() != Some(true)).map(|(name, _)| name);
    let names = project.pyproject.at("tool.uv.default-groups").texts().chain(poetry).map(normalise);
    names.filter(|name| !is_for_others(name)).map(|name| format!("--group {name}"))
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['/', '-', '_', '.'])
}
