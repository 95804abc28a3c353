use std::time::Duration;

use airlock_config::Config;
use airlock_domain::Digest;
use airlock_toolbox::layer::{END, Entry, Kind};
use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt as _;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;

use super::EngineProxy;
use super::wire::{self, Envelope, Offer, Refusal, Request, RequestedSpec};
use crate::{Backend, Error, LayerStore, Sandbox, Slot, Spec, testing};

#[tokio::test]
async fn a_runner_with_the_token_gets_a_profile_s_sandbox_and_no_other() {
    let Some(_) = testing::docker().await else { return };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (serving, served) = oneshot::channel::<()>();
    let proxy = EngineProxy::new(|| Some(Config::default()), "token");
    let proxy = tokio::spawn(proxy.serve(listener, served));

    let stranger = Backend::through_proxy(&address, "guess".into()).await;
    assert!(stranger.err().unwrap().to_string().contains("the token is wrong"));
    let backend = Backend::through_proxy(&address, "token".into()).await.unwrap();
    let other = Spec { image: "debian:trixie-slim".into(), ..Spec::new("test") };
    let refusal = backend.start(&other).await.err().unwrap();
    assert!(matches!(refusal, Error::Unusable { problem, .. } if problem.contains("no profile")));
    assert_eq!(backend.image_id(&other).await, None);

    let spec = Spec::new("test");
    let (first, second) = tokio::try_join!(backend.start(&spec), backend.start(&spec)).unwrap();
    first.kill().await;
    assert!(second.is_alive().await);
    drop(serving);
    proxy.await.unwrap();
    assert!(!second.is_alive().await);
}

/// A proxy, with a runner's back end and store.
struct Rig {
    address: String,
    backend: Backend,
    store: LayerStore,
    cache: TempDir,
}

impl Rig {
    async fn new(kind: airlock_config::Backend) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, cache) =
            (listener.local_addr().unwrap().to_string(), TempDir::new().unwrap());
        let mut config = Config::default();
        (config.paths.cache, config.sandbox.backend) = (cache.path().into(), kind);
        let proxy = EngineProxy::new(move || Some(config.clone()), "");
        tokio::spawn(proxy.serve(listener, std::future::pending::<()>()));
        let backend = Backend::through_proxy(&address, String::new()).await.unwrap();
        let store = LayerStore::at(&cache.path().join("layers")).unwrap();
        Self { address, backend, store, cache }
    }

    /// Speaks as a runner that has been taken over.
    async fn refusal(&self, request: Request, tar: &[u8]) -> String {
        let mut stream = TcpStream::connect(&self.address).await.unwrap();
        wire::send(&mut stream, &Envelope { token: String::new(), request }).await.unwrap();
        let mut answer: Result<Value, Refusal> = wire::receive(&mut stream).await.unwrap();
        if matches!(answer, Ok(Value::Bool(true))) {
            stream.write_all(tar).await.unwrap();
            answer = wire::receive(&mut stream).await.unwrap();
        }
        answer.map_or_else(|refusal| refusal.problem, |_| "accepted".into())
    }

    fn copies(&self) -> usize {
        std::fs::read_dir(self.cache.path().join("proxy-layers")).unwrap().count()
    }
}

async fn a_layer_is_sent_once_and_checked(rig: Rig) {
    let run = async |sandbox: &Sandbox, script: &str| {
        let argv = ["sh", "-c", script].map(String::from).to_vec();
        sandbox.run_step(argv, "", Duration::from_secs(60)).await.unwrap().tail
    };
    let build = rig.backend.start(&Spec::new("test").for_building(Slot::Deps, 4 << 30)).await;
    let build = build.unwrap();
    build.put_file("/opt/airlock/deps/file", b"content\n", false).await.unwrap();
    let draft = build.export_layer(&rig.store).await.unwrap();
    build.kill().await;
    let layer = draft.keep(&Digest::of("key"), String::new()).await.unwrap();
    let spec = Spec { layers: [(Slot::Deps, layer.clone())].into(), ..Spec::new("test") };

    // It is in the runner's store, where the proxy does not look.
    for name in [layer.id(), layer.key()] {
        let requested =
            RequestedSpec { layers: [(Slot::Deps, name.clone())].into(), ..(&spec).into() };
        let refusal = rig.refusal(Request::Start(requested), &[]).await;
        assert!(refusal.contains("has no deps layer"), "{refusal}");
    }
    let outside = Entry { path: "../outside".into(), kind: Kind::Folder, modified: Duration::ZERO };
    let tar = [&outside.headers().unwrap()[..], &END].concat();
    for (bytes, why) in [(tar.len() as u64, "not in one of its folders"), (1 << 40, "larger than")]
    {
        let offer = Offer { name: layer.id().clone(), bytes, spec: (&spec).into() };
        let refusal = rig.refusal(Request::Load(offer), &tar).await;
        assert!(refusal.contains(why), "{refusal}");
    }
    assert_eq!(rig.copies(), 0);

    for _ in 0..2 {
        let sandbox = rig.backend.start(&spec).await.unwrap();
        let seen = run(&sandbox, "cd /opt/airlock/deps; cat file; touch new").await;
        assert!(seen.starts_with("content\n") && seen.contains("Read-only"), "{seen}");
        sandbox.kill().await;
        layer.discard_tar().await;
    }
    assert_eq!(rig.copies(), 1);
    let id = layer.id().clone();
    drop((layer, spec));
    // The proxy lets go of a layer when it sees the runner's connection close.
    let unloading = async {
        while rig.copies() > 0 {
            rig.backend.unload(&id).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), unloading).await.unwrap();
}

#[tokio::test]
async fn docker_gets_only_layers_that_the_proxy_has_checked() {
    let Some(_) = testing::docker().await else { return };
    a_layer_is_sent_once_and_checked(Rig::new(airlock_config::Backend::Docker).await).await;
}

#[tokio::test]
async fn bubblewrap_gets_only_layers_that_the_proxy_has_checked() {
    let Some(_) = testing::bubblewrap().await else { return };
    a_layer_is_sent_once_and_checked(Rig::new(airlock_config::Backend::Bubblewrap).await).await;
}
