//! Real third-party projects go from a planted bug to a verified pull request, in Docker sandboxes
//! made by `airlock image build`. `scripts/toolchain-samples` fetches the projects.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

#[allow(dead_code, reason = "each test program uses a part of the harness")]
#[path = "../e2e/world/mod.rs"]
mod world;

mod eval;
mod image;
mod python;
mod rust;
mod sample;
