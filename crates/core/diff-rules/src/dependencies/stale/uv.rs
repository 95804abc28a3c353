//! `uv.lock` records each member's requirements.

use std::collections::BTreeSet;

use pep440_rs::VersionSpecifiers;
use toml::Value;

use super::Pair;
use crate::dependencies::value_at;

pub(super) fn disagreeing(pair: &Pair) -> Option<Vec<String>> {
    let lock: Value = pair.lock.parse().ok()?;
    let folder = if pair.folder.is_empty() { "." } else { pair.folder };
    let is_here = |package: &&Value| {
        ["source.editable", "source.virtual"]
            .iter()
            .any(|key| value_at(package, key).and_then(Value::as_str) == Some(folder))
    };
    let packages = lock.get("package")?.as_array()?;
    // The first versions of uv recorded no requirements.
    packages.iter().find(|package| package.get("metadata").is_some())?;
    let member = packages.iter().find(is_here)?;
    let groups = value_at(member, "metadata.requires-dev").and_then(Value::as_table);
    let lists = groups.into_iter().flat_map(|groups| groups.values());
    let lists = lists.chain(value_at(member, "metadata.requires-dist"));
    let recorded: Vec<_> = lists.filter_map(Value::as_array).flatten().collect();

    let counts = |section: &str| {
        ["project.", "dependency-groups", "tool.uv.dev"].iter().any(|it| section.starts_with(it))
    };
    Some(pair.disagreeing(counts, |name, required| {
        let is_named = |it: &Value| it.get("name").and_then(Value::as_str) == Some(name);
        let entries: Vec<_> = recorded.iter().copied().filter(|it| is_named(it)).collect();
        let is_recorded = |requirement: &&str| entries.iter().any(|it| records(it, requirement));
        // A project that names its own extras is not listed among its requirements.
        is_named(member)
            || (required.iter().all(is_recorded) && required.is_empty() == entries.is_empty())
    }))
}

/// `requirement` is what follows the name: extras, a range or a URL, and a marker.
fn records(entry: &Value, requirement: &str) -> bool {
    let has_source = ["git", "url", "path", "directory", "editable", "virtual"]
        .iter()
        .any(|key| entry.get(key).is_some());
    let range = requirement.split(';').next().unwrap_or_default();
    let range = range.rsplit(']').next().unwrap_or_default().trim_matches([' ', '(', ')']);
    let range = if range == "any version" { "" } else { range };
    let recorded = entry.get("specifier").and_then(Value::as_str).unwrap_or_default();
    has_source || comparisons(range).zip(comparisons(recorded)).is_none_or(|(a, b)| a == b)
}

fn comparisons(range: &str) -> Option<BTreeSet<pep440_rs::VersionSpecifier>> {
    Some(range.parse::<VersionSpecifiers>().ok()?.iter().cloned().collect())
}
