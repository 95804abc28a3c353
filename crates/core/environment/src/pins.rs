//! The version files that several languages share a form of.

use crate::{Context, paths};

/// The first word of the nearest such file in `folder` or above, or else what `.tool-versions` gives
/// for one of `tools`.
pub(crate) fn pinned(cx: &Context, folder: &str, files: &[&str], tools: &[&str]) -> Option<String> {
    let lines = |folder: &str, name: &str| -> Vec<String> {
        let text = cx.tree.text(&paths::inside(folder, name)).unwrap_or_default();
        let code = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
        code.filter(|line| !line.is_empty()).map(str::to_owned).collect()
    };
    let in_folder = |folder: &str| {
        let own = files.iter().find_map(|name| lines(folder, name).into_iter().next());
        own.or_else(|| {
            lines(folder, ".tool-versions").iter().find_map(|line| {
                let mut words = line.split_whitespace();
                tools.contains(&words.next()?).then(|| words.next().map(str::to_owned))?
            })
        })
    };
    and_above(folder).find_map(in_folder)
}

/// The folder, and each one that holds it.
pub(crate) fn and_above(folder: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder), |it| (*it != ".").then(|| paths::split(it).0))
}

/// The numbers that a version starts with, after any `v`. Three at most.
pub(crate) fn numbers(version: &str) -> Vec<u64> {
    let version = version.trim_start_matches('v');
    let digits = version.split(|c: char| !c.is_ascii_digit() && c != '.').next();
    digits.unwrap_or_default().split('.').map_while(|part| part.parse().ok()).take(3).collect()
}

/// Constraints from the exact version to ever wider ones: `=1.2.3`, `=1.2`, `=1`.
pub(crate) fn widening(numbers: &[u64]) -> Vec<String> {
    let words: Vec<_> = numbers.iter().map(u64::to_string).collect();
    (1..=words.len()).rev().map(|length| format!("={}", words[..length].join("."))).collect()
}
