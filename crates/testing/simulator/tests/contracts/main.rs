//! Runs the simulated GitHub's tests again, checking every exchange against the API description.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

#[path = "../it/github/mod.rs"]
mod github;

use std::sync::LazyLock;

use airlock_simulator::github::{Request, Surface};
use airlock_simulator::openapi::{Description, Exchange};

static DESCRIPTION: LazyLock<Description> =
    LazyLock::new(|| Description::github().unwrap_or_else(|error| panic!("{error}")));

/// A request that the simulator accepted must be valid. Some that it refused are bad on purpose.
fn audit(requests: &[Request]) {
    let mut complaints = Vec::new();
    for request in requests.iter().filter(|request| request.surface == Surface::Rest) {
        let exchange = Exchange {
            method: &request.method,
            path: &request.path,
            request: request.body.as_ref(),
            status: request.status.unwrap(),
            response: request.answer.as_ref(),
        };
        complaints.extend(match exchange.status {
            ..300 => DESCRIPTION.check(exchange),
            404 if request.path.ends_with('/') => Vec::new(),
            _ => DESCRIPTION.check_answer(exchange),
        });
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}
