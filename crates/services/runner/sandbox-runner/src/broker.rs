//! The calls to broker, which an installation need not have. Each takes a current grant.

use std::time::Duration;

use airlock_domain::ErrorCode;
use airlock_proto::Fault;
use airlock_proto::v1::tunnel_request::Kind;
use airlock_proto::v1::{MicromambaRequest, PingRequest, TunnelRequest};
use airlock_runtime::clients::{self, within};
use airlock_sandbox::{FetchSandbox, Sandbox, Tunnel};
use prost::bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_stream::StreamExt as _;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::faults;

const OPEN_WITHIN: Duration = Duration::from_mins(2);
const DOWNLOAD_WITHIN: Duration = Duration::from_mins(5);
const PING_WITHIN: Duration = Duration::from_secs(5);
/// Packets that may wait for the bus.
const QUEUE: usize = 16;

#[derive(Clone)]
pub(crate) struct Broker(pub(crate) clients::Broker);

impl Broker {
    /// Lets an empty sandbox download, for as long as the grant's run holds its lease.
    pub(crate) async fn fetch_sandbox(
        &self,
        token: &str,
        sandbox: Sandbox,
    ) -> Result<FetchSandbox, Fault> {
        let late =
            |_| Fault::transient(ErrorCode::BusTimeout, "Broker did not open the tunnel in time.");
        let tunnel = timeout(OPEN_WITHIN, self.tunnel(token)).await.map_err(late)??;
        FetchSandbox::new(sandbox, tunnel).await.map_err(faults::of_sandbox)
    }

    /// The executable, for this machine's processor.
    pub(crate) async fn micromamba(&self, token: &str) -> Result<Bytes, Fault> {
        let architecture = std::env::consts::ARCH.to_owned();
        let request =
            within(DOWNLOAD_WITHIN, MicromambaRequest { grant: token.to_owned(), architecture });
        Ok(self.0.clone().micromamba(request).await.map_err(of_call)?.into_inner().executable)
    }

    pub(crate) async fn is_running(&self) -> bool {
        self.0.clone().ping(within(PING_WITHIN, PingRequest {})).await.is_ok()
    }

    async fn tunnel(&self, token: &str) -> Result<Tunnel, Fault> {
        let (requests, packets) = mpsc::channel(QUEUE);
        let grant = tokio_stream::once(TunnelRequest { kind: Some(Kind::Grant(token.to_owned())) });
        let call = self.0.clone().tunnel(grant.chain(ReceiverStream::new(packets))).await;
        let responses = call.map_err(of_call)?.into_inner().map(|it| it.map_err(Fault::from));
        Tunnel::open(requests, Box::pin(responses)).await
    }
}

fn of_call(status: Status) -> Fault {
    match Fault::from(status) {
        // NATS denies the call if its access list is older than broker.
        fault if matches!(fault.code(), ErrorCode::BusUnavailable | ErrorCode::BusDenied) => {
            let message = "Airlock's broker service is not running, so nothing can be downloaded.";
            Fault::refused(ErrorCode::BrokerMissing, message)
        }
        fault => fault,
    }
}
