//! `Cargo.lock` lists each member's dependencies and their versions, but not its ranges.

use semver::{Version, VersionReq};
use serde::Deserialize;

use super::{Pair, required};

#[derive(Deserialize)]
struct Lock {
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    source: Option<String>,
    /// Each is a name, and then a version if the lock file has several.
    #[serde(default)]
    dependencies: Vec<String>,
}

/// What one entry of a manifest asks for.
struct Wanted {
    package: String,
    range: Option<VersionReq>,
    is_inherited: bool,
}

impl Wanted {
    /// `requirement` is a range, or an inline table.
    fn read(key: &str, requirement: &str) -> Self {
        let table = format!("it = {requirement}").parse::<toml::Table>().ok();
        let table = table.as_ref().and_then(|it| it.get("it")?.as_table());
        let field = |key| table.and_then(|it| it.get(key)?.as_str());
        let range = if table.is_some() { field("version") } else { Some(requirement) };
        Self {
            package: field("package").unwrap_or(key).to_owned(),
            range: range.and_then(|range| range.parse().ok()),
            is_inherited: table.is_some_and(|it| it.contains_key("workspace")),
        }
    }

    fn is_met_by(&self, package: &Package) -> bool {
        let version = package.version.parse::<Version>().ok();
        let fits = self.range.as_ref().zip(version).is_none_or(|(range, it)| range.matches(&it));
        package.name == self.package && fits
    }
}

impl Lock {
    fn members(&self) -> impl Iterator<Item = &Package> {
        self.package.iter().filter(|package| package.source.is_none())
    }

    fn used_by(&self, member: &Package) -> Vec<&Package> {
        let find = |entry: &String| {
            let mut words = entry.split(' ');
            let (name, version) = (words.next()?, words.next());
            self.package
                .iter()
                .find(|it| it.name == name && version.is_none_or(|v| it.version == v))
        };
        member.dependencies.iter().take(MAX_DEPENDENCIES).filter_map(find).collect()
    }
}

/// Of one member. Each is looked for among all packages.
const MAX_DEPENDENCIES: usize = 500;
const MAX_PACKAGES: usize = 5_000;

pub(super) fn disagreeing(pair: &Pair) -> Option<Vec<String>> {
    let lock: Lock = toml::from_str(pair.lock).ok()?;
    if lock.package.len() > MAX_PACKAGES {
        return None;
    }
    let mut names = of_package(pair, &lock).unwrap_or_default();
    if pair.folder.is_empty() {
        names.extend(of_workspace(pair, &lock));
    }
    Some(names)
}

fn of_package(pair: &Pair, lock: &Lock) -> Option<Vec<String>> {
    let manifest: toml::Table = pair.text.parse().ok()?;
    let own_name = manifest.get("package")?.get("name")?.as_str()?;
    let used = lock.used_by(lock.members().find(|member| member.name == own_name)?);
    let is_own = |section: &str| section.ends_with("dependencies") && !is_shared(section);
    let wanted_in = |manifest, key: &str| -> Vec<Wanted> {
        required(manifest, key, is_own).iter().map(|it| Wanted::read(key, it)).collect()
    };
    let declared: Vec<_> = pair.new.0.keys().flat_map(|key| wanted_in(pair.new, key)).collect();
    let is_left_over = |used: &&Package| declared.iter().all(|it| it.package != used.name);
    let left_over: Vec<_> = used.iter().copied().filter(is_left_over).collect();
    Some(pair.disagreeing(is_own, |key, _| {
        let (old, new) = (wanted_in(pair.old, key), wanted_in(pair.new, key));
        let is_locked = |wanted: &Wanted| {
            // The workspace may know an inherited one under another name.
            used.iter().any(|it| wanted.is_met_by(it))
                || (wanted.is_inherited && !left_over.is_empty())
        };
        let is_dropped = |was: &Wanted| left_over.iter().all(|it| it.name != was.package);
        new.iter().all(is_locked) && (!new.is_empty() || old.iter().all(is_dropped))
    }))
}

/// A shared range matters once a member uses it.
fn of_workspace(pair: &Pair, lock: &Lock) -> Vec<String> {
    if pair.changed(is_shared).is_empty() {
        return Vec::new();
    }
    let used: Vec<_> =
        lock.members().take(MAX_DEPENDENCIES).flat_map(|it| lock.used_by(it)).collect();
    pair.disagreeing(is_shared, |key, requirements| {
        let is_met = |it: &&str| {
            let wanted = Wanted::read(key, it);
            used.iter().any(|package| wanted.is_met_by(package))
        };
        !required(pair.old, key, is_shared).iter().any(is_met) || requirements.iter().all(is_met)
    })
}

fn is_shared(section: &str) -> bool {
    section == "workspace.dependencies"
}
