//! Schedules a check of a pull request's CI, and tells gate when CI has failed.

use std::time::Duration;

use airlock_domain::Thread;
use airlock_forge::Pull;
use airlock_policy::event::Event;
use airlock_proto::{Fault, v1};
use airlock_runtime::clients::{self, within};
use airlock_store::Signal;
use airlock_store::tables::watched_pulls;

use crate::context::{ConfiguredRepo, Context};
use crate::error::Result;
use crate::read::hand_in;

const CALL_LIMIT: Duration = Duration::from_secs(30);

/// Has the pull request's CI checked now.
pub(super) async fn check_now(cx: &Context, pull: Thread) -> Result<()> {
    watched_pulls::watch(&cx.pool, pull, Duration::ZERO).await?;
    Ok(Signal::Outbox.send(&cx.pool).await?)
}

/// Gate stores the event once for each commit.
pub(crate) async fn tell_gate(
    gate: &clients::Gate,
    repo: &ConfiguredRepo,
    pull: &Pull,
) -> Result<()> {
    let Some(task) = pull.task.clone() else { return Ok(()) };
    let event = Event::checked(Thread { repo: repo.id(), number: pull.number }, task);
    let id = format!("ci-{}-{}-{}", repo.id(), pull.number, pull.head.commit);
    let events = vec![hand_in::message(id, &event)];
    let request = within(CALL_LIMIT, v1::HandInRequest { events });
    Ok(gate.clone().hand_in(request).await.map(drop).map_err(Fault::from)?)
}
