use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Level, PathScope, ProtectedGlobs, Rule};

/// The operator's `[policy.diff]` table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Lines added plus lines removed, lock files aside.
    pub max_lines: u64,
    pub max_files: u64,
    /// Bytes of added lines and of new binary content.
    pub max_bytes: u64,
    /// Refused besides the built-in paths.
    pub refuse_paths: ProtectedGlobs,
    /// Held besides the built-in paths.
    pub hold_paths: ProtectedGlobs,
    /// Taken off the built-in lists. This has no effect on `.github/`.
    pub allow_paths: PathScope,
    pub levels: Levels,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_lines: 300,
            max_files: 50,
            max_bytes: 1_000_000,
            refuse_paths: ProtectedGlobs::default(),
            hold_paths: ProtectedGlobs::default(),
            allow_paths: PathScope::default(),
            levels: Levels::default(),
        }
    }
}

impl Settings {
    /// For an update, whose merge may need no further change.
    #[must_use]
    pub fn allowing_no_change(&self) -> Self {
        let mut settings = self.clone();
        settings.levels.0.insert(Rule::EmptyChange, Level::Allow);
        settings
    }
}

/// The level of each rule. A fixed rule cannot be given any level but `refuse`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<Rule, Level>")]
pub struct Levels(BTreeMap<Rule, Level>);

impl Levels {
    pub fn of(&self, rule: Rule) -> Level {
        self.0.get(&rule).copied().unwrap_or(rule.default_level())
    }
}

impl TryFrom<BTreeMap<Rule, Level>> for Levels {
    type Error = String;

    fn try_from(levels: BTreeMap<Rule, Level>) -> Result<Self, String> {
        match levels.iter().find(|&(rule, &level)| rule.is_fixed() && level != Level::Refuse) {
            Some((rule, _)) => Err(format!("`{rule}` always refuses: remove it from `levels`")),
            None => Ok(Self(levels)),
        }
    }
}
