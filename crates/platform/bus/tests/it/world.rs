//! A private NATS with a few identities, and the pieces that tests share.

use std::{collections::HashMap, time::Duration};

use airlock_bus::{
    Bus, Limits, Options, Serving,
    access::{self, Identity, Key},
};
use airlock_bus_probe::{Note, probe_client::ProbeClient, probe_server::SERVICE_NAME};
use airlock_local::Nats;
use bytes::Bytes;
use secrecy::ExposeSecret;
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Status, Streaming, body::Body};
use tower::{BoxError, ServiceExt, util::BoxCloneService};

use crate::probe::{Probe, Seen};

pub(crate) type Client =
    ProbeClient<BoxCloneService<http::Request<Body>, http::Response<Body>, Status>>;

pub(crate) fn client<T>(transport: T) -> Client
where
    T: tower::Service<http::Request<Body>, Response = http::Response<Body>>
        + Clone
        + Send
        + 'static,
    T::Error: Into<BoxError>,
    T::Future: Send,
{
    let transport = transport.map_err(|error| Status::from_error(error.into()));
    ProbeClient::new(BoxCloneService::new(transport))
}

/// Turns a hang into a failure.
pub(crate) async fn eventually<T>(event: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(90), event).await.expect("it never happened")
}

pub(crate) fn note(data: impl Into<Bytes>) -> Note {
    Note { data: data.into(), ..Note::default() }
}

/// A request stream that is open for as long as the sender lives.
pub(crate) fn open_stream() -> (mpsc::Sender<Note>, Request<ReceiverStream<Note>>) {
    let (sender, notes) = mpsc::channel(1);
    (sender, Request::new(ReceiverStream::new(notes)))
}

pub(crate) struct Chat {
    pub(crate) notes: mpsc::Sender<Note>,
    pub(crate) replies: Streaming<Note>,
}

impl Chat {
    pub(crate) async fn open(client: &mut Client) -> Self {
        let (notes, request) = open_stream();
        Self { notes, replies: eventually(client.chat(request)).await.unwrap().into_inner() }
    }

    pub(crate) async fn round_trip(&mut self, data: impl Into<Bytes>) {
        let sent = note(data);
        self.notes.send(sent.clone()).await.unwrap();
        assert_eq!(eventually(self.replies.message()).await.unwrap(), Some(sent));
    }

    pub(crate) async fn error(&mut self) -> Status {
        eventually(self.replies.message()).await.unwrap_err()
    }
}

/// Limits under which only an explicit message, never silence, ends a call within a test.
pub(crate) fn patient() -> Limits {
    Limits { silence: Duration::from_secs(600), ..Limits::default() }
}

/// `server` serves the probe, `alice` may call all of it and `bob` only `Echo`. `neighbour` serves
/// something else to `alice`, `nobody` may do nothing, and `observer` is unrestricted.
pub(crate) struct World {
    pub(crate) nats: Nats,
    pub(crate) probe: Probe,
    pub(crate) seen: mpsc::UnboundedReceiver<Seen>,
    pub(crate) shutdown: CancellationToken,
    keys: HashMap<&'static str, Key>,
    _dir: TempDir,
}

impl World {
    pub(crate) async fn new() -> Self {
        Self::with_config("").await
    }

    pub(crate) async fn with_config(more: &str) -> Self {
        let keys: HashMap<_, _> = ["server", "alice", "bob", "neighbour", "nobody", "observer"]
            .map(|name| (name, Key::generate().unwrap()))
            .into();
        let identity = |name| Identity::new(name, &keys[name].public);
        let methods = ["Echo", "Fail", "Hang", "Panic", "Upload", "Download", "Chat"];
        let block = access::render(&[
            identity("server").serves(SERVICE_NAME),
            identity("alice").calls(SERVICE_NAME, methods).calls("probe.v1.Other", ["Echo"]),
            identity("bob").calls(SERVICE_NAME, ["Echo"]),
            identity("neighbour").serves("probe.v1.Other"),
            identity("nobody"),
        ]);
        let observer = format!("users = [\n{{ nkey: {:?} }}", keys["observer"].public);
        let config = block.unwrap().replace("users = [", &observer) + more;

        let dir = tempfile::tempdir().unwrap();
        let nats = Nats::start(dir.path(), &config).await.unwrap();
        let (probe, seen) = Probe::new();
        Self { nats, probe, seen, shutdown: CancellationToken::new(), keys, _dir: dir }
    }

    pub(crate) fn options(&self, name: &str, limits: Limits) -> Options {
        Options { limits, ..Options::new(self.nats.url(), name, self.keys[name].seed.clone()) }
    }

    pub(crate) async fn bus(&self, name: &str, limits: Limits) -> Bus {
        Bus::connect(self.options(name, limits)).await.unwrap()
    }

    pub(crate) async fn client(&self, name: &str, limits: Limits) -> Client {
        client(self.bus(name, limits).await.channel())
    }

    pub(crate) async fn serve(&self, limits: Limits) -> Serving {
        let bus = self.bus("server", limits).await;
        bus.serve(self.probe.routes(), &[SERVICE_NAME], self.shutdown.clone()).await.unwrap()
    }

    /// Serves the probe, and returns `alice`'s client.
    pub(crate) async fn pair(&self, limits: Limits) -> Client {
        self.serve(limits).await;
        self.client("alice", limits).await
    }

    pub(crate) async fn expect(&mut self, event: Seen) {
        assert_eq!(eventually(self.seen.recv()).await, Some(event));
    }

    /// A plain NATS connection with an identity's key, and the errors that the server sends it.
    pub(crate) async fn raw(&self, name: &str) -> (async_nats::Client, mpsc::Receiver<String>) {
        let (sender, errors) = mpsc::channel(64);
        let seed = self.keys[name].seed.expose_secret().to_owned();
        let options = async_nats::ConnectOptions::with_nkey(seed).event_callback(move |event| {
            if let async_nats::Event::ServerError(error) = event {
                _ = sender.try_send(error.to_string());
            }
            async {}
        });
        (options.connect(self.nats.url()).await.unwrap(), errors)
    }

    /// Every message that NATS carries from now on.
    pub(crate) async fn observe(&self) -> (async_nats::Client, async_nats::Subscriber) {
        let (observer, _) = self.raw("observer").await;
        let mut messages = observer.subscribe(">").await.unwrap();
        observer.publish("marker", Bytes::new()).await.unwrap();
        eventually(futures::StreamExt::next(&mut messages)).await;
        (observer, messages)
    }
}
