//! Marks a pull request for a look at its CI, and tells gate when CI has failed.

use std::time::Duration;

use airlock_domain::Thread;
use airlock_github::Pull;
use airlock_policy::webhook::CI_EVENT;
use airlock_proto::{Fault, v1};
use airlock_runtime::clients::{self, within};
use airlock_store::{Signal, column};
use serde_json::json;
use sqlx::PgConnection;

use crate::context::{ConfiguredRepo, Context};
use crate::error::Result;

const CALL_LIMIT: Duration = Duration::from_secs(30);

/// Starts to follow a pull request, or to follow it closely again.
pub(crate) async fn watch(
    tx: &mut PgConnection,
    pull: Thread,
    first_look: Duration,
) -> sqlx::Result<()> {
    sqlx::query(
        "insert into watched_pulls (repository_id, pull_request, due_at)
         values ($1, $2, now() + make_interval(secs => $3))
         on conflict (repository_id, pull_request)
         do update set stirred_at = now(), due_at = least(watched_pulls.due_at, excluded.due_at)",
    )
    .bind(pull.repo)
    .bind(column::count(pull.number))
    .bind(first_look.as_secs_f64())
    .execute(tx)
    .await
    .map(drop)
}

pub(super) async fn stir(cx: &Context, pull: Thread) -> Result<()> {
    watch(&mut *cx.pool.acquire().await?, pull, Duration::ZERO).await?;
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
