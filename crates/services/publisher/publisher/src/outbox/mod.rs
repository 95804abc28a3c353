//! Takes each stored proposal to its pull request, a hold or a drop, on any number of replicas.

mod attempt;
mod cap;
mod ci;
mod clearance;
mod failure;
mod lease;
mod pull;
mod push;
mod reaper;
mod reapply;
mod replies;
mod settle;
mod signing;

use airlock_store::Signal;
use airlock_store::queue::Worker;

pub(crate) use self::ci::{blocking_jobs, comment_is_risky, exposure, reply_is_risky};
use crate::context::Context;

/// Each needs two connections while it pushes.
const ATTEMPTS_AT_ONCE: usize = 4;

/// Returns after a shutdown.
pub(crate) async fn run(cx: Context) {
    tokio::join!(
        worker(&cx, "outbox", ATTEMPTS_AT_ONCE).run(|| attempt::take(&cx)),
        worker(&cx, "reaper", 1).run(|| reaper::take(&cx)),
        worker(&cx, "settle", 4).run(|| settle::take(&cx)),
    );
}

pub(crate) fn worker(cx: &Context, name: &'static str, concurrency: usize) -> Worker {
    Worker {
        name,
        concurrency,
        wake: cx.signals.subscribe(|signal| matches!(signal, Signal::Outbox | Signal::Controls)),
        sweep: cx.config.get().gate.sweep_interval(),
        shutdown: cx.shutdown.clone(),
    }
}
