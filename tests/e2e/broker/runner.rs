//! A stand-in for sandbox-runner, with its credentials and real sandboxes, so that a story can
//! choose what runs in a fetch sandbox.

use std::time::Duration;

use airlock_config::Role;
use airlock_demo::Plan;
use airlock_proto::Fault;
use airlock_proto::v1::tunnel_request::Kind;
use airlock_proto::v1::{MicromambaRequest, TunnelRequest};
use airlock_runtime::clients;
use airlock_sandbox::{Backend, FetchSandbox, Sandbox, Slot, Spec, StepOutcome, Tunnel};
use futures::{StreamExt as _, TryStreamExt as _, stream};
use tokio::sync::mpsc;

use crate::world::stand_in::StandIn;
use crate::world::{World, widgets};

pub(super) const STEP_TIME: Duration = Duration::from_secs(100);

pub(super) struct Runner {
    broker: clients::Broker,
    backend: Backend,
    /// As gate gave it for the runner.
    pub(super) grant: String,
    /// The same run's, for publisher.
    pub(super) publishers_grant: String,
}

impl Runner {
    /// A world with broker, in which one run has been claimed.
    pub(super) async fn start(mut settings: toml::Table) -> (World, Self) {
        settings.extend(toml::toml! { gate = { lease = "10m" } });
        let plan = Plan { settings, broker: true, ..Plan::new(widgets()) };
        let mut world = World::start_with(plan, []).await;
        let (_, grants) = StandIn::take_over(&mut world).await.claim(&world).await;
        let config = world.stack.config();
        let bus = airlock_runtime::connect_bus(config, Role::SandboxRunner).await.unwrap();
        let backend = Backend::configured(&config.sandbox).await.unwrap();
        let (grant, publishers_grant) = (grants.sandbox, grants.publisher);
        (world, Self { broker: clients::broker(&bus), backend, grant, publishers_grant })
    }

    pub(super) async fn tunnel(&self, grant: &str) -> Result<Tunnel, Fault> {
        let (requests, mut packets) = mpsc::channel(16);
        requests.send(TunnelRequest { kind: Some(Kind::Grant(grant.to_owned())) }).await.unwrap();
        let packets = stream::poll_fn(move |context| packets.poll_recv(context));
        let responses = self.broker.clone().tunnel(packets).await?.into_inner();
        Tunnel::open(requests, responses.map_err(Fault::from).boxed()).await
    }

    pub(super) async fn sandbox(&self) -> Sandbox {
        let spec = Spec::new("broker-story").for_building(Slot::Deps, 64 << 20);
        self.backend.start(&spec).await.unwrap()
    }

    pub(super) async fn fetch_sandbox(&self) -> FetchSandbox {
        let tunnel = self.tunnel(&self.grant).await.unwrap();
        FetchSandbox::new(self.sandbox().await, tunnel).await.unwrap()
    }

    pub(super) async fn micromamba(&self) -> Result<(), Fault> {
        let request =
            MicromambaRequest { grant: self.grant.clone(), architecture: "x86_64".into() };
        Ok(self.broker.clone().micromamba(request).await.map(drop)?)
    }
}

pub(super) fn script(line: &str) -> Vec<String> {
    ["sh", "-ec", line].map(String::from).into()
}

pub(super) async fn shell(sandbox: &mut FetchSandbox, line: &str) -> StepOutcome {
    sandbox.run_step(script(line), "", STEP_TIME).await.unwrap()
}

/// The output of a line that must succeed.
pub(super) async fn output(sandbox: &mut FetchSandbox, line: &str) -> String {
    let StepOutcome { ok, tail, .. } = shell(sandbox, line).await;
    assert!(ok, "{line}: {tail} {:?}", sandbox.take_failures());
    tail
}

/// Why a line failed, as broker tells it.
pub(super) async fn refusal(sandbox: &mut FetchSandbox, line: &str) -> String {
    let StepOutcome { ok, tail, .. } = shell(sandbox, line).await;
    assert!(!ok, "broker let this through: {line}: {tail}");
    sandbox.take_failures().join(" ")
}
