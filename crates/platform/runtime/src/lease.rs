//! Follows a run's lease at gate, so that a sandbox or a tunnel ends with it whatever agent-loop does.

use std::convert::Infallible;
use std::time::Duration;

use airlock_domain::ErrorCode;
use airlock_grant::Grant;
use airlock_proto::Fault;
use airlock_proto::v1::watch_response::Lease as Watched;
use airlock_proto::v1::{WatchRequest, WatchResponse};
use tokio::time::{Instant, sleep, timeout_at};
use tonic::Streaming;

use crate::clients::Gate;

/// How often gate confirms a lease.
const HEARTBEAT: Duration = Duration::from_secs(5);
const RECONNECT_AFTER: Duration = Duration::from_millis(250);

pub struct Lease {
    gate: Gate,
    request: WatchRequest,
    stream: Option<Streaming<WatchResponse>>,
    longest_silence: Duration,
}

impl Lease {
    /// A gate that is away for less than `lease_duration` has not given the run to anyone else.
    pub fn new(gate: Gate, grant: &Grant, lease_duration: Duration) -> Self {
        let request = WatchRequest { run_id: grant.run.0, epoch: grant.epoch };
        Self { gate, request, stream: None, longest_silence: lease_duration + 2 * HEARTBEAT }
    }

    /// Waits until gate next confirms the lease.
    pub async fn confirmed(&mut self) -> Result<(), Fault> {
        let deadline = Instant::now() + self.longest_silence;
        let response = async {
            loop {
                match self.next_response().await {
                    Ok(Some(response)) => return Ok(response),
                    Err(fault) if !fault.is_retryable() => return Err(fault),
                    Ok(None) | Err(_) => self.stream = None,
                }
                sleep(RECONNECT_AFTER).await;
            }
        };
        let silent =
            |_| Fault::transient(ErrorCode::GateSilent, "Gate has stopped vouching for the run.");
        let reason = match timeout_at(deadline, response).await.map_err(silent)??.lease {
            Some(Watched::Held(_)) => return Ok(()),
            Some(Watched::Stale(_)) | None => return Err(Fault::stale_epoch()),
            Some(Watched::Parked(_)) => "parked".to_owned(),
            Some(Watched::StopReason(reason)) => reason,
        };
        Err(Fault::refused(ErrorCode::RunEnded, format!("The run has ended: {reason}.")))
    }

    /// Returns only when the lease is lost.
    pub async fn held(&mut self) -> Result<Infallible, Fault> {
        loop {
            self.confirmed().await?;
        }
    }

    async fn next_response(&mut self) -> Result<Option<WatchResponse>, Fault> {
        let stream = match &mut self.stream {
            Some(stream) => stream,
            None => self.stream.insert(self.gate.watch(self.request).await?.into_inner()),
        };
        Ok(stream.message().await?)
    }
}
