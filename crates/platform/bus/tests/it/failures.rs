//! Calls that break: each must end as an error, on both sides.

use std::{thread, time::Duration};

use airlock_bus::{Bus, Limits};
use airlock_bus_probe::probe_server::SERVICE_NAME;
use airlock_local::Signal;
use futures::StreamExt;
use tokio::sync::oneshot;
use tonic::{Code, Request};

use crate::{
    probe::Seen,
    world::{Chat, World, client, eventually, note, open_stream, patient},
};

fn brisk() -> Limits {
    let (heartbeat, silence) = (Duration::from_millis(50), Duration::from_secs(2));
    Limits { heartbeat, silence, ..Limits::default() }
}

#[derive(Clone, Copy)]
enum Fate {
    /// Its connection closes with nothing said, as after `kill -9`.
    Dies,
    /// Its connection stays open, and nothing more comes.
    Freezes,
}

impl Fate {
    /// A death must be noticed without waiting for silence.
    fn limits(self) -> Limits {
        match self {
            Self::Dies => patient(),
            Self::Freezes => brisk(),
        }
    }
}

/// A peer with a runtime of its own, none of whose tasks runs again once it is struck.
struct Peer {
    strike: Option<oneshot::Sender<()>>,
    _thaw_when_dropped: oneshot::Sender<()>,
}

impl Peer {
    fn spawn(fate: Fate, work: impl Future<Output = ()> + Send + 'static) -> Self {
        let ((strike, struck), (thaw, thawed)) = (oneshot::channel(), oneshot::channel());
        thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.spawn(work);
            _ = runtime.block_on(struck);
            if let Fate::Freezes = fate {
                _ = thawed.blocking_recv();
            }
        });
        Self { strike: Some(strike), _thaw_when_dropped: thaw }
    }

    fn strike(&mut self) {
        self.strike.take();
    }
}

#[tokio::test]
async fn a_server_that_dies_or_freezes_mid_stream_is_an_error() {
    for fate in [Fate::Dies, Fate::Freezes] {
        let world = World::new().await;
        let (options, routes) = (world.options("server", fate.limits()), world.probe.routes());
        let (shutdown, (ready, serving)) = (world.shutdown.clone(), oneshot::channel());
        let mut server = Peer::spawn(fate, async move {
            let bus = Bus::connect(options).await.unwrap();
            _ = ready.send(bus.serve(routes, &[SERVICE_NAME], shutdown).await.unwrap());
        });
        serving.await.unwrap();

        let mut chat = Chat::open(&mut world.client("alice", fate.limits()).await).await;
        chat.round_trip("alive").await;
        server.strike();
        assert_eq!(chat.error().await.code(), Code::Unavailable);
    }
}

#[tokio::test]
async fn a_caller_that_dies_or_freezes_mid_stream_is_an_error() {
    for fate in [Fate::Dies, Fate::Freezes] {
        let mut world = World::new().await;
        world.serve(fate.limits()).await;
        let (options, (notes, request)) = (world.options("alice", fate.limits()), open_stream());
        notes.send(note("half")).await.unwrap();
        let mut caller = Peer::spawn(fate, async move {
            let bus = Bus::connect(options).await.unwrap();
            _ = airlock_bus_probe::probe_client::ProbeClient::new(bus.channel())
                .upload(request)
                .await;
        });
        world.expect(Seen::Started).await;
        caller.strike();
        world.expect(Seen::UploadEnded(Err(Code::Unavailable))).await;
    }
}

#[tokio::test]
async fn a_cancelled_upload_does_not_pass_for_a_whole_one() {
    let mut world = World::new().await;
    let mut client = world.pair(patient()).await;
    let (notes, request) = open_stream();
    notes.send(note("half")).await.unwrap();
    tokio::select! {
        outcome = client.upload(request) => panic!("{outcome:?}"),
        () = world.expect(Seen::Started) => {}
    }
    world.expect(Seen::UploadEnded(Err(Code::Aborted))).await;
}

#[tokio::test]
async fn dropping_only_the_response_stream_cancels_a_chat() {
    let mut world = World::new().await;
    let chat = Chat::open(&mut world.pair(patient()).await).await;
    world.expect(Seen::Started).await;
    drop(chat.replies);
    world.expect(Seen::Dropped).await;
    eventually(chat.notes.closed()).await;
}

#[tokio::test]
async fn an_idle_stream_outlives_every_limit_on_heartbeats() {
    let world = World::new().await;
    let limits = Limits { response_head: brisk().silence, ..brisk() };
    let mut chat = Chat::open(&mut world.pair(limits).await).await;
    let (_observer, messages) = world.observe().await;
    let beats_in_a_silence = limits.silence.div_duration_f32(limits.heartbeat) as usize;
    // Two sides beat, so this is twice the limit.
    eventually(messages.take(4 * beats_in_a_silence).count()).await;
    chat.round_trip("still here").await;
}

#[tokio::test]
async fn a_deadline_covers_a_stream_after_it_has_begun() {
    let mut world = World::new().await;
    let mut client = world.pair(patient()).await;
    let (notes, mut request) = open_stream();
    request.set_timeout(Duration::from_secs(2));
    let mut chat = Chat { notes, replies: client.chat(request).await.unwrap().into_inner() };
    assert_eq!(chat.error().await.code(), Code::DeadlineExceeded);
    world.expect(Seen::Started).await;
    world.expect(Seen::Dropped).await;
}

#[tokio::test]
async fn either_side_bounds_the_wait_for_a_response_unless_the_call_has_a_deadline() {
    let hasty = Limits { response_head: Duration::from_millis(1), ..patient() };
    for (server, caller) in [(hasty, patient()), (patient(), hasty)] {
        let world = World::new().await;
        world.serve(server).await;
        let mut client = world.client("alice", caller).await;
        let status = eventually(client.hang(note("wait"))).await.unwrap_err();
        assert_eq!(status.code(), Code::DeadlineExceeded);
        assert!(status.message().contains("did not begin"), "{status}");

        let mut request = Request::new(note("wait"));
        request.set_timeout(Duration::from_millis(100));
        let status = eventually(client.hang(request)).await.unwrap_err();
        assert!(status.message().contains("before its deadline"), "{status}");
    }
}

#[tokio::test]
async fn a_service_that_nobody_serves_is_unavailable() {
    let world = World::new().await;
    let mut client = world.client("alice", patient()).await;
    let status = eventually(client.echo(note("anyone?"))).await.unwrap_err();
    assert_eq!(status.code(), Code::Unavailable);
    assert_eq!(status.message(), "the server of probe.v1.Probe/Echo is not running");
}

#[tokio::test]
async fn a_panic_or_oversized_metadata_fails_only_its_own_call() {
    let world = World::new().await;
    let mut client = world.pair(patient()).await;
    assert_eq!(eventually(client.panic(note(""))).await.unwrap_err().code(), Code::Internal);
    let too_detailed = client.fail(note(vec![0; 1 << 20]));
    assert_eq!(eventually(too_detailed).await.unwrap_err().code(), Code::ResourceExhausted);
    client.echo(note("still serving")).await.unwrap();
}

#[tokio::test]
async fn a_gap_in_the_frames_is_an_error() {
    let world = World::new().await;
    let mut client = world.pair(patient()).await;
    let (observer, mut messages) = world.observe().await;
    let mut chat = Chat::open(&mut client).await;
    let down = eventually(messages.next()).await.unwrap().reply.unwrap();
    // An empty frame whose field 1, the sequence number, is 100.
    observer.publish(down, vec![0x08, 100].into()).await.unwrap();
    let status = chat.error().await;
    assert_eq!(status.code(), Code::Unavailable);
    assert!(status.message().contains("lost"), "{status}");
}

#[tokio::test]
async fn a_restart_of_nats_fails_calls_in_flight_and_no_later_ones() {
    let mut world = World::new().await;
    world.serve(patient()).await;
    let bus = world.bus("alice", patient()).await;
    let mut client = client(bus.channel());
    let mut chat = Chat::open(&mut client).await;
    world.expect(Seen::Started).await;

    world.nats.process().signal(Signal::KILL);
    assert_eq!(chat.error().await.code(), Code::Unavailable);
    world.expect(Seen::Dropped).await;
    assert!(!bus.is_connected());
    assert_eq!(client.echo(note("down")).await.unwrap_err().code(), Code::Unavailable);

    world.nats.restart().await.unwrap();
    let mut attempts = tokio::time::interval(Duration::from_millis(20));
    eventually(async {
        while let Err(status) = client.echo(note("back?")).await {
            assert_eq!(status.code(), Code::Unavailable);
            attempts.tick().await;
        }
    })
    .await;
    Chat::open(&mut client).await.round_trip("back").await;
}
