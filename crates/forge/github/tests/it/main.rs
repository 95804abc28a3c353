//! The client against the simulated GitHub, with real git.
#![allow(clippy::unwrap_used)]

mod stories;

/// Only the `contracts` target has the API description to check requests against.
fn audit(_: &[airlock_simulator::github::Request]) {}
