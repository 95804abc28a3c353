use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a finding does to a proposal, from the mildest to the strictest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Allow,
    Hold,
    Refuse,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Hold => "hold",
            Self::Refuse => "refuse",
        })
    }
}

macro_rules! rules {
    ($($variant:ident $name:literal $level:ident,)*) => {
        /// A check. Its name is the same in configuration, findings and `docs/checks.md`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[schemars(rename = "DiffRule")]
        pub enum Rule {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn default_level(self) -> Level {
                match self {
                    $(Self::$variant => Level::$level,)*
                }
            }
        }
    };
}

rules! {
    MalformedBundle "malformed-bundle" Refuse,
    BundleRefs "bundle-refs" Refuse,
    WrongBase "wrong-base" Refuse,
    MalformedObject "malformed-object" Refuse,
    ResourceLimit "resource-limit" Refuse,
    GitDirectory "git-directory" Refuse,
    ProtectedPath "protected-path" Refuse,
    HeldPath "held-path" Hold,
    UnsafePath "unsafe-path" Refuse,
    NameCollision "name-collision" Refuse,
    OutOfScope "out-of-scope" Refuse,
    EmptyChange "empty-change" Refuse,
    TooManyFiles "too-many-files" Refuse,
    TooManyLines "too-many-lines" Refuse,
    TooManyBytes "too-many-bytes" Refuse,
    BinaryFile "binary-file" Refuse,
    LfsContent "lfs-content" Refuse,
    Symlink "symlink" Refuse,
    Submodule "submodule" Refuse,
    NewExecutable "new-executable" Hold,
    Secret "secret" Refuse,
    BidiCharacter "bidi-character" Refuse,
    InvisibleCharacter "invisible-character" Refuse,
    FloatingDependency "floating-dependency" Refuse,
    UnreadableManifest "unreadable-manifest" Hold,
    StaleLockFile "stale-lock-file" Hold,
    ConflictMarker "conflict-marker" Refuse,
}

impl Rule {
    /// Whether the rule is about the bundle itself, and so runs before there are changes to judge.
    pub fn is_about_bundle(self) -> bool {
        matches!(
            self,
            Self::MalformedBundle
                | Self::BundleRefs
                | Self::WrongBase
                | Self::MalformedObject
                | Self::ResourceLimit
        )
    }

    /// Whether the rule refuses whatever the configuration says.
    pub fn is_fixed(self) -> bool {
        self.is_about_bundle() || matches!(self, Self::GitDirectory | Self::ConflictMarker)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
