//! What any gRPC transport must do. Each case runs over the bus and over HTTP/2.

use std::{sync::atomic::Ordering, time::Duration};

use airlock_bus_probe::Note;
use futures::stream;
use tonic::{
    Code, Request,
    metadata::{MetadataMap, MetadataValue},
    transport::{Endpoint, Server, server::TcpIncoming},
};

use crate::{
    probe::Seen,
    world::{Chat, Client, World, client, eventually, note, open_stream, patient},
};

const MB: usize = 1_000_000;

async fn over_http2(world: &World) -> Client {
    let listener = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap().with_nodelay(Some(true));
    let endpoint = Endpoint::from_shared(format!("http://{}", listener.local_addr().unwrap()));
    tokio::spawn(Server::builder().add_routes(world.probe.routes()).serve_with_incoming(listener));
    client(endpoint.unwrap().connect().await.unwrap())
}

macro_rules! on_both_transports {
    ($($case:ident,)*) => {$(
        mod $case {
            use super::*;

            #[tokio::test]
            async fn bus() {
                let mut world = World::new().await;
                let client = world.pair(patient()).await;
                eventually($case(&mut world, client)).await;
            }

            #[tokio::test]
            async fn http2() {
                let mut world = World::new().await;
                let client = over_http2(&world).await;
                eventually($case(&mut world, client)).await;
            }
        }
    )*};
}

on_both_transports! {
    unary_calls_carry_messages_of_any_size,
    metadata_goes_both_ways,
    an_error_keeps_its_details_and_metadata,
    an_upload_of_50_mb_arrives_whole,
    a_download_of_50_mb_waits_for_a_slow_reader,
    empty_streams_end_cleanly,
    a_chat_answers_each_note_before_the_next,
    both_directions_stream_at_once,
    an_error_follows_the_messages_before_it,
    a_deadline_ends_the_call_and_its_handler,
    dropping_a_call_drops_its_handler,
    dropping_a_response_stream_drops_the_servers,
}

async fn unary_calls_carry_messages_of_any_size(_: &mut World, mut client: Client) {
    for size in [0, 1, 65_536, 3 * MB] {
        let sent = note((0..size).map(|at| (at % 251) as u8).collect::<Vec<_>>());
        assert!(client.echo(sent.clone()).await.unwrap().into_inner().data == sent.data);
    }
}

fn with_metadata(note: Note) -> Request<Note> {
    let mut request = Request::new(note);
    request.metadata_mut().append("colour", "red".parse().unwrap());
    request.metadata_mut().append("colour", "green".parse().unwrap());
    request.metadata_mut().insert_bin("raw-bin", MetadataValue::from_bytes(b"\0\r\n\xff"));
    request
}

fn assert_metadata(metadata: &MetadataMap) {
    assert_eq!(metadata.get_all("colour").iter().collect::<Vec<_>>(), ["red", "green"]);
    assert_eq!(metadata.get_bin("raw-bin").unwrap().to_bytes().unwrap(), b"\0\r\n\xff"[..]);
}

async fn metadata_goes_both_ways(_: &mut World, mut client: Client) {
    assert_metadata(client.echo(with_metadata(note("hi"))).await.unwrap().metadata());
}

async fn an_error_keeps_its_details_and_metadata(_: &mut World, mut client: Client) {
    let status = client.fail(with_metadata(note("details"))).await.unwrap_err();
    assert_eq!((status.code(), status.message()), (Code::NotFound, "naïve\n100%"));
    assert_eq!(status.details(), b"details");
    assert_metadata(status.metadata());
}

async fn an_upload_of_50_mb_arrives_whole(_: &mut World, mut client: Client) {
    let total = client.upload(stream::iter(vec![note(vec![7; MB]); 50])).await.unwrap();
    assert_eq!(total.into_inner().number, 50 * MB as u64);
}

async fn a_download_of_50_mb_waits_for_a_slow_reader(world: &mut World, mut client: Client) {
    const SIZE: u64 = 100_000;
    let request = Note { number: 500, ..note(vec![7; SIZE as usize]) };
    let mut copies = client.download(request.clone()).await.unwrap().into_inner();
    for number in 0..request.number {
        // Another call's round trip gives the server every chance to run ahead.
        client.echo(note("meanwhile")).await.unwrap();
        let ahead = world.probe.downloaded_bytes.load(Ordering::SeqCst) - number * SIZE;
        assert!(ahead < 4 * MB as u64, "the server is {ahead} bytes ahead");
        assert!(copies.message().await.unwrap() == Some(Note { number, ..request.clone() }));
    }
    assert_eq!(copies.message().await.unwrap(), None);
}

async fn empty_streams_end_cleanly(_: &mut World, mut client: Client) {
    assert_eq!(client.upload(stream::empty()).await.unwrap().into_inner().number, 0);
    let mut copies = client.download(note("none")).await.unwrap().into_inner();
    assert_eq!(copies.message().await.unwrap(), None);
}

async fn a_chat_answers_each_note_before_the_next(_: &mut World, mut client: Client) {
    let mut chat = Chat::open(&mut client).await;
    for turn in 0..300 {
        chat.round_trip(format!("turn {turn}")).await;
    }
    drop(chat.notes);
    assert_eq!(chat.replies.message().await.unwrap(), None);
}

async fn both_directions_stream_at_once(_: &mut World, mut client: Client) {
    let numbered = |number| Note { number, ..note(vec![7; 30_000]) };
    let mut replies = client.chat(stream::iter((0..300).map(numbered))).await.unwrap().into_inner();
    for number in 0..300 {
        assert!(replies.message().await.unwrap() == Some(numbered(number)));
    }
    assert_eq!(replies.message().await.unwrap(), None);
}

async fn an_error_follows_the_messages_before_it(_: &mut World, mut client: Client) {
    let notes = stream::iter([note("first"), note("")]);
    let mut replies = client.chat(notes).await.unwrap().into_inner();
    assert_eq!(replies.message().await.unwrap(), Some(note("first")));
    assert_eq!(replies.message().await.unwrap_err().code(), Code::DataLoss);
}

async fn a_deadline_ends_the_call_and_its_handler(world: &mut World, mut client: Client) {
    let mut request = Request::new(note("wait"));
    request.set_timeout(Duration::from_secs(2));
    // tonic's own transport calls a missed deadline `Cancelled`.
    let code = client.hang(request).await.unwrap_err().code();
    assert!(matches!(code, Code::DeadlineExceeded | Code::Cancelled), "{code}");
    world.expect(Seen::Started).await;
    world.expect(Seen::Dropped).await;
}

async fn dropping_a_call_drops_its_handler(world: &mut World, mut client: Client) {
    tokio::select! {
        outcome = client.hang(note("wait")) => panic!("{outcome:?}"),
        () = world.expect(Seen::Started) => {}
    }
    world.expect(Seen::Dropped).await;
}

async fn dropping_a_response_stream_drops_the_servers(world: &mut World, mut client: Client) {
    let (notes, request) = open_stream();
    let replies = client.chat(request).await.unwrap();
    world.expect(Seen::Started).await;
    drop(replies);
    // HTTP/2 resets a stream only when both of its halves are gone.
    drop(notes);
    world.expect(Seen::Dropped).await;
}
