//! The simulators, tried over real HTTP and with real git.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod github;

use airlock_simulator::github::{Request, Surface};

/// Runs at the end of each GitHub test. The `contracts` target checks much more.
fn audit(requests: &[Request]) {
    for request in requests.iter().filter(|request| request.surface == Surface::Rest) {
        assert!(request.faulted || request.status < Some(500), "{request:?}");
    }
}
