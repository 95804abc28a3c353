//! Which JDK a repository's Maven projects need.

use super::Reactor;
use crate::{Context, paths, pins};

const LONG_TERM: [u64; 5] = [8, 11, 17, 21, 25];
/// It compiles for Java 8 and later, and today's plugins and test libraries need no less.
const USUAL: u64 = 17;
const NEWEST_PLAUSIBLE: u64 = 99;

pub(super) fn versions(cx: &Context, reactors: &[Reactor]) -> Vec<String> {
    let pin = reactors.first().and_then(|reactor| pinned(cx, &reactor.folder));
    let major = pin.unwrap_or_else(|| by_level(reactors));
    let later = LONG_TERM.into_iter().filter(|it| *it > major);
    [major].into_iter().chain(later).map(|it| format!("={it}")).chain([String::new()]).collect()
}

/// Such files name a vendor's build, so only the major version is taken.
fn pinned(cx: &Context, folder: &str) -> Option<u64> {
    let pin = pins::pinned(cx, folder, &[".java-version"], &["java"]).or_else(|| {
        let text = cx.tree.text(&paths::inside(folder, ".sdkmanrc"))?;
        text.lines().find_map(|line| line.trim().strip_prefix("java=")).map(str::to_owned)
    })?;
    // As in `temurin-17.0.2`, `openjdk64-11.0.2` and `21.0.1-tem`.
    pin.split('-').find_map(major)
}

fn by_level(reactors: &[Reactor]) -> u64 {
    let poms = || reactors.iter().flat_map(|reactor| reactor.poms.values());
    let expand = |value: &'_ String| {
        let name = value.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
        let mut properties = poms().flat_map(|pom| &pom.properties);
        properties.find(|it| Some(it.0.as_str()) == name).map_or(value, |it| &it.1).clone()
    };
    let ranges: Vec<_> = poms().flat_map(|pom| &pom.enforced).map(expand).collect();
    let lowest = ranges.iter().filter_map(|range| major(range.trim_start_matches(['[', '('])));
    let levels = poms().flat_map(|pom| &pom.levels).filter_map(|level| major(&expand(level)));
    let least = levels.chain(lowest).max().unwrap_or(USUAL);
    let highest = |range: &String| {
        let bound = major(range.rsplit_once(',')?.1.trim())?;
        Some(if range.ends_with(')') { bound - 1 } else { bound })
    };
    let most = ranges.iter().filter_map(highest).min();
    let mut fitting =
        LONG_TERM.into_iter().filter(|it| (least..=most.unwrap_or(u64::MAX)).contains(it));
    let chosen = match most {
        // The project says that it works up to there, and its plugins may need that much.
        Some(_) => fitting.next_back(),
        None => fitting.find(|it| *it >= USUAL || least < LONG_TERM[0]),
    };
    chosen.unwrap_or(least)
}

/// `1.8` is 8.
fn major(version: &str) -> Option<u64> {
    match pins::numbers(version)[..] {
        [1, major, ..] | [major, ..] => {
            Some(major).filter(|it| (2..=NEWEST_PLAUSIBLE).contains(it))
        }
        [] => None,
    }
}
