//! A package registry that the operator named, as a recipe sees it: with no credential.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a package manager is given when it insists on a token. Broker sends the real one.
pub const PLACEHOLDER: &str = "airlock-placeholder";

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Ecosystem {
    Python,
    Rust,
    Node,
    Go,
    Maven,
    Conda,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Registry {
    /// Lower-case letters, digits and hyphens.
    pub name: String,
    pub ecosystem: Ecosystem,
    /// Of the index or the channel. It ends in a slash.
    pub url: String,
    /// The npm scope that it serves, such as `@acme`.
    pub scope: Option<String>,
    /// Whether it is used in place of the ecosystem's public registry, or beside it.
    pub replaces_default: bool,
    pub has_credential: bool,
}
