//! What a file is for, as far as its path tells.

use serde::{Deserialize, Serialize};

use crate::language::Language;
use crate::paths;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Test,
    /// Only tests use it: a fixture, a snapshot, a helper.
    Support,
    Docs,
    /// All the rest. A Rust file may hold tests as well.
    Code,
}

impl Role {
    pub fn belongs_to_tests(self) -> bool {
        matches!(self, Self::Test | Self::Support)
    }
}

const TEST_FOLDERS: [&str; 3] = ["tests", "test", "__tests__"];
/// Further down, these are as often a part of the product, like `numpy/testing`.
const TEST_FOLDERS_AT_THE_TOP: [&str; 4] = ["testing", "spec", "e2e", "t"];
const DATA_FOLDERS: [&str; 6] =
    ["testdata", "test-data", "test_data", "__snapshots__", "__fixtures__", "__mocks__"];
/// In a test folder, these hold no tests, whatever their files are called.
const HELPER_FOLDERS: [&str; 5] = ["fixtures", "fixture", "snapshots", "support", "helpers"];
/// Languages whose tests are recognised as such, though none can be run one by one.
const OTHER_SOURCE: [&str; 16] = [
    "rb", "php", "c", "cc", "cpp", "cs", "kt", "scala", "swift", "ex", "exs", "lua", "sh", "bats",
    "pl", "dart",
];

pub fn role_of(path: &str) -> Role {
    let folders: Vec<_> = paths::folder(path).split('/').collect();
    let is_under = |names: &[&str]| folders.iter().any(|folder| names.contains(folder));
    let (name, extension) = (paths::name(path), paths::extension(path));
    let in_tests = is_in_test_folder(path);

    if is_under(&DATA_FOLDERS) || extension == "snap" || name == "conftest.py" {
        Role::Support
    } else if is_named_as_a_test(path, in_tests) && !(in_tests && is_under(&["fixtures"])) {
        Role::Test
    } else if in_tests {
        // Mocha, node:test and cargo take the files of a test folder whatever their names.
        let takes_any = matches!(Language::of(path), Some(Language::JavaScript | Language::Rust));
        if takes_any && !is_under(&HELPER_FOLDERS) { Role::Test } else { Role::Support }
    } else if is_documentation(path, &folders) {
        Role::Docs
    } else {
        Role::Code
    }
}

pub(crate) fn is_in_test_folder(path: &str) -> bool {
    let (folders, language) = (Vec::from_iter(paths::folder(path).split('/')), Language::of(path));
    folders.iter().enumerate().any(|(depth, folder)| match (*folder, language) {
        (_, _) if depth == 0 && TEST_FOLDERS_AT_THE_TOP.contains(folder) => true,
        // `django/test` is a part of the product, and so is a Java package of that name.
        ("test", Some(Language::Python)) => depth == 0,
        (_, Some(Language::Java)) if folders[..depth].contains(&"main") => false,
        _ => TEST_FOLDERS.contains(folder),
    })
}

fn is_named_as_a_test(path: &str, in_tests: bool) -> bool {
    let (name, stem) = (paths::name(path), paths::stem(path));
    let ends = |endings: &[&str]| endings.iter().any(|ending| stem.ends_with(ending));
    match Language::of(path) {
        Some(Language::Python) => {
            stem.starts_with("test_")
                || stem == "tests"
                || ends(&["_test"])
                || in_tests && (stem.starts_with("test") || ends(&["_tests"]))
                || path == "test.py"
        }
        Some(Language::Rust) => stem == "tests" || ends(&["_tests"]),
        Some(Language::Go) => name.ends_with("_test.go"),
        Some(Language::JavaScript) => {
            name.contains(".test.") || name.contains(".spec.") || (stem == "test" && name == path)
        }
        Some(Language::Java) => {
            in_tests && (stem.starts_with("Test") || ends(&["Test", "Tests", "TestCase", "IT"]))
        }
        None => {
            OTHER_SOURCE.contains(&paths::extension(path))
                && (in_tests || ends(&["_test", "_spec", "Test", "Tests"]))
        }
    }
}

fn is_documentation(path: &str, folders: &[&str]) -> bool {
    let stem = paths::stem(path).to_ascii_uppercase();
    let is_prose = matches!(paths::extension(path), "" | "txt");
    matches!(paths::extension(path), "md" | "mdx" | "rst" | "adoc")
        || matches!(folders.first(), Some(&("docs" | "doc")))
        || is_prose
            && ["README", "CHANGES", "CHANGELOG", "NEWS", "AUTHORS", "LICENSE"].contains(&&*stem)
}
