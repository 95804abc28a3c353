//! Takes runs from gate while there is a free slot.

use std::time::Duration;

use airlock_bus::Bus;
use airlock_proto::Fault;
use airlock_proto::v1::{Assignment, ClaimRequest};
use airlock_service::clients::{self, Gate, retrying, within};
use airlock_service::{Runtime, telemetry};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::Instrument as _;

use crate::run;

/// Longer than gate holds a claim open.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(30);
/// Short, so that the waits between attempts stay short and a gate that is back is found soon.
const CLAIM_PATIENCE: Duration = Duration::from_secs(1);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(5);
/// How soon a busy replica notices that `agent.concurrency` was raised.
const LOOK_AT_SLOTS_EVERY: Duration = Duration::from_secs(1);

/// Returns once every run has ended or been given back.
pub(crate) async fn until_shutdown(bus: &Bus, runtime: &Runtime) {
    let gate = clients::gate(bus);
    let host = rustix::system::uname();
    let worker = format!("{}-{}", host.nodename().to_string_lossy(), std::process::id());
    let mut runs = JoinSet::new();
    let claiming = async {
        loop {
            while runs.try_join_next().is_some() {}
            if runs.len() >= runtime.config.get().agent.concurrency.get() {
                _ = timeout(LOOK_AT_SLOTS_EVERY, runs.join_next()).await;
            } else if let Some(assignment) = claim(&gate, &worker).await {
                let Assignment { run_id, epoch, task_id, traceparent, .. } = &assignment;
                let span = tracing::info_span!("run", run = run_id, epoch, task = task_id);
                let span = telemetry::continuing(traceparent, span);
                runs.spawn(run::attend(bus.clone(), runtime.clone(), assignment).instrument(span));
            }
        }
    };
    runtime.shutdown.run_until_cancelled(claiming).await;
    while runs.join_next().await.is_some() {}
}

async fn claim(gate: &Gate, worker: &str) -> Option<Assignment> {
    let call = || {
        let (mut gate, request) = (gate.clone(), ClaimRequest { worker: worker.to_owned() });
        async move { gate.claim(within(CLAIM_TIMEOUT, request)).await }
    };
    let fault: Fault = match retrying(CLAIM_PATIENCE, call).await {
        Ok(response) => return response.assignment,
        Err(fault) => fault,
    };
    tracing::warn!(%fault, "cannot claim work from gate");
    if !fault.is_retryable() {
        sleep(PAUSE_AFTER_REFUSAL).await;
    }
    None
}
