//! Takes runs from gate while there is a free slot.

use std::time::Duration;

use airlock_bus::Bus;
use airlock_proto::Fault;
use airlock_proto::v1::{Assignment, ClaimRequest};
use airlock_runtime::clients::{self, Gate, retrying, within};
use airlock_runtime::{Runtime, telemetry};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::Instrument as _;

use crate::run;

/// Longer than gate holds a claim open.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(30);
/// Short, so that the waits between attempts stay short and a gate that is back is found soon.
const RETRY_FOR: Duration = Duration::from_secs(1);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);
/// How soon a busy replica notices that `agent.concurrency` was raised.
const SLOT_POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The bus cannot cancel a call until gate has shown that it took it, which is well within this.
const CANCELLABLE_AFTER: Duration = Duration::from_millis(600);

/// Returns once every run has ended or been given back.
pub(crate) async fn until_shutdown(bus: &Bus, runtime: &Runtime) {
    let gate = clients::gate(bus);
    let host = rustix::system::uname();
    let worker = format!("{}-{}", host.nodename().to_string_lossy(), std::process::id());
    let mut runs = JoinSet::new();
    while !runtime.shutdown.is_cancelled() {
        while runs.try_join_next().is_some() {}
        if runs.len() >= runtime.config.get().agent.concurrency.get() {
            _ = timeout(SLOT_POLL_INTERVAL, runs.join_next()).await;
            continue;
        }
        // A claim that is dropped too young stays open at gate. It would take the next run, such as
        // one that this replica gives back, and nobody would work on that until its lease lapsed.
        let may_drop =
            async { tokio::join!(runtime.shutdown.cancelled(), sleep(CANCELLABLE_AFTER)) };
        let assignment = tokio::select! {
            biased;
            assignment = claim(&gate, &worker) => assignment,
            _ = may_drop => None,
        };
        if let Some(assignment) = assignment {
            let Assignment { run_id, epoch, task_id, traceparent, .. } = &assignment;
            let span = tracing::info_span!("run", run = run_id, epoch, task = task_id);
            let span = telemetry::continuing(traceparent, span);
            runs.spawn(run::work_on(bus.clone(), runtime.clone(), assignment).instrument(span));
        }
    }
    while runs.join_next().await.is_some() {}
}

async fn claim(gate: &Gate, worker: &str) -> Option<Assignment> {
    let call = || {
        let (mut gate, request) = (gate.clone(), ClaimRequest { worker: worker.to_owned() });
        async move { gate.claim(within(CLAIM_TIMEOUT, request)).await }
    };
    let fault: Fault = match retrying(RETRY_FOR, call).await {
        Ok(response) => return response.assignment,
        Err(fault) => fault,
    };
    tracing::warn!(%fault, "cannot claim work from gate");
    if !fault.is_retryable() {
        sleep(PAUSE_AFTER_REFUSAL).await;
    }
    None
}
