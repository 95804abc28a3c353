//! What the access list and the subjects allow each identity, and what they do not.

use std::{path::Path, process::Command};

use airlock_bus::{Bus, Error, Options, access::Key};
use airlock_bus_probe::probe_server::SERVICE_NAME;
use bytes::Bytes;
use futures::StreamExt;
use tonic::Code;

use crate::world::{Chat, World, client, eventually, note, patient};

#[tokio::test]
async fn a_caller_may_call_only_its_listed_methods() {
    let world = World::new().await;
    world.serve(patient()).await;
    let mut bob = world.client("bob", patient()).await;
    let (_observer, mut messages) = world.observe().await;
    bob.echo(note("hi")).await.unwrap();
    let open = eventually(messages.next()).await.unwrap().subject;
    assert!(open.split('.').any(|token| token == "bob"), "{open} does not name its caller");
    assert_eq!(eventually(bob.fail(note("hi"))).await.unwrap_err().code(), Code::PermissionDenied);

    for name in ["nobody", "neighbour", "server"] {
        let mut client = world.client(name, patient()).await;
        let status = eventually(client.echo(note("hi"))).await.unwrap_err();
        assert_eq!(status.code(), Code::PermissionDenied, "{name}");
    }
}

#[tokio::test]
async fn a_key_works_only_under_its_own_name() {
    let world = World::new().await;
    world.serve(patient()).await;
    let as_alice = Options { identity: "alice".into(), ..world.options("bob", patient()) };
    let mut bob = client(Bus::connect(as_alice).await.unwrap().channel());
    assert_eq!(eventually(bob.echo(note("hi"))).await.unwrap_err().code(), Code::PermissionDenied);

    let with_seed = |seed| Bus::connect(Options::new(world.nats.url(), "alice", seed));
    assert!(matches!(with_seed(Key::generate().unwrap().seed).await, Err(Error::Connect { .. })));
    assert!(matches!(with_seed("no seed".into()).await, Err(Error::Seed(_))));
}

#[tokio::test]
async fn only_its_listed_server_may_serve_a_service() {
    let world = World::new().await;
    let bus = world.bus("neighbour", patient()).await;
    let serving = bus.serve(world.probe.routes(), &[SERVICE_NAME], world.shutdown.clone());
    let error = eventually(serving).await.unwrap_err().to_string();
    assert!(error.contains("access list does not allow"), "{error}");
}

#[tokio::test]
async fn a_third_identity_can_neither_read_a_call_nor_add_to_it() {
    let world = World::new().await;
    let mut alice = world.pair(patient()).await;
    let (_observer, mut messages) = world.observe().await;
    let mut chat = Chat::open(&mut alice).await;
    let open = eventually(messages.next()).await.unwrap().subject.to_string();
    let answer = eventually(messages.next()).await.unwrap();
    let subjects = [open, answer.subject.to_string(), answer.reply.unwrap().to_string()];

    for name in ["bob", "neighbour", "nobody"] {
        let (third, mut errors) = world.raw(name).await;
        let mut assert_refused = async |action: &str, subject: &str| {
            let error = eventually(errors.recv()).await.unwrap();
            assert!(error.contains(&format!("Violation for {action} to \"{subject}\"")), "{error}");
        };
        for subject in &subjects {
            third.publish(subject.clone(), Bytes::new()).await.unwrap();
            assert_refused("Publish", subject).await;
        }
        let wildcards = [">", "rpc.>", "rpc.*.*.*.probe.v1.Probe", "rpc.down.*.*.probe.v1.Probe"];
        for subject in subjects.iter().map(String::as_str).chain(wildcards) {
            let _listening = third.subscribe(subject.to_owned()).await.unwrap();
            assert_refused("Subscription", subject).await;
        }
    }
    chat.round_trip("undisturbed").await;
}

#[tokio::test]
async fn a_caller_cannot_aim_the_reply() {
    let world = World::new().await;
    world.serve(patient()).await;
    let (_observer, mut messages) = world.observe().await;
    world.client("bob", patient()).await.echo(note("hi")).await.unwrap();
    let genuine = eventually(messages.next()).await.unwrap();

    // The server may publish to this subject, and bob may not.
    let id = "0".repeat(32);
    let target = format!("rpc.down.alice.{id}.{SERVICE_NAME}");
    let (bob, _) = world.raw("bob").await;
    let open = format!("rpc.open.bob.{id}.{SERVICE_NAME}.Echo");
    bob.publish_with_reply(open, target, genuine.payload).await.unwrap();

    let mut subjects = messages.map(|message| message.subject.to_string());
    let reply = loop {
        let subject = eventually(subjects.next()).await.unwrap();
        if subject.starts_with("rpc.down.") && subject.contains(&id) {
            break subject;
        }
    };
    assert_eq!(reply, format!("rpc.down.bob.{id}.{SERVICE_NAME}"));
}

#[tokio::test]
async fn a_server_cannot_aim_the_callers_later_frames() {
    let world = World::new().await;
    let (observer, mut messages) = world.observe().await;
    let mut alice = world.client("alice", patient()).await;
    let (server, _) = world.raw("server").await;
    let (_notes, request) = crate::world::open_stream();

    let aim = async {
        let down = messages.next().await.unwrap().reply.unwrap().to_string();
        // Alice may publish to this subject, and the server may not.
        let target = format!("rpc.open.alice.{}.probe.v1.Other.Echo", "0".repeat(32));
        server.publish_with_reply(down.clone(), target, Bytes::new()).await.unwrap();
        assert_eq!(messages.next().await.unwrap().subject.as_str(), down);
        let later = messages.next().await.unwrap().subject;
        assert_eq!(later.as_str(), down.replace("rpc.down.", "rpc.up."));
    };
    tokio::select! {
        outcome = alice.upload(request) => panic!("{outcome:?}"),
        () = eventually(aim) => drop(observer),
    }
}

/// Writes `<name>.pem` and `<name>.key`: a self-signed certificate for the loopback address.
fn certify(dir: &Path, name: &str) {
    let arguments = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
         -keyout {name}.key -out {name}.pem"
    );
    let output = Command::new("openssl").args(arguments.split(' ')).current_dir(dir).output();
    assert!(output.expect("this test needs the openssl package").status.success());
}

#[tokio::test]
async fn tls_trusts_only_the_given_authority_and_never_falls_back() {
    let dir = tempfile::tempdir().unwrap();
    certify(dir.path(), "ours");
    certify(dir.path(), "other");
    let [cert, key] = ["ours.pem", "ours.key"].map(|file| dir.path().join(file));
    let world =
        World::with_config(&format!("tls {{ cert_file: {cert:?}, key_file: {key:?} }}")).await;
    let connect = |world: &World, name, ca: &str| {
        let ca_file = Some(dir.path().join(ca));
        Bus::connect(Options { ca_file, ..world.options(name, patient()) })
    };

    let server = connect(&world, "server", "ours.pem").await.unwrap();
    server.serve(world.probe.routes(), &[SERVICE_NAME], world.shutdown.clone()).await.unwrap();
    let alice = connect(&world, "alice", "ours.pem").await.unwrap();
    assert_eq!(client(alice.channel()).echo(note("hi")).await.unwrap().into_inner().data, "hi");

    assert!(connect(&world, "alice", "other.pem").await.is_err());
    assert!(connect(&World::new().await, "alice", "ours.pem").await.is_err());
}
