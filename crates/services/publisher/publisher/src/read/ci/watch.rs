//! Schedules a check of a pull request's CI, and tells gate when CI has failed.

use std::time::Duration;

use airlock_domain::Thread;
use airlock_github::Pull;
use airlock_policy::webhook::CI_EVENT;
use airlock_proto::{Fault, v1};
use airlock_runtime::clients::{self, within};
use airlock_store::Signal;
use airlock_store::tables::watched_pulls;
use serde_json::json;

use crate::context::{ConfiguredRepo, Context};
use crate::error::Result;

const CALL_LIMIT: Duration = Duration::from_secs(30);

/// Has the pull request's CI checked now.
pub(super) async fn check_now(cx: &Context, pull: Thread) -> Result<()> {
    watched_pulls::watch(&cx.pool, pull, Duration::ZERO).await?;
    Ok(Signal::Outbox.send(&cx.pool).await?)
}

/// As the news that GitHub would send. Gate stores each commit's once.
pub(crate) async fn tell_gate(gate: &clients::Gate, repo: &ConfiguredRepo, pull: &Pull) -> Result<()> {
    let body = json!({
        "action": "completed",
        "repository": {"id": repo.id()},
        "check_suite": {"head_branch": pull.head.branch, "pull_requests": [{"number": pull.number}]},
    });
    let delivery = v1::hand_in_request::Delivery {
        guid: format!("ci-{}-{}-{}", repo.id(), pull.number, pull.head.commit),
        event: CI_EVENT.to_owned(),
        body: body.to_string().into(),
    };
    let request = within(CALL_LIMIT, v1::HandInRequest { deliveries: vec![delivery] });
    Ok(gate.clone().hand_in(request).await.map(drop).map_err(Fault::from)?)
}
