//! Runs the client's tests again, checking each request and answer against GitHub's API description.
#![allow(clippy::unwrap_used)]

#[path = "../it/stories/mod.rs"]
mod stories;

use std::sync::LazyLock;

use airlock_simulator::github::{Request, Surface};
use airlock_simulator::openapi::{Description, Exchange};

static DESCRIPTION: LazyLock<Description> =
    LazyLock::new(|| Description::github().unwrap_or_else(|error| panic!("{error}")));

fn audit(requests: &[Request]) {
    let mut complaints = Vec::new();
    // The description covers REST alone.
    for request in requests.iter().filter(|it| it.surface == Surface::Rest && it.path != "/graphql")
    {
        let exchange = Exchange {
            method: &request.method,
            path: &request.path,
            request: request.body.as_ref(),
            status: request.status.unwrap_or_default(),
            response: request.answer.as_ref(),
        };
        complaints.extend(if request.faulted || request.status.is_none() {
            DESCRIPTION.check_request(exchange)
        } else {
            DESCRIPTION.check(exchange)
        });
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}
