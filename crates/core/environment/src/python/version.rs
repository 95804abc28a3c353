//! Which Python to install: the pinned one, or else one that the project is known to work on.

use std::collections::{BTreeMap, BTreeSet};

use pep440_rs::{Version, VersionSpecifiers};

use super::habits::Habits;
use super::manifest::Manifest;
use super::poetry;
use crate::{Context, paths};

/// Minor versions. The newest come late, since packages take a while to support them.
const PREFERRED: [u64; 8] = [13, 12, 11, 14, 10, 9, 8, 15];
/// For a project that says nothing, and so may be old. 3.12 removed `distutils` and `imp`.
const CAUTIOUS: [u64; 8] = [11, 12, 13, 14, 10, 9, 8, 15];
/// The oldest that uv can install for.
const OLDEST: u64 = 8;
const LAST_PATCH: u64 = 30;

pub(super) struct Python {
    pub(super) minor: u64,
    pub(super) versions: Vec<String>,
}

pub(super) fn choose(
    cx: &Context,
    manifest: &Manifest,
    habits: &Habits,
    lock: &str,
    problems: &mut Vec<String>,
) -> Python {
    let (minor, patch) = match pin(cx, &manifest.folder) {
        Some((path, minor, _)) if minor < OLDEST => {
            problems.push(format!("{path} pins Python 3.{minor}, which is too old. 3.{OLDEST} stands in."));
            (OLDEST, None)
        }
        Some((_, minor, patch)) => (minor, patch),
        None => best(cx, manifest, habits, lock).unwrap_or_else(|| {
            let folder = &manifest.folder;
            problems.push(format!("The project in `{folder}` allows no Python from 3.{OLDEST} on. 3.{OLDEST} stands in."));
            (OLDEST, None)
        }),
    };
    let exact = patch.map(|patch| format!("=3.{minor}.{patch}"));
    let near = [minor, minor.saturating_add(1), minor - 1].map(|minor| format!("=3.{minor}"));
    Python { minor, versions: exact.into_iter().chain(near).collect() }
}

/// The file that pins a version, with the minor version and any patch.
fn pin(cx: &Context, folder: &str) -> Option<(String, u64, Option<u64>)> {
    let names =
        [".python-version", ".tool-versions", "mise.toml", ".mise.toml", "runtime.txt", "Pipfile"];
    names.into_iter().find_map(|name| {
        let path = paths::nearest(&cx.tree, folder, &[name])?;
        let text = cx.tree.text(&path)?;
        let mut lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
        let (minor, patch) = lines.find_map(|line| {
            let starts =
                ["python ", "python=", "python-3", "python_version", "python_full_version"];
            let is_pin = name == ".python-version" || starts.iter().any(|it| line.starts_with(it));
            mentions(line).next().filter(|_| is_pin)
        })?;
        Some((path, minor, patch))
    })
}

fn best(
    cx: &Context,
    manifest: &Manifest,
    habits: &Habits,
    lock: &str,
) -> Option<(u64, Option<u64>)> {
    let ranges = allowed(manifest);
    let allows = |minor, patch| {
        ranges.is_empty() || ranges.iter().any(|it| it.contains(&Version::new([3, minor, patch])))
    };
    let (declared, wheels) = (declared(cx, manifest, habits), wheels(lock));
    let order = if declared.is_empty() && lock.is_empty() { CAUTIOUS } else { PREFERRED };
    let candidates = order.into_iter().filter_map(|minor| {
        let patch = (0..=LAST_PATCH).rev().find(|&patch| allows(minor, patch))?;
        Some((minor, (patch < LAST_PATCH).then_some(patch)))
    });
    candidates.min_by_key(|(minor, _)| {
        let distance = declared.iter().map(|it| it.abs_diff(*minor)).min();
        // Python 3.12 came out late in 2023, and there is one a year.
        let too_new = cx.tree.half_year().map(|(year, _)| (minor + 2012).saturating_sub(year));
        (distance, too_new, wheels.values().filter(|minors| !minors.contains(minor)).count())
    })
}

/// The ranges of which one must hold.
fn allowed(manifest: &Manifest) -> Vec<VersionSpecifiers> {
    let in_setup_py = || {
        let (_, rest) = manifest.setup_py.as_deref()?.split_once("python_requires")?;
        rest.lines().next()?.split(['"', '\'']).find(|it| it.contains("3."))
    };
    let stated = (manifest.pyproject.at("project.requires-python").text())
        .or(manifest.pyproject.at("tool.poetry.dependencies.python").text())
        .or(manifest.setup_cfg.lines("options", "python_requires").first().map(String::as_str))
        .or_else(in_setup_py);
    // People write `==3.11` for any 3.11.
    let widen = |range: String| match range.starts_with("==") && range.matches('.').count() == 1 {
        true => range + ".*",
        false => range,
    };
    poetry::ranges(stated.unwrap_or_default())
        .into_iter()
        .filter_map(|it| widen(it).parse().ok())
        .collect()
}

/// The versions that its classifiers list, or else those that its CI, tox or Dockerfile uses.
fn declared(cx: &Context, manifest: &Manifest, habits: &Habits) -> BTreeSet<u64> {
    let minors = |text: &str, marks: &[&str]| -> BTreeSet<u64> {
        let lines = text.lines().filter(|line| marks.iter().any(|mark| line.contains(mark)));
        lines.flat_map(mentions).map(|(minor, _)| minor).collect()
    };
    let manifests = [&habits.settings, manifest.setup_py.as_deref().unwrap_or_default()].join("\n");
    let dockerfile =
        cx.tree.text(&paths::inside(&manifest.folder, "Dockerfile")).unwrap_or_default();
    let mut tested =
        minors(&habits.matrix, &["python-version", "python:", "- \"3.", "- '3.", "- 3."]);
    let words = habits.matrix.split(|c: char| !c.is_ascii_alphanumeric());
    tested.extend(words.filter_map(|word| word.strip_prefix("py3")?.parse::<u64>().ok()));
    let mut classified = minors(&manifests, &["Language :: Python :: "]);
    // Classifiers are often left behind.
    if classified.iter().all(|minor| *minor < 11) {
        classified.extend(tested);
    }
    if classified.is_empty() { minors(&dockerfile, &["python:"]) } else { classified }
}

/// Each version such as `3.12` or `3.12.4` in the text.
fn mentions(text: &str) -> impl Iterator<Item = (u64, Option<u64>)> {
    text.split(|c: char| !c.is_ascii_digit() && c != '.').filter_map(|word| {
        let mut numbers = word.strip_prefix("3.")?.split('.').map(|it| it.parse().ok());
        Some((numbers.next()??, numbers.next().flatten()))
    })
}

/// For each locked package that needs a wheel for each Python, the versions that it has one for.
/// Every kind of lock file lists the wheels' names, which say it all.
fn wheels(lock: &str) -> BTreeMap<String, BTreeSet<u64>> {
    let (mut built, mut universal) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    for (before, _) in lock.lines().filter_map(|line| line.split_once(".whl")) {
        let file = before.rsplit(['/', '"']).next().unwrap_or_default();
        let [name, .., python, abi, platform] = file.split('-').collect::<Vec<_>>()[..] else {
            continue;
        };
        let minor = python.strip_prefix("cp3").and_then(|it| it.parse::<u64>().ok());
        if platform == "any" || platform.contains("linux") && matches!(abi, "abi3" | "none") {
            universal.insert(name.to_lowercase());
        } else if platform.contains("linux") {
            built.entry(name.to_lowercase()).or_default().extend(minor);
        }
    }
    // A backport is not installed on the versions that it has no wheel for.
    built.retain(|name, _| {
        !universal.contains(name) && !name.starts_with("backports") && name != "typed_ast"
    });
    built
}
