//! The life of one `Session` stream: what opens it, and everything that ends it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use airlock_grant::Action as Permitted;
use airlock_proto::v1::sandbox_service_server::SandboxService;
use airlock_proto::v1::session_request::{Action, Open};
use airlock_proto::v1::session_response::Result as Answer;
use airlock_proto::v1::{SessionRequest, SessionResponse};
use airlock_proto::{Fault, required};
use airlock_report::Stage;
use airlock_runtime::metrics::SANDBOX_REQUESTS;
use airlock_runtime::{Lease, verify_grant};
use airlock_sandbox::Error;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};
use tracing::Instrument as _;

use crate::factory::SandboxFactory;
use crate::session::Session;
use crate::{Runner, faults};

/// How long a stream may stay silent before its first request.
const OPEN_WITHIN: Duration = Duration::from_secs(30);

type Responses = mpsc::Sender<Result<SessionResponse, Status>>;

pub(crate) struct Sessions(pub(crate) Arc<Runner>);

#[tonic::async_trait]
impl SandboxService for Sessions {
    type SessionStream = ReceiverStream<Result<SessionResponse, Status>>;

    async fn session(
        &self,
        request: Request<Streaming<SessionRequest>>,
    ) -> Result<Response<Self::SessionStream>, Status> {
        let (responses, stream) = mpsc::channel(1);
        let runner = Arc::clone(&self.0);
        // A task of its own, so that it is still there to clean up when the call is dropped.
        let task = async move {
            if let Err(fault) = run(&runner, request.into_inner(), &responses).await {
                _ = responses.send(Err(fault.into())).await;
            }
        };
        self.0.sessions.spawn(task.in_current_span());
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}

async fn run(
    runner: &Runner,
    mut requests: Streaming<SessionRequest>,
    responses: &Responses,
) -> Result<(), Fault> {
    let open = opening(&mut requests).await?;
    let config = runner.config.get();
    let grant = verify_grant(&config, &open.grant, Permitted::OpenSandbox)?;
    let factory = SandboxFactory::new(runner, &config, &grant)?;
    let slot = runner.capacity.take(config.sandbox.capacity);
    let _slot = slot.inspect_err(|_| SANDBOX_REQUESTS.count(["full"]))?;
    let mut lease = Lease::new(runner.gate.clone(), &grant, config.gate.lease);

    let (confirm, confirmed) = oneshot::channel();
    let (queue, mut queued) = mpsc::channel(1);
    let mut opened = None;
    let work = async {
        let session = tokio::select! {
            session = Box::pin(Session::open(&factory, &open)) => session,
            never = announce_build(&factory, responses, config.gate.sweep_interval()) => match never {},
        };
        SANDBOX_REQUESTS.count([if session.is_ok() { "opened" } else { "failed" }]);
        let session = opened.insert(session?);
        drop(open);
        // Nothing leaves the sandbox, and nothing runs in it, before gate has confirmed the lease.
        _ = confirmed.await;
        let mut answer = Answer::Opened(session.provision().await?);
        tracing::info!(run = %grant.run, task = %grant.task, "sandbox opened");
        while responses.send(Ok(SessionResponse { result: Some(answer) })).await.is_ok() {
            let Some(action) = queued.recv().await else { break };
            let stages = factory.stage.subscribe();
            answer = tokio::select! {
                answer = session.answer(action) => answer?,
                never = announce_stages(stages, responses) => match never {},
            };
        }
        Ok(())
    };
    let watch = async {
        lease.confirmed().await?;
        _ = confirm.send(());
        match lease.held().await? {}
    };
    // Reading ahead notices the end of the stream in the middle of a command.
    let listen = async {
        while let Some(request) = requests.message().await? {
            match required(request.action, "action")? {
                Action::Renew(token) => factory.renew(token),
                action => _ = queue.send(action).await,
            }
        }
        Ok(())
    };
    // The deadline moves while the environment is built.
    let out_of_time = async {
        while Instant::now() < factory.deadline() {
            sleep_until(factory.deadline()).await;
        }
    };
    let ending = tokio::select! {
        biased;
        ending = watch => ending,
        () = out_of_time => Err(faults::of_sandbox(Error::Deadline)),
        () = responses.closed() => Ok(()),
        ending = listen => ending,
        ending = work => ending,
    };
    if let Some(session) = opened {
        session.close().await;
        tracing::info!(run = %grant.run, task = %grant.task, "sandbox destroyed");
    }
    ending
}

/// Sends each step of the environment's build, and repeats it, since the answer is a fresh grant.
async fn announce_build(
    factory: &SandboxFactory<'_>,
    responses: &Responses,
    interval: Duration,
) -> Infallible {
    let mut steps = factory.building.subscribe();
    loop {
        _ = timeout(interval, steps.changed()).await;
        let step = steps.borrow_and_update().clone();
        if let Some(step) = step {
            _ = responses.send(Ok(SessionResponse { result: Some(Answer::Building(step)) })).await;
        }
    }
}

async fn announce_stages(
    mut stages: watch::Receiver<Option<Stage>>,
    responses: &Responses,
) -> Infallible {
    while stages.changed().await.is_ok() {
        let result = stages.borrow_and_update().map(|stage| Answer::Stage(stage.to_string()));
        _ = responses.send(Ok(SessionResponse { result })).await;
    }
    std::future::pending().await
}

async fn opening(requests: &mut Streaming<SessionRequest>) -> Result<Open, Fault> {
    let first = timeout(OPEN_WITHIN, requests.message()).await.unwrap_or(Ok(None))?;
    match first.and_then(|request| request.action) {
        Some(Action::Open(open)) => Ok(open),
        _ => Err(Fault::invalid("A session must start with `open`.")),
    }
}
