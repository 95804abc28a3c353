//! The lock files of npm, pnpm and Yarn, which all record a package's ranges as they are written.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Pair, required};

const SECTIONS: [&str; 3] = ["dependencies", "devDependencies", "optionalDependencies"];

/// The ranges of one package's dependencies, by name.
type Recorded<'a> = BTreeMap<&'a str, Vec<&'a str>>;

fn is_installed(section: &str) -> bool {
    SECTIONS.contains(&section)
}

fn with_recorded(pair: &Pair, recorded: &Recorded) -> Vec<String> {
    pair.disagreeing(is_installed, |name, ranges| {
        let recorded = recorded.get(name).map_or(&[][..], Vec::as_slice);
        let is_recorded = |range: &&str| recorded.iter().any(|it| is_same(it, range));
        // A package manager may install a peer by itself, and records one range of several.
        let is_peer = !required(pair.new, name, |it| it == "peerDependencies").is_empty();
        match ranges {
            [] => recorded.is_empty() || is_peer,
            ranges => ranges.iter().any(is_recorded),
        }
    })
}

fn is_same(recorded: &str, range: &str) -> bool {
    let plain = |it: &'_ str| match it.trim_start_matches("npm:") {
        "" | "any version" => "*".to_owned(),
        // Some managers record where such a range leads.
        it if it.starts_with("catalog:") => String::new(),
        it => it.replace("file:./", "file:"),
    };
    plain(range).is_empty() || plain(recorded) == plain(range)
}

pub(super) fn with_npm(pair: &Pair) -> Option<Vec<String>> {
    let lock: Value = serde_json::from_str(pair.lock).ok()?;
    let Some(packages) = lock.get("packages") else { return with_npm_6(pair, &lock) };
    let own = packages.get(pair.folder)?;
    let mut recorded = Recorded::new();
    for (name, range) in SECTIONS.iter().filter_map(|it| own[it].as_object()).flatten() {
        recorded.entry(name).or_default().extend(range.as_str());
    }
    Some(with_recorded(pair, &recorded))
}

/// The first format records only versions.
fn with_npm_6(pair: &Pair, lock: &Value) -> Option<Vec<String>> {
    let agrees = |name: &str, ranges: &[&str]| {
        let Some(version) = lock["dependencies"][name]["version"].as_str() else {
            return ranges.is_empty();
        };
        ranges.iter().all(|range| {
            match (node_semver::Range::parse(range), node_semver::Version::parse(version)) {
                (Ok(range), Ok(version)) => range.satisfies(&version),
                _ => true,
            }
        })
    };
    pair.folder.is_empty().then(|| pair.disagreeing(is_installed, agrees))
}

pub(super) fn with_pnpm(pair: &Pair) -> Option<Vec<String>> {
    let folder = if pair.folder.is_empty() { "." } else { pair.folder };
    let (mut recorded, mut overrides, mut is_served) = (Recorded::new(), Vec::new(), false);
    each_entry(pair.lock, |keys, value| {
        let own = match keys {
            ["overrides", selector] => return overrides.push(*selector),
            ["importers", importer, own @ ..] if *importer == folder => own,
            // Outside a workspace, the versions before 9 have no importers.
            [first, ..] if folder == "." && (is_installed(first) || *first == "specifiers") => keys,
            _ => return,
        };
        is_served = true;
        match own {
            ["specifiers", name] => recorded.entry(name).or_default().push(value),
            [section, name, "specifier"] if is_installed(section) => {
                recorded.entry(name).or_default().push(value);
            }
            _ => {}
        }
    });
    let mut names = with_recorded(pair, &recorded);
    // An override takes the place of the range.
    names.retain(|name| !overrides.iter().any(|selector| package_of(selector) == name));
    is_served.then_some(names)
}

pub(super) fn with_yarn(pair: &Pair) -> Option<Vec<String>> {
    if !pair.lock.lines().any(|line| line.starts_with("__metadata:")) {
        return with_yarn_1(pair);
    }
    let own = format!("@workspace:{}", if pair.folder.is_empty() { "." } else { pair.folder });
    let is_own = |entry: &str| entry.split(", ").any(|descriptor| descriptor.ends_with(&own));
    let (mut recorded, mut is_served) = (Recorded::new(), false);
    each_entry(pair.lock, |keys, value| match keys {
        [entry] => is_served |= is_own(entry),
        [entry, "dependencies", name] if is_own(entry) => {
            recorded.entry(name).or_default().push(value);
        }
        _ => {}
    });
    is_served.then(|| with_recorded(pair, &recorded))
}

/// It lists each `name@range` that anything asks for, but for the members of a workspace.
fn with_yarn_1(pair: &Pair) -> Option<Vec<String>> {
    let headings = pair.lock.lines().filter(|line| !line.starts_with([' ', '#']));
    let descriptors = headings.flat_map(|line| line.trim_end().trim_end_matches(':').split(", "));
    let descriptors: BTreeSet<_> = descriptors.map(unquoted).collect();
    let is_locked = |name: &str, range: &str| {
        descriptors.contains(&*format!("{name}@{}", range.replace("any version", "")))
    };
    let was_locked =
        |name: &String| required(pair.old, name, is_installed).iter().any(|it| is_locked(name, it));
    if !pair.folder.is_empty() && !pair.old.0.keys().any(was_locked) {
        return None;
    }
    let packages: BTreeSet<_> = descriptors.iter().map(|it| package_of(it)).collect();
    let has_members = !pair.folder.is_empty() || pair.text.contains("\"workspaces\"");
    Some(pair.disagreeing(is_installed, |name, ranges| {
        let may_be_member = has_members && !packages.contains(name);
        may_be_member || ranges.is_empty() || ranges.iter().any(|range| is_locked(name, range))
    }))
}

/// `@scope/name@range` without its range.
fn package_of(descriptor: &str) -> &str {
    let end = descriptor.match_indices('@').find(|&(at, _)| at > 0);
    end.map_or(descriptor, |(at, _)| &descriptor[..at])
}

/// Calls `visit` with the keys that lead to each entry of a YAML file, and its value. Programs write
/// these files with two spaces for each level and one entry to a line, and they can be very large.
fn each_entry<'a>(yaml: &'a str, mut visit: impl FnMut(&[&'a str], &'a str)) {
    let mut keys = Vec::new();
    for line in yaml.lines().map(str::trim_end) {
        let entry = line.trim_start_matches(' ');
        let depth = (line.len() - entry.len()) / 2;
        let parts = entry.split_once(": ").or_else(|| Some((entry.strip_suffix(':')?, "")));
        if let Some((key, value)) = parts.filter(|_| depth <= keys.len()) {
            keys.truncate(depth);
            keys.push(unquoted(key));
            visit(&keys, unquoted(value));
        }
    }
}

fn unquoted(text: &str) -> &str {
    text.trim_matches(['"', '\''])
}
