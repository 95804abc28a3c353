//! What a repository's CI says about how its tests are run. It is read as plain text, for hints.

use crate::paths;
use crate::tree::Reader;

const MAX_FILES: usize = 12;
const FOLDERS: [&str; 3] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];

/// The text of each workflow that has one of the `words`, without its comments.
pub(crate) fn mentioning(tree: &Reader, words: &[&str]) -> Vec<String> {
    let mut files: Vec<_> = FOLDERS.iter().flat_map(|folder| tree.under(folder)).collect();
    files.retain(|path| path.ends_with(".yml") || path.ends_with(".yaml"));
    files.sort_by_key(|path| {
        !["test", "ci", "main"].iter().any(|it| paths::split(path).1.contains(it))
    });
    let texts = files.into_iter().take(MAX_FILES).filter_map(|path| tree.text(path));
    let texts = texts.map(|text| {
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        lines.collect::<Vec<_>>().join("\n").replace("\\\n", " ")
    });
    texts.filter(|text| words.iter().any(|word| text.contains(word))).collect()
}
