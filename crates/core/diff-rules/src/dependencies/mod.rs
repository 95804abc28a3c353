//! Reads both sides of a changed manifest and says which dependencies differ.

mod cargo;
mod habits;
mod json;
mod locked;
mod pin;
mod python;
mod scanned;
pub(crate) mod stale;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use self::habits::Habits;
pub(crate) use self::locked::Locks;
pub use self::locked::lock_files_of;
use self::pin::Pin;
pub use self::stale::dependencies_that_differ;
use crate::{Change, Mode, Version, judgement::quotable, protected};

const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// A dependency that was added, removed or changed. Like a finding, it quotes untrusted text.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DependencyChange {
    pub path: String,
    /// Where in the manifest it is declared, such as `dev-dependencies`.
    pub section: String,
    pub name: String,
    /// The requirement before. `None` if the dependency is new.
    pub old: Option<String>,
    /// The requirement after. `None` if the dependency is gone.
    pub new: Option<String>,
    pub newly_floating: bool,
}

/// The manifest's syntax is broken, or it is too large to parse.
pub(crate) struct Unreadable;

type Reader = fn(&str, &mut Manifest) -> Result<(), Unreadable>;

/// Requirements by name, then section. A name can recur in a section, for different platforms.
#[derive(Default)]
struct Manifest(BTreeMap<String, Sections>);
type Sections = BTreeMap<String, Requirements>;
type Requirements = BTreeSet<(Pin, String)>;

impl Manifest {
    fn add(&mut self, section: &str, name: &str, requirement: &str, pin: Pin) {
        let requirement = if requirement.is_empty() { "any version" } else { requirement };
        let sections = self.0.entry(name.to_owned()).or_default();
        sections.entry(section.to_owned()).or_default().insert((pin, requirement.to_owned()));
    }

    fn read(reader: Reader, version: Option<&Version>) -> Result<Self, Unreadable> {
        let mut manifest = Self::default();
        if let Some(version) = version {
            let is_file = matches!(version.mode, Mode::File | Mode::Executable);
            if !is_file || version.size() > MAX_MANIFEST_BYTES || version.is_binary() {
                return Err(Unreadable);
            }
            let text = String::from_utf8_lossy(&version.content);
            reader(text.trim_start_matches('\u{FEFF}'), &mut manifest)?;
        }
        Ok(manifest)
    }
}

fn reader_for(folded_path: &str) -> Option<Reader> {
    let name = protected::file_name(folded_path);
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let lists_requirements = stem.contains("requirements")
        || stem.starts_with("constraints")
        || folded_path.rsplit('/').nth(1) == Some("requirements");
    Some(match (name, extension) {
        ("cargo.toml", _) => cargo::read,
        ("package.json", _) => json::read_npm,
        ("composer.json", _) => json::read_composer,
        ("pyproject.toml", _) => python::read_pyproject,
        ("pipfile", _) => python::read_pipfile,
        (_, "txt" | "in") if lists_requirements => python::read_requirements,
        ("go.mod", _) => scanned::read_go,
        ("gemfile" | "gems.rb", _) => scanned::read_gemfile,
        ("pom.xml", _) => scanned::read_maven,
        ("build.gradle" | "build.gradle.kts", _) => scanned::read_gradle,
        ("directory.packages.props", _) | (_, "csproj" | "fsproj" | "vbproj") => {
            scanned::read_nuget
        }
        _ => return None,
    })
}

pub(crate) fn is_manifest(folded_path: &str) -> bool {
    reader_for(folded_path).is_some()
}

/// The dependencies that `change` touches: none, unless it is to a manifest of a known kind.
pub(crate) fn compare(change: &Change, locks: &Locks) -> Result<Vec<DependencyChange>, Unreadable> {
    let Some(reader) = reader_for(&change.path.folded()) else { return Ok(Vec::new()) };
    let new = Manifest::read(reader, change.new.as_ref())?;
    // Repairing a broken manifest is allowed, and all its dependencies then count as new.
    let old = Manifest::read(reader, change.old.as_ref()).unwrap_or_default();

    let (path, nowhere) = (quotable(change.path.as_bytes()), Sections::new());
    let (is_locked, habits) = (locks.of(&change.path), Habits::of(&old));
    let mut changes = Vec::new();
    for name in keys_of_both(&old.0, &new.0) {
        let [old, new] = [&old, &new].map(|manifest| manifest.0.get(name).unwrap_or(&nowhere));
        // A dependency that moves to another section is compared with what it was before.
        let loosest_before = old.values().filter_map(loosest).max();
        for section in keys_of_both(old, new) {
            let (before, after) = (old.get(section), new.get(section));
            if before != after {
                let was = before.and_then(loosest).or(loosest_before);
                let floats = |requirement: &(Pin, String)| {
                    let pin = requirement.0;
                    let is_pinned = is_locked(name) && !is_alias(&requirement.1);
                    pin.loosens(was)
                        && (pin == Pin::Moving
                            || !(is_pinned || habits.allow(section, old, requirement)))
                };
                changes.push(DependencyChange {
                    path: path.clone(),
                    section: quotable(section),
                    name: quotable(name),
                    old: before.map(describe),
                    new: after.map(describe),
                    newly_floating: after.is_some_and(|after| after.iter().any(floats)),
                });
            }
        }
    }
    Ok(changes)
}

/// An alias installs another package than the one that a lock file lists under its name.
fn is_alias(requirement: &str) -> bool {
    ["npm:", "jsr:", "package = "].iter().any(|sign| requirement.contains(sign))
}

fn keys_of_both<'a, V>(
    old: &'a BTreeMap<String, V>,
    new: &'a BTreeMap<String, V>,
) -> BTreeSet<&'a String> {
    old.keys().chain(new.keys()).collect()
}

fn loosest(requirements: &Requirements) -> Option<Pin> {
    requirements.last().map(|&(pin, _)| pin)
}

fn describe(requirements: &Requirements) -> String {
    quotable(requirements.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join(" or "))
}

fn parse_toml(text: &str) -> Result<toml::Value, Unreadable> {
    text.parse().map_err(|_| Unreadable)
}

/// The value at a dotted path.
fn value_at<'a>(root: &'a toml::Value, path: &str) -> Option<&'a toml::Value> {
    path.split('.').try_fold(root, |value, key| value.get(key))
}

/// The entries of the table at a dotted path, if there is one.
fn entries_at<'a>(
    root: &'a toml::Value,
    path: &str,
) -> impl Iterator<Item = (&'a String, &'a toml::Value)> + use<'a> {
    value_at(root, path).and_then(toml::Value::as_table).into_iter().flatten()
}

/// Adds a table of `name = "1.2"` and `name = { git = "…" }`, a shape that Cargo, Poetry, uv and
/// Pipenv share.
fn add_toml_table<'a>(
    manifest: &mut Manifest,
    section: &str,
    table: impl Iterator<Item = (&'a String, &'a toml::Value)>,
    pin_of_version: fn(&str) -> Pin,
) {
    for (name, value) in table {
        for entry in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            let field = |key| entry.get(key).and_then(toml::Value::as_str);
            let pin = if field("git").is_some() {
                Pin::of_git_ref(field("rev").or(field("tag")).or(field("ref")))
            } else if let Some(url) = field("url").or(field("file")) {
                Pin::of_url(url)
            } else if ["path", "workspace"].iter().any(|key| entry.get(key).is_some()) {
                Pin::Elsewhere
            } else {
                pin_of_version(entry.as_str().or(field("version")).unwrap_or_default())
            };
            let requirement = entry.as_str().map_or_else(|| entry.to_string(), str::to_owned);
            manifest.add(section, name, &requirement, pin);
        }
    }
}
