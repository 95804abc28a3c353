//! Finds a repository's projects from the names of its files.

use std::collections::{BTreeMap, BTreeSet};

/// How many folders deep a project may lie.
const MAX_DEPTH: usize = 2;
/// Folders whose manifests belong to examples, tests or third parties.
const IGNORED_FOLDERS: [&str; 10] = [
    "doc",
    "docs",
    "examples",
    "fixtures",
    "node_modules",
    "test",
    "testdata",
    "tests",
    "third_party",
    "vendor",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Language {
    Python,
    Node,
    Rust,
    Go,
}

impl Language {
    const ALL: [Self; 4] = [Self::Python, Self::Node, Self::Rust, Self::Go];

    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "python",
            Self::Node => "node",
            Self::Rust => "rust",
            Self::Go => "go",
        }
    }

    /// The names of lock files, in order of precedence.
    fn locks(self) -> &'static [&'static str] {
        match self {
            Self::Python => &["uv.lock", "poetry.lock", "pylock.toml"],
            Self::Node => {
                &["npm-shrinkwrap.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock"]
            }
            Self::Rust => &["Cargo.lock"],
            Self::Go => &["go.sum"],
        }
    }

    fn is_manifest(self, name: &str) -> bool {
        match self {
            Self::Python => {
                matches!(name, "pyproject.toml" | "setup.py" | "setup.cfg")
                    || (name.contains("requirements") && name.ends_with(".txt"))
            }
            Self::Node => name == "package.json",
            Self::Rust => name == "Cargo.toml",
            Self::Go => name == "go.mod",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Project {
    pub language: Language,
    /// `.` for the repository's root.
    pub folder: String,
    pub lock: Option<&'static str>,
    pub manifests: Vec<String>,
}

impl Project {
    /// The files that make this project's image stale when they are changed, added or removed.
    pub fn watched(&self) -> Vec<String> {
        let manifests = self.manifests.iter().map(String::as_str).filter(|_| self.lock.is_none());
        self.language.locks().iter().copied().chain(manifests).map(|name| self.path(name)).collect()
    }

    /// The path of one of its files, from the repository's root.
    pub fn path(&self, name: &str) -> String {
        if self.folder == "." { name.to_owned() } else { format!("{}/{name}", self.folder) }
    }
}

pub fn is_dependency_file(path: &str) -> bool {
    let (_, name) = split(path);
    let is_known = |it: Language| it.is_manifest(name) || it.locks().contains(&name);
    path.matches('/').count() <= MAX_DEPTH && Language::ALL.into_iter().any(is_known)
}

/// The projects in the `chosen` folders, or else the outermost of each language.
pub fn projects<'a>(
    paths: impl IntoIterator<Item = &'a str>,
    chosen: Option<&[String]>,
) -> Vec<Project> {
    let mut folders = BTreeMap::<_, BTreeSet<_>>::new();
    for (folder, name) in paths.into_iter().filter(|path| is_dependency_file(path)).map(split) {
        folders.entry(folder).or_default().insert(name);
    }
    folders.retain(|folder, _| match chosen {
        Some(chosen) => chosen.iter().any(|it| it.trim_end_matches('/') == *folder),
        None => *folder == "." || !folder.split('/').any(is_ignored),
    });
    let mut found = Vec::new();
    for language in Language::ALL {
        for (folder, names) in &folders {
            let manifests = names.iter().filter(|name| language.is_manifest(name));
            let manifests: Vec<_> = manifests.map(|&name| name.to_owned()).collect();
            let lock = language.locks().iter().copied().find(|lock| names.contains(lock));
            if !manifests.is_empty() {
                found.push(Project { language, folder: (*folder).to_owned(), lock, manifests });
            }
        }
    }
    let is_inner = |inner: &Project| {
        let encloses = |outer: &Project| inner.folder.starts_with(&outer.path(""));
        found
            .iter()
            .any(|outer| outer != inner && outer.language == inner.language && encloses(outer))
    };
    found.iter().filter(|project| chosen.is_some() || !is_inner(project)).cloned().collect()
}

fn is_ignored(name: &str) -> bool {
    name.starts_with('.') || IGNORED_FOLDERS.contains(&name)
}

fn split(path: &str) -> (&str, &str) {
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    match folder.strip_suffix("requirements").filter(|_| name.ends_with(".txt")) {
        // A folder of requirements belongs to the project that it lies in.
        Some("") => (".", path),
        Some(outer) if outer.ends_with('/') => (outer.trim_end_matches('/'), &path[outer.len()..]),
        _ => (folder, name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: [&str; 9] = [
        "Cargo.toml",
        "Cargo.lock",
        "crates/a/Cargo.toml",
        "docs/requirements.txt",
        "api/pyproject.toml",
        "api/requirements/dev.txt",
        "web/package.json",
        "web/yarn.lock",
        "a/b/c/go.mod",
    ];

    #[test]
    fn the_outermost_project_of_each_language_is_found() {
        let found: Vec<_> =
            projects(FILES, None).into_iter().map(|it| (it.language, it.folder, it.lock)).collect();
        let expected = [
            (Language::Python, "api".to_owned(), None),
            (Language::Node, "web".to_owned(), Some("yarn.lock")),
            (Language::Rust, ".".to_owned(), Some("Cargo.lock")),
        ];
        assert_eq!(found, expected);
        assert_eq!(projects(FILES, Some(&["docs/".to_owned()]))[0].folder, "docs");
    }

    #[test]
    fn manifests_are_watched_only_where_there_is_no_lock_file() {
        let found = projects(FILES, None);
        assert_eq!(found[2].watched(), ["Cargo.lock"]);
        let python = found[0].watched();
        assert!(
            ["api/uv.lock", "api/requirements/dev.txt"]
                .iter()
                .all(|it| python.contains(&it.to_string()))
        );
    }
}
