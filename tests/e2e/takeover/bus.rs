//! Every method in `proto/`, and the subjects that carry other services' calls.

use std::path::Path;

use airlock_config::{Role, Secret};
use airlock_runtime::{access, health};
use secrecy::ExposeSecret as _;
use tokio::sync::mpsc;
use tonic::client::Grpc;
use tonic::{Request, Status};
use tonic_prost::ProstCodec;

use crate::world::World;

/// Each service's full name, with its methods.
fn services() -> Vec<(String, Vec<String>)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../proto").canonicalize().unwrap();
    let files = root.join("airlock/v1").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut services = Vec::new();
    for file in protox::compile(files, [&root]).unwrap().file {
        for service in &file.service {
            let methods = service.method.iter().map(|method| method.name().to_owned()).collect();
            services.push((format!("{}.{}", file.package(), service.name()), methods));
        }
    }
    services
}

pub(super) async fn try_every_method(world: &World, role: Role) {
    let mut client = Grpc::new(
        airlock_runtime::connect_bus(world.stack.config(), role).await.unwrap().channel(),
    );
    let mut reached = Vec::new();
    for (service, methods) in services() {
        for method in methods {
            let path = format!("/{service}/{method}").parse().unwrap();
            let empty = Request::new(futures::stream::iter([()]));
            client.ready().await.unwrap();
            let answer = client.streaming(empty, path, ProstCodec::<(), ()>::default()).await;
            if !answer.is_err_and(|it: Status| it.message().contains("NATS access list")) {
                assert!(!service.contains("Operator"), "{} reached {method}", role.name());
                reached.push(format!("{service}/{method}"));
            }
        }
    }
    let mut listed: Vec<_> = access::calls(role)
        .iter()
        .flat_map(|(service, methods)| methods.iter().map(move |it| format!("{service}/{it}")))
        .collect();
    listed.sort();
    reached.sort();
    assert_eq!(reached, listed, "{}", role.name());
}

pub(super) async fn try_neighbours_subjects(world: &World, role: Role) {
    let seed = world.stack.config().secrets(role).read(Secret::NatsSeed).unwrap();
    let (sender, mut errors) = mpsc::unbounded_channel();
    let options = async_nats::ConnectOptions::with_nkey(seed.expose_secret().to_owned());
    let options = options.event_callback(move |event| {
        if let async_nats::Event::ServerError(error) = event {
            _ = sender.send(error.to_string());
        }
        async {}
    });
    let nats = options.connect(world.stack.nats.url()).await.unwrap();
    let mut refused = async |action: &str, subject: &str| {
        let error = errors.recv().await.unwrap();
        assert!(error.contains(&format!("Violation for {action} to \"{subject}\"")), "{error}");
    };

    // NATS answers in order, so a refusal of its own inbox would come before the next one.
    let own = format!("rpc.down.{}.*.{}", role.name(), access::calls(role)[0].0);
    let _own = nats.subscribe(own).await.unwrap();
    for subject in [">", "rpc.>", "rpc.down.>", "_INBOX.>", "$SYS.>"] {
        let _listening = nats.subscribe(subject).await.unwrap();
        refused("Subscription", subject).await;
    }
    let id = "0".repeat(32);
    for (service, methods) in services() {
        let is_its_own = access::serves(role).contains(&service.as_str())
            || health::service(role) == Some(service.as_str());
        for other in Role::ALL.into_iter().filter(|&other| other != role).map(Role::name) {
            let open = format!("rpc.open.{other}.{id}.{service}.{}", methods[0]);
            let up = format!("rpc.up.{other}.{id}.{service}");
            let inbox = format!("rpc.down.{other}.{id}.{service}");
            // A server hears the calls to its own service, and answers them.
            for (subject, hears, speaks) in
                [(open, is_its_own, false), (up, is_its_own, false), (inbox, false, is_its_own)]
            {
                if !hears {
                    let _listening = nats.subscribe(subject.clone()).await.unwrap();
                    refused("Subscription", &subject).await;
                }
                if !speaks {
                    nats.publish(subject.clone(), Vec::new().into()).await.unwrap();
                    refused("Publish", &subject).await;
                }
            }
        }
    }
}
