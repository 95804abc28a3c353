//! Which tests a change adds or edits.

mod definitions;
mod outline;
mod rust;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use self::outline::Outline;
pub use self::rust::with_tests_of;
use crate::language::Language;
use crate::role::is_in_test_folder;
use crate::{Role, paths, role_of};

/// One changed file, before and after.
#[derive(Debug, Clone, Copy)]
pub struct Edit<'a> {
    pub path: &'a str,
    pub old: Option<&'a str>,
    pub new: Option<&'a str>,
}

/// A test's classes, modules or groups within its file, and then its own name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestName(pub Vec<String>);

impl TestName {
    pub fn own(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangedFile {
    pub path: String,
    pub role: Role,
    pub is_new: bool,
    pub is_deleted: bool,
    /// Those that are added or edited. Comments and layout do not count.
    pub tests: Vec<TestName>,
    /// Something was added to what only tests use: a table of cases, a helper, a fixture.
    pub edits_test_code: bool,
    pub edits_code: bool,
    /// It has changed tests that cannot be applied without its code, such as examples in comments.
    pub has_inseparable_tests: bool,
}

impl ChangedFile {
    /// Stands for a test file that is to be run whole, though only what it uses has changed.
    pub fn using_a_fixture(path: String) -> Self {
        Self { edits_test_code: true, ..Self::unchanged(path, Role::Test) }
    }

    fn unchanged(path: String, role: Role) -> Self {
        Self {
            path,
            role,
            is_new: false,
            is_deleted: false,
            tests: Vec::new(),
            edits_test_code: false,
            edits_code: false,
            has_inseparable_tests: false,
        }
    }

    /// Whether it is worth running to see what the change proves.
    pub fn has_changed_tests(&self) -> bool {
        !self.tests.is_empty() || self.edits_test_code && self.role != Role::Support
    }
}

/// Whether [`survey`] reads this file. Any other can be given as empty.
pub fn needs_text(path: &str) -> bool {
    Language::of(path).is_some()
}

pub fn survey(edits: &[Edit<'_>]) -> Vec<ChangedFile> {
    let rust = edits.iter().filter(|edit| Language::of(edit.path) == Some(Language::Rust));
    let test_modules: BTreeSet<_> = rust
        .flat_map(|edit| rust::files_for_tests(edit.path, edit.new.unwrap_or_default()))
        .collect();
    let role = |edit: &Edit<'_>| match role_of(edit.path) {
        Role::Code if test_modules.contains(edit.path) => Role::Test,
        role => role,
    };
    edits.iter().map(|edit| examine(edit, role(edit))).collect()
}

fn examine(&Edit { path, old, new }: &Edit<'_>, role: Role) -> ChangedFile {
    let mut file = ChangedFile {
        is_new: old.is_none(),
        is_deleted: new.is_none(),
        edits_test_code: role.belongs_to_tests() && new.is_some(),
        edits_code: role == Role::Code,
        ..ChangedFile::unchanged(path.to_owned(), role)
    };
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    file.has_inseparable_tests = role == Role::Code && adds_an_example(path, old, new);
    let may_hold_tests = role == Role::Test || role == Role::Code && paths::extension(path) == "rs";
    if may_hold_tests
        && let Some(before) = Outline::of(path, old, role)
        && let Some(after) = Outline::of(path, new, role)
    {
        let edited = after.tests.iter().filter(|test| !before.tests.contains(test));
        file.tests = edited.map(|(name, _)| name.clone()).collect();
        file.edits_test_code = !is_subsequence(&after.test_code, &before.test_code);
        file.edits_code &= before.code != after.code || file.is_new || file.is_deleted;
        if role == Role::Test && before.tests.is_empty() && after.tests.is_empty() {
            if is_a_module_of_the_product(path) {
                (file.role, file.edits_code, file.edits_test_code) = (Role::Code, true, false);
            } else if !after.may_generate_tests {
                file.role = Role::Support;
            }
        }
        if role == Role::Code && (before.has_errors || after.has_errors) && file.has_changed_tests()
        {
            (file.tests, file.edits_test_code) = (Vec::new(), false);
            file.has_inseparable_tests = true;
        }
    }
    file
}

/// For a file that is named like a test and has none, such as `shop/ab_test.py`.
fn is_a_module_of_the_product(path: &str) -> bool {
    Language::of(path) == Some(Language::Python) && path.contains('/') && !is_in_test_folder(path)
}

fn is_subsequence(part: &[&str], whole: &[&str]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|token| rest.any(|other| other == token))
}

/// Whether there are more doctests than before.
fn adds_an_example(path: &str, old: &str, new: &str) -> bool {
    let starts: &[&str] = match Language::of(path) {
        Some(Language::Python) => &[">>> "],
        Some(Language::Rust) => &["/// ```", "//! ```"],
        _ => return false,
    };
    let is_example = |line: &&str| starts.iter().any(|start| line.trim_start().starts_with(start));
    new.lines().filter(is_example).count() > old.lines().filter(is_example).count()
}
