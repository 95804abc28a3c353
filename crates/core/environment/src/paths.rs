//! Paths from the repository's root, whose own name is `.`.

use airlock_domain::Digest;
use globset::GlobBuilder;

use crate::tree::Reader;

/// The path of `name` in `folder`.
pub(crate) fn inside(folder: &str, name: &str) -> String {
    if folder == "." { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Resolves a path that a manifest in `folder` names. `None` if it leaves the repository.
pub(crate) fn join(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with('/') || relative.contains(char::is_control) {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()?),
            name => parts.push(name),
        }
    }
    Some(if parts.is_empty() { ".".to_owned() } else { parts.join("/") })
}

/// A file's folder and its name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or((".", path))
}

/// Whether `inner` is `outer` or lies below it.
pub(crate) fn contains(outer: &str, inner: &str) -> bool {
    outer == inner || inner.starts_with(&inside(outer, ""))
}

pub(crate) fn depth(folder: &str) -> usize {
    if folder == "." { 0 } else { folder.split('/').count() }
}

/// A plain name that stands for the folder, and for no other.
pub(crate) fn slug(folder: &str) -> String {
    if folder == "." {
        return "root".to_owned();
    }
    let name: String =
        split(folder).1.chars().filter(char::is_ascii_alphanumeric).take(20).collect();
    format!("{name}-{}", Digest::of(folder).code())
}

/// A glob for `pattern` in `folder`, whose own name may hold such marks as `[`.
pub(crate) fn glob(folder: &str, pattern: &str) -> String {
    inside(&globset::escape(folder), pattern)
}

/// The folders that have a `manifest` and match one of a workspace's `patterns`.
pub(crate) fn members<'a>(
    tree: &Reader,
    root: &str,
    manifest: &str,
    patterns: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let compile = |pattern| {
        let pattern = join(&globset::escape(root), pattern)?;
        Some(GlobBuilder::new(&pattern).literal_separator(true).build().ok()?.compile_matcher())
    };
    let globs: Vec<_> = patterns.filter_map(compile).collect();
    let folders = tree.under(".").map(split).filter(|(_, name)| *name == manifest);
    let matching = folders.filter(|(folder, _)| globs.iter().any(|glob| glob.is_match(folder)));
    matching.map(|(folder, _)| folder.to_owned()).collect()
}

/// The first file with one of the `names` in the folder, or else in the nearest one above it.
pub(crate) fn nearest(tree: &Reader, folder: &str, names: &[&str]) -> Option<String> {
    let mut folders = std::iter::successors(Some(folder.to_owned()), |it| join(it, ".."));
    folders.find_map(|it| names.iter().map(|name| inside(&it, name)).find(|path| tree.has(path)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_resolved_only_if_it_stays_in_the_repository() {
        assert_eq!(join("a/b", "../c/./d").as_deref(), Some("a/c/d"));
        assert_eq!(join("a", "..").as_deref(), Some("."));
        assert_eq!(join(".", r"requirements\dev.txt").as_deref(), Some("requirements/dev.txt"));
        for outside in ["../..", "/etc", "b/../../../c", "a\nb"] {
            assert_eq!(join("a", outside), None, "{outside}");
        }
    }

    #[test]
    fn a_folder_does_not_contain_its_neighbour() {
        assert!(contains(".", "a") && contains("a", "a") && contains("a", "a/b"));
        assert!(!contains("a", "ab") && !contains("a", "."));
    }
}
