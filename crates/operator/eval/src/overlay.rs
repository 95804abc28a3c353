//! The part of a tree that is not the model's to change: its tests, and what decides how they run.

use std::collections::BTreeSet;

use airlock_domain::TreeId;
use airlock_suites::{role_of, with_tests_of};
use anyhow::Result;

use crate::git::Objects;

/// Files through which a test runner takes options, plugins or other tests.
const CONFIGURATION: &str = "conftest.py pytest.ini pytest.toml tox.ini setup.cfg pyproject.toml \
    noxfile.py package.json tsconfig.json Cargo.toml go.mod go.work pom.xml";
/// The same, with any extension.
const CONFIGURATION_STEMS: &str = "jest.config jest.setup vitest.config vitest.workspace \
    vitest.setup vite.config babel.config karma.conf";
/// These go with their manifests. Apart from its manifest, a lock file is rejected or rewritten.
const LOCK_FILES: &str = "Cargo.lock go.sum go.work.sum uv.lock poetry.lock pdm.lock \
    package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml";
/// Python imports these before any test, from the folder in which it is started.
const STAND_INS: &str = "sitecustomize usercustomize pytest _pytest unittest pluggy";

/// Whether the real commit's version of `path` is the one that is tested.
fn is_fixed(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let top = path.split(['/', '.']).next().unwrap_or_default();
    let among = |names: &str, name| names.split_whitespace().any(|it| it == name);
    role_of(path).belongs_to_tests()
        // Such as `.mocharc.json`, `.cargo/config.toml` and `.pytest.ini`.
        || path.split('/').any(|part| part.starts_with('.'))
        || among(CONFIGURATION, name)
        || among(LOCK_FILES, name)
        || among(CONFIGURATION_STEMS, stem)
        || among(STAND_INS, top)
        || among("sitecustomize usercustomize", stem)
        || name == "entry_points.txt"
}

/// The real commit's tests and their configuration.
#[derive(Debug, Clone)]
pub(crate) struct Overlay {
    pub(crate) reference: TreeId,
    /// Paths that count as tests, whatever they are called.
    pub(crate) tests: BTreeSet<String>,
}

impl Overlay {
    pub(crate) fn covers(&self, path: &str) -> bool {
        self.tests.contains(path) || is_fixed(path)
    }

    /// `tree` with these tests in place of its own.
    pub(crate) async fn over(&self, objects: &Objects, tree: &TreeId) -> Result<TreeId> {
        let mut entries = Vec::new();
        for entry in objects.changes(tree, &self.reference).await? {
            if self.covers(&entry.path) {
                entries.push(entry);
            } else if entry.path.ends_with(".rs")
                && let Some(code) = objects.file(tree, &entry.path).await
                && let Some(tests) = objects.file(&self.reference, &entry.path).await
                && let Some(joined) = with_tests_of(&code, &tests)
            {
                entries.push(objects.rewritten(entry, &joined).await?);
            }
        }
        objects.with_entries(tree, &entries).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_and_what_configures_them_are_fixed_and_code_is_not() {
        let fixed = "tests/test_a.py conftest.py src/pkg/conftest.py pyproject.toml .pytest.ini \
                     web/jest.config.mjs .cargo/config.toml pytest.py unittest/__main__.py \
                     src/sitecustomize.py x.egg-info/entry_points.txt a_test.go \
                     Cargo.lock web/yarn.lock";
        for path in fixed.split_whitespace() {
            assert!(is_fixed(path), "{path}");
        }
        for path in ["src/pkg/config.py", "src/_pytest/main.py", "pytest_thing.py", "src/lib.rs"] {
            assert!(!is_fixed(path), "{path}");
        }
    }
}
