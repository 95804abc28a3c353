//! A Rust project whose environment needs no download from outside. The tools layer is put in the
//! cache beforehand, with a script for Cargo, and the registry is the test's own.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex};

use airlock_config::Role;
use airlock_demo::Plan;
use airlock_environment::{Discovered, Settings, TOOLS, Tree};
use airlock_sandbox::{LayerStore, Slot, Spec};
use airlock_simulator::github::{Change, NewRepo};
use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};
use tokio::sync::watch;
use toml::toml;

use crate::publishing::job::Job;
use crate::world::World;

const MANIFEST: &str = "[package]\nname = \"widgets\"\nversion = \"0.1.0\"\n";

pub(super) struct Site {
    pub(super) world: World,
    pub(super) registry_url: String,
    /// The path of each request to the registry.
    requests: Arc<Mutex<Vec<String>>>,
    /// The registry answers only while this is true.
    pub(super) is_open: watch::Sender<bool>,
}

pub(super) fn lock_file(dependency: &str) -> Change {
    Change::write("Cargo.lock", format!("version = 4\n# {dependency}\n"))
}

impl Site {
    /// `None` where bubblewrap does not work.
    pub(super) async fn start(broker: bool) -> Option<Self> {
        let backend = airlock_sandbox::testing::bubblewrap().await?;
        let (requests, is_open) = (Arc::<Mutex<Vec<String>>>::default(), watch::Sender::new(true));
        let (log, open) = (Arc::clone(&requests), is_open.subscribe());
        let answer = move |uri: Uri| {
            log.lock().unwrap().push(uri.path().to_owned());
            let mut open = open.clone();
            async move {
                _ = open.wait_for(|&open| open).await;
                let is_known = !uri.path().contains("unknown");
                (if is_known { StatusCode::OK } else { StatusCode::NOT_FOUND }, "a crate")
            }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let registry_url = format!("http://{}/crates/", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

        // A link is read as the file that it leads to.
        let repo = NewRepo::new("acme", "widgets")
            .file("package.toml", MANIFEST)
            .changes([Change::symlink("Cargo.toml", "package.toml"), lock_file("first")])
            .file("src/lib.rs", "// HUSH\n");
        let (mut plan, url) = (Plan::new(repo), registry_url.as_str());
        plan.settings = toml! {
            github = { writes_per_minute = 10000, writes_per_hour = 10000 }
            policy = { daily = { pull_requests = 100 } }
            registries = [{ name = "own", ecosystem = "rust", url = url }]
        };
        let mut world = World::start_with(plan, []).await;
        if broker {
            world.stack.start(&[Role::Broker]).await.unwrap();
        }

        let mut tree = Tree::new(["src/lib.rs".to_owned()]);
        tree.insert("Cargo.toml", MANIFEST.into());
        tree.insert("Cargo.lock", Vec::new());
        let platform = std::env::consts::ARCH.to_owned();
        let settings = Settings { platform, ..Settings::default() };
        let tools =
            airlock_environment::plan(&tree, &settings, &Discovered::default()).tools.unwrap();
        let spec = Spec::new("tools").for_building(Slot::Tools, 1 << 20);
        let sandbox = backend.start(&spec).await.unwrap();
        let cargo = include_str!("cargo").replace("REGISTRY", &registry_url);
        sandbox.put_file(&format!("{TOOLS}/rust/bin/cargo"), cargo.as_bytes(), true).await.unwrap();
        let store = LayerStore::at(&world.folder().join("cache/layers")).unwrap();
        let record = json!({"report": {"installed": ["rust 1.0"]}, "is_complete": true});
        let draft = sandbox.export_layer(&store).await.unwrap();
        draft.keep(&tools.digest, record.to_string()).await.unwrap();
        Some(Self { world, registry_url, requests, is_open })
    }

    pub(super) fn downloads(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }

    pub(super) fn commit(&self, branch: &str, change: Change) {
        self.repo.push(&self.requester, branch, "A change", &[change]).unwrap();
    }

    /// As `airlock tasks show` has it.
    pub(super) async fn environment_of(&self, job: &Job) -> Value {
        let shown = self.airlock(&["tasks", "show", &job.task, "--json"]).await;
        shown.expect(0).json()["runs"][0]["environment"].take()
    }
}

impl Deref for Site {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}
