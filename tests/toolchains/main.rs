//! Environments with real toolchains, which these tests download. `scripts/toolchain-samples` fetches
//! the third-party projects among them.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

#[allow(dead_code, reason = "each test program uses a part of the harness")]
#[path = "../e2e/world/mod.rs"]
mod world;

#[allow(dead_code, reason = "each test program uses a part of the harness")]
#[path = "../e2e/set_up/site.rs"]
mod site;

mod dependencies;
mod eval;
mod image;
mod node;
mod polyglot;
mod python;
mod registry;
mod rust;
mod sample;
mod up;
