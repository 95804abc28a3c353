//! Takes each stored proposal to its pull request, a hold or a drop, on any number of replicas.

mod attempt;
mod branch;
mod cap;
mod clearance;
mod failure;
mod lease;
mod pull;
mod push;
mod reaper;
mod reapply;
mod remote;
mod replies;
mod settle;
mod signing;

use airlock_git::Writer;
use airlock_runtime::clients;

use super::examine::Examiner;
use crate::context::Context;

/// Each needs two connections while it pushes.
const ATTEMPTS_AT_ONCE: usize = 4;

/// Returns after a shutdown.
pub(crate) async fn work(cx: Context, examiner: Examiner, writer: Writer, gate: clients::Gate) {
    tokio::join!(
        cx.outbox_worker("outbox", ATTEMPTS_AT_ONCE).run(|| attempt::take(&cx, &examiner, &writer)),
        cx.outbox_worker("reaper", 1).run(|| reaper::take(&cx)),
        cx.outbox_worker("settle", 4).run(|| settle::take(&cx.pool, &gate)),
    );
}
