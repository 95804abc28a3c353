//! A test double for agent-loop. It uses that service's credentials, and signs with gate's key.

use std::time::Duration;

use airlock_bus::Bus;
use airlock_config::{Role, Secret};
use airlock_grant::{Action, Grant, SigningKey};
use airlock_proto::Fault;
use airlock_proto::v1::{self, session_request as request, session_response as response};
use airlock_runtime::clients;
use futures::channel::mpsc;
use tonic::Streaming;

use super::World;

pub(crate) const EVERY_ACTION: [Action; 7] = [
    Action::Record,
    Action::OpenSandbox,
    Action::Source,
    Action::Fetch,
    Action::ReadImages,
    Action::Check,
    Action::Submit,
];

pub(crate) struct StandIn {
    pub(crate) bus: Bus,
    pub(crate) gates_key: SigningKey,
}

pub(crate) struct Session {
    requests: mpsc::UnboundedSender<v1::SessionRequest>,
    responses: Streaming<v1::SessionResponse>,
}

impl StandIn {
    /// Stops the real agent-loop.
    pub(crate) async fn take_over(world: &mut World) -> Self {
        world.stack.service(Role::AgentLoop).stop().await;
        // A claim that the real one left open must not win the next run.
        world.stack.service(Role::Gate).restart().await.unwrap();
        let pem = world.stack.config().secrets(Role::Gate).read(Secret::GrantKey).unwrap();
        let bus =
            airlock_runtime::connect_bus(world.stack.config(), Role::AgentLoop).await.unwrap();
        Self { bus, gates_key: SigningKey::from_pem(&pem).unwrap() }
    }

    /// Has alice make a request on a new issue, and claims its run.
    pub(crate) async fn claim(&self, world: &World) -> (Grant, v1::Grants) {
        let issue = world.repo.silently().open_issue(&world.requester, "A chore", "").number();
        world.repo.thread(issue).unwrap().comment(&world.requester, "@airlock do it");
        let claim = async || {
            let answer = clients::gate(&self.bus).claim(v1::ClaimRequest::default()).await;
            answer.ok()?.into_inner().assignment?.lease?.grants
        };
        let grants = world.until("a run to claim", claim).await;
        let keys = [self.gates_key.public_key()];
        let verified = airlock_grant::verify(&grants.gate, Action::Record, &keys).unwrap();
        (Grant::clone(&verified), grants)
    }

    pub(crate) fn sign(&self, grant: &Grant) -> String {
        grant.sign(&self.gates_key, &EVERY_ACTION, Duration::from_mins(10)).unwrap()
    }

    pub(crate) async fn open(&self, grant: String) -> Result<Session, Fault> {
        let (requests, queue) = mpsc::unbounded();
        let open = request::Action::Open(request::Open { grant, ..Default::default() });
        requests.unbounded_send(v1::SessionRequest { action: Some(open) }).unwrap();
        let responses = clients::sandbox(&self.bus).session(queue).await?.into_inner();
        let mut session = Session { requests, responses };
        session.next().await.map(|_| session)
    }

    /// The bundle of a change that writes one file.
    pub(crate) async fn change(&self, grant: &Grant, path: &str) -> v1::Change {
        let mut session = self.open(self.sign(grant)).await.unwrap();
        let arguments = serde_json::json!({"path": path, "content": "New\n"}).to_string();
        session
            .call(request::Action::Tool(request::Tool { name: "write".into(), arguments }))
            .await;
        match session.call(request::Action::Snapshot(request::Snapshot {})).await {
            response::Result::Workspace(v1::session_response::Workspace { bundle, .. }) => {
                v1::Change {
                    title: "Write a file".into(),
                    summary: "It is new.".into(),
                    bundle,
                    replies: Vec::new(),
                }
            }
            other => panic!("{other:?}"),
        }
    }

    pub(crate) async fn end(&self, grant: &Grant, reason: &str) {
        let stop = v1::finish_request::Stop { reason: reason.into(), detail: "Over.".into() };
        let ending = Some(v1::finish_request::Ending::Stop(stop));
        let request = v1::FinishRequest { grant: self.sign(grant), ending };
        clients::gate(&self.bus).finish(request).await.unwrap();
    }
}

impl Session {
    pub(crate) async fn next(&mut self) -> Result<response::Result, Fault> {
        Ok(self.responses.message().await?.unwrap().result.unwrap())
    }

    async fn call(&mut self, action: request::Action) -> response::Result {
        self.requests.unbounded_send(v1::SessionRequest { action: Some(action) }).unwrap();
        self.next().await.unwrap()
    }
}
