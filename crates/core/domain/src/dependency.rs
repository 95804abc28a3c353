//! A package that a model asks for, and that a person approves.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The tool with which a model asks for a [`Dependency`].
pub const ADD_DEPENDENCY_TOOL: &str = "add_dependency";

const MAX_NAME_BYTES: usize = 150;
const MAX_WORD_BYTES: usize = 64;
const MAX_FEATURES: usize = 16;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Manager {
    Uv,
    Poetry,
    Pip,
    Cargo,
    Npm,
    Pnpm,
    Yarn,
    Go,
    Maven,
}

/// Install and lock one exact version of a package, if a person approves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DependencyArguments {
    #[schemars(extend("x-recorded" = true, "x-expected" = "one of those that its schema lists"))]
    pub manager: Manager,
    #[schemars(extend("x-recorded" = true))]
    pub name: String,
    #[schemars(extend("x-recorded" = true))]
    pub version: String,
    #[schemars(extend("x-recorded" = true))]
    pub group: Option<String>,
    #[schemars(extend("x-recorded" = true))]
    pub features: Option<Vec<String>>,
    #[schemars(extend("x-recorded" = true))]
    pub folder: Option<String>,
}

/// One version of one package in a registry. No part of it can be a URL, a path, an option or a
/// range, so each is safe as an argument of a package manager and as text in a manifest.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "DependencyArguments", into = "DependencyArguments")]
pub struct Dependency(DependencyArguments);

/// Worded for the model.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{argument}` must be {expected}.")]
pub struct InvalidDependency {
    argument: &'static str,
    expected: &'static str,
}

impl Dependency {
    /// How many one piece of work can add. Each is in every grant, and is locked for every session.
    pub const MAX_PER_RUN: usize = 20;

    pub fn manager(&self) -> Manager {
        self.0.manager
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn version(&self) -> &str {
        &self.0.version
    }

    /// `dev`, Cargo's `build`, or a Python group. `None` for what the project needs to run.
    pub fn group(&self) -> Option<&str> {
        self.0.group.as_deref()
    }

    /// Cargo's features, or Python's extras.
    pub fn features(&self) -> &[String] {
        self.0.features.as_deref().unwrap_or_default()
    }

    /// Where the manifest is: `.` for the top of the repository.
    pub fn folder(&self) -> &str {
        self.0.folder.as_deref().unwrap_or(".")
    }
}

impl TryFrom<DependencyArguments> for Dependency {
    type Error = InvalidDependency;

    /// Spellings that mean the same give the same value, and so the same approval code.
    fn try_from(mut given: DependencyArguments) -> Result<Self, InvalidDependency> {
        let manager = given.manager;
        if manager == Manager::Go && !given.version.starts_with('v') {
            given.version.insert(0, 'v');
        }
        given.group = given.group.filter(|group| !group.is_empty());
        if !manager.is_python() && given.group.as_deref() == Some("test") {
            given.group = Some("dev".to_owned());
        }
        given.features = given.features.filter(|features| !features.is_empty());
        let folder = given.folder.as_deref().map(|it| it.trim_start_matches("./"));
        let folder =
            folder.map(|it| it.strip_suffix('/').filter(|it| !it.is_empty()).unwrap_or(it));
        given.folder = folder.filter(|it| !matches!(*it, "" | ".")).map(str::to_owned);

        let it = Self(given);
        let checks = [
            ("name", manager.check_name(it.name())),
            ("version", manager.check_version(it.version())),
            ("group", it.group().map_or(Ok(()), |group| manager.check_group(group))),
            ("features", manager.check_features(it.features())),
            ("folder", it.0.folder.as_deref().map_or(Ok(()), check_folder)),
        ];
        for (argument, check) in checks {
            check.map_err(|expected| InvalidDependency { argument, expected })?;
        }
        Ok(it)
    }
}

impl From<Dependency> for DependencyArguments {
    fn from(dependency: Dependency) -> Self {
        dependency.0
    }
}

/// Such as `serde[derive] 1.0.200`.
impl fmt::Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.features() {
            [] => write!(f, "{} {}", self.name(), self.version()),
            features => write!(f, "{}[{}] {}", self.name(), features.join(","), self.version()),
        }
    }
}

/// The error says what was expected.
type Check = Result<(), &'static str>;

impl Manager {
    pub fn is_python(self) -> bool {
        matches!(self, Self::Uv | Self::Poetry | Self::Pip)
    }

    fn check_name(self, name: &str) -> Check {
        let part = |part: &str| is_word(part, "-_.");
        // Given such a name, a package manager looks for a file.
        let lower = name.to_ascii_lowercase();
        let is_archive = [".tgz", ".tar", ".gz", ".bz2", ".xz", ".zst", ".whl", ".zip"]
            .iter()
            .any(|ending| lower.ends_with(ending));
        let (is_plain, expected) = match self {
            Self::Uv | Self::Poetry | Self::Pip => {
                (part(name) && !is_archive, "a plain package name, such as `requests`")
            }
            Self::Cargo => (is_word(name, "-_"), "a plain crate name, such as `serde`"),
            Self::Npm | Self::Pnpm | Self::Yarn => {
                let scoped = name.strip_prefix('@').and_then(|name| name.split_once('/'));
                let is_plain = scoped.map_or(part(name), |(scope, name)| part(scope) && part(name));
                (is_plain && !is_archive, "a plain package name, such as `ms` or `@types/node`")
            }
            Self::Go => {
                let has_domain = name.split('/').next().is_some_and(|first| first.contains('.'));
                let is_plain = name.split('/').all(|part| is_word(part, "-_.~"));
                (has_domain && is_plain, "a module path, such as `example.com/team/module`")
            }
            Self::Maven => {
                let is_plain = name.split_once(':').is_some_and(|(a, b)| part(a) && part(b));
                (is_plain, "`groupId:artifactId`")
            }
        };
        ensure(is_plain && name.len() <= MAX_NAME_BYTES, expected)
    }

    fn check_version(self, version: &str) -> Check {
        let number = if self == Self::Go { version.trim_start_matches('v') } else { version };
        let is_plain = is_word(number, "-_.+")
            && number.starts_with(|c: char| c.is_ascii_digit())
            && number.len() <= MAX_WORD_BYTES;
        let release = number.split(['-', '+']).next().unwrap_or_default();
        let is_exact = match self {
            Self::Uv | Self::Poetry | Self::Pip => !number.ends_with(".x"),
            Self::Maven => !number.ends_with("SNAPSHOT"),
            // With fewer numbers it is a range.
            Self::Cargo | Self::Npm | Self::Pnpm | Self::Yarn | Self::Go => {
                let numbers: Vec<_> = release.split('.').map(str::parse::<u64>).collect();
                matches!(numbers[..], [Ok(_), Ok(_), Ok(_)])
            }
        };
        ensure(is_plain && is_exact, "one released version, such as `1.2.3`, and not a range")
    }

    fn check_group(self, group: &str) -> Check {
        match self {
            Self::Uv | Self::Poetry | Self::Pip => ensure(
                is_word(group, "-_.") && group.len() <= MAX_WORD_BYTES,
                "the name of a group, such as `dev`",
            ),
            Self::Cargo => ensure(matches!(group, "dev" | "build"), "`dev`, `build` or left out"),
            Self::Npm | Self::Pnpm | Self::Yarn | Self::Maven | Self::Go => {
                ensure(group == "dev", "`dev` or left out")
            }
        }
    }

    fn check_features(self, features: &[String]) -> Check {
        if self != Self::Cargo && !self.is_python() {
            return ensure(features.is_empty(), "left out: only Cargo and Python have them");
        }
        let is_plain = |it: &String| is_word(it, "-_.+") && it.len() <= MAX_WORD_BYTES;
        ensure(
            features.len() <= MAX_FEATURES && features.iter().all(is_plain),
            "a short list of plain names, such as `[\"derive\"]`",
        )
    }
}

fn check_folder(folder: &str) -> Check {
    let is_plain = |part: &str| is_word(part.trim_start_matches(['@', '_']), "-_.");
    ensure(
        folder.len() <= MAX_NAME_BYTES && folder.split('/').all(is_plain),
        "the folder of the manifest, relative to the workspace",
    )
}

/// Letters and digits, with `punctuation` between them.
fn is_word(text: &str, punctuation: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && !text.contains("..")
        && text.chars().all(|c| is_alphanumeric(c) || punctuation.contains(c))
}

fn ensure(holds: bool, expected: &'static str) -> Check {
    if holds { Ok(()) } else { Err(expected) }
}

#[cfg(test)]
mod tests;
