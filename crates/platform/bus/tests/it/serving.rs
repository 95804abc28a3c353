//! Replicas, caps, shutdown, cost and traces.

use std::{collections::HashSet, time::Duration};

use airlock_bus::Limits;
use airlock_bus_probe::probe_server::SERVICE_NAME;
use bytes::Bytes;
use futures::StreamExt;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_sdk::{propagation::TraceContextPropagator, trace::SdkTracerProvider};
use tonic::Code;
use tracing::Instrument;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::SubscriberExt;

use crate::{
    probe::Seen,
    world::{Chat, World, eventually, note, patient},
};

#[tokio::test]
async fn calls_spread_over_replicas_and_a_stream_stays_with_one() {
    let world = World::new().await;
    for replica in 0..3 {
        let (bus, routes) =
            (world.bus("server", patient()).await, world.probe.replica(replica).routes());
        bus.serve(routes, &[SERVICE_NAME], world.shutdown.clone()).await.unwrap();
    }
    let mut client = world.client("alice", patient()).await;
    let mut chat = Chat::open(&mut client).await;
    let mut answered = HashSet::new();
    for _ in 0..100 {
        answered.insert(client.echo(note("who?")).await.unwrap().into_inner().number);
        chat.round_trip("once").await;
    }
    assert_eq!(answered, HashSet::from([0, 1, 2]));
    assert_eq!(world.seen.len(), 1, "one replica took the chat");
}

#[tokio::test]
async fn a_small_unary_call_is_one_message_each_way() {
    let world = World::new().await;
    let mut client = world.pair(patient()).await;
    let (observer, mut messages) = world.observe().await;
    // A stalled machine may add a heartbeat to any one call.
    let mut fewest = usize::MAX;
    for _ in 0..10 {
        client.echo(note("small")).await.unwrap();
        observer.publish("marker", Bytes::new()).await.unwrap();
        let of_the_call =
            messages.by_ref().take_while(|m| std::future::ready(&*m.subject != "marker"));
        fewest = fewest.min(eventually(of_the_call.count()).await);
    }
    assert_eq!(fewest, 2);
}

#[tokio::test]
async fn a_cap_refuses_one_call_too_many_and_spares_other_callers() {
    let server_cap = (Limits { calls_per_caller: 1, ..patient() }, patient());
    let caller_cap = (patient(), Limits { outgoing_calls: 1, ..patient() });
    for (server, caller) in [server_cap, caller_cap] {
        let world = World::new().await;
        world.serve(server).await;
        let mut alice = world.client("alice", caller).await;
        let mut chat = Chat::open(&mut alice).await;
        assert_eq!(alice.echo(note("more")).await.unwrap_err().code(), Code::ResourceExhausted);
        world.client("bob", caller).await.echo(note("hi")).await.unwrap();

        drop(chat.notes);
        assert_eq!(chat.replies.message().await.unwrap(), None);
        alice.echo(note("room again")).await.unwrap();
    }
}

#[tokio::test]
async fn a_shutdown_takes_no_new_calls_and_lets_open_ones_finish() {
    let world = World::new().await;
    let serving = world.serve(Limits { drain: Duration::from_secs(600), ..patient() }).await;
    let mut client = world.client("alice", patient()).await;
    let mut chat = Chat::open(&mut client).await;

    world.shutdown.cancel();
    // Once this reply is back, so has the unsubscription before it been handled.
    chat.round_trip("draining").await;
    assert_eq!(eventually(client.echo(note("new"))).await.unwrap_err().code(), Code::Unavailable);
    chat.round_trip("still draining").await;
    drop(chat.notes);
    assert_eq!(chat.replies.message().await.unwrap(), None);
    eventually(serving.drained()).await;
}

#[tokio::test]
async fn a_call_that_outlasts_the_drain_is_unavailable() {
    let world = World::new().await;
    let serving = world.serve(Limits { drain: Duration::ZERO, ..patient() }).await;
    let mut chat = Chat::open(&mut world.client("alice", patient()).await).await;
    world.shutdown.cancel();
    eventually(serving.drained()).await;
    let status = chat.error().await;
    assert_eq!(
        (status.code(), status.message()),
        (Code::Unavailable, "the server is shutting down")
    );
}

#[tokio::test]
async fn the_handler_runs_in_the_callers_trace() {
    opentelemetry::global::set_text_map_propagator(TraceContextPropagator::new());
    let tracer = SdkTracerProvider::builder().build().tracer("test");
    let layer = tracing_opentelemetry::layer().with_tracer(tracer);
    let _tracing = tracing::subscriber::set_default(tracing_subscriber::registry().with(layer));
    // With only one subscriber, tracing would cache the disinterest of other tests' threads.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());

    let mut world = World::new().await;
    let mut client = world.pair(patient()).await;
    let span = tracing::info_span!("caller");
    let trace = span.context().span().span_context().trace_id();
    client.echo(note("traced")).instrument(span).await.unwrap();
    world.expect(Seen::Trace(trace)).await;
}
