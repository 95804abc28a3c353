//! The recorded installation, running on today's programs.

use std::fs;
use std::path::Path;
use std::time::Duration;

use airlock_config::{Role, Secret};
use airlock_local::settings::merge;
use airlock_local::{ClaimedFolder, Stack};
use airlock_simulator::github::{self, GitHub, Repo, User};
use airlock_simulator::model::Model;
use secrecy::ExposeSecret as _;
use toml::{Table, toml};

use crate::command::{Finished, airlock};
use crate::github::Snapshot;
use crate::recording::{Recording, Work, cue};
use crate::{database, idle, invariants};

/// Generous, because a loaded machine is no reason to fail.
const TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct Installation {
    pub(crate) stack: Stack,
    pub(crate) github: GitHub,
    pub(crate) model: Model,
    pub(crate) repo: Repo,
    pub(crate) requester: User,
    pub(crate) recording: Recording,
    /// GitHub as it was before the upgrade.
    pub(crate) before: Snapshot,
    // Last, so that it outlives the processes that write in it.
    pub(crate) folder: ClaimedFolder,
}

impl Installation {
    /// The state just before the upgrade: no service runs, and nothing has been migrated.
    pub(crate) async fn restore(recording: Recording) -> Self {
        airlock_runtime::prepare_process().unwrap();
        let folder = ClaimedFolder::new().unwrap();
        let options = github::Options { scratch: folder.path().to_owned(), ..Default::default() };
        let github = GitHub::start(options).await.unwrap();
        let before: Snapshot = recording.json("github.json");
        let (repo, requester) = before.restore(&github, &recording);
        let model = Model::start().await.unwrap();
        for (name, work) in &recording.work {
            model.script_for(&cue(name), work.script.clone());
        }

        copy_folder(&recording.path("secrets"), &folder.path().join("secrets"));
        let recorded: Table = recording.text("airlock.toml").parse().unwrap();
        let (api_url, web_url, model_url) = (github.api_url(), github.git_url(), model.url());
        let addresses = toml! {
            github = { api_url = api_url, web_url = web_url }
            model = { url = model_url }
        };
        let mut settings = recorded.clone();
        merge(&mut settings, addresses);
        let cluster_cache = Some(env!("CARGO_TARGET_TMPDIR").into());
        let options = airlock_local::Options { cluster_cache, ..Default::default() };
        let stack = Stack::prepare(folder.path(), options, settings).await;
        let stack = stack.unwrap_or_else(|error| panic!("the old configuration: {error:#}"));

        // The stack derives the public keys from the private ones.
        let written: Table = fs::read_to_string(stack.config_path()).unwrap().parse().unwrap();
        for table in ["grants", "audit"] {
            assert_eq!(written[table], recorded[table], "the old keys are read differently");
        }
        database::restore(&stack, &recording).await;
        Self { stack, github, model, repo, requester, recording, before, folder }
    }

    pub(crate) async fn start(&mut self) {
        self.stack.start(&Role::REQUIRED).await.unwrap_or_else(|error| panic!("{error:#}"));
        let secret = self.stack.config().secrets(Role::Ingest).read(Secret::Webhook).unwrap();
        self.github.set_webhook(&self.stack.webhook_url().unwrap(), secret.expose_secret());
    }

    pub(crate) fn work(&self, name: &str) -> &Work {
        &self.recording.work[name]
    }

    /// Runs the `airlock` command as the operator. It must succeed.
    pub(crate) async fn command(&self, arguments: &[&str]) -> Finished {
        let mut command = airlock(arguments);
        Finished::of(command.env("AIRLOCK_CONFIG", self.stack.config_path())).await.expect(0)
    }

    /// Polls until `found` gives a value. Fails at once if a service crashes or the model's
    /// provider would have refused a request.
    pub(crate) async fn until<T>(&self, what: &str, found: impl AsyncFn() -> Option<T>) -> T {
        let poll = async {
            loop {
                let rejections = self.model.rejections();
                assert!(rejections.is_empty(), "waiting for {what}: {rejections:?}");
                match found().await {
                    Some(value) => return value,
                    None => tokio::time::sleep(POLL_INTERVAL).await,
                }
            }
        };
        tokio::select! {
            value = poll => value,
            crash = self.stack.crash() => panic!("waiting for {what}: {crash}"),
            () = tokio::time::sleep(TIMEOUT) => panic!("waiting for {what}: it did not come"),
        }
    }

    /// Until nothing more will happen unless a person acts.
    pub(crate) async fn quiet(&self) {
        let is_idle = async || idle::is_idle(&self.stack, &self.github).await.then_some(());
        self.until("all to be quiet", is_idle).await;
    }

    pub(crate) async fn finish(mut self) {
        self.quiet().await;
        self.stack.shut_down().await;
        let broken = invariants::broken(&self.stack, &self.github, &self.model);
        assert!(broken.is_empty(), "{}", broken.join("\n"));
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        for service in self.stack.services() {
            eprintln!("--- {}\n{}", service.process().name(), service.process().log_tail());
        }
        eprintln!("--- GitHub\n{}", self.github.read(ToString::to_string));
        eprintln!("--- The model");
        for request in self.model.requests() {
            let name = self.recording.work.keys().find(|it| request.prompt().contains(&cue(it)));
            eprintln!("{name:?}, turn {}, after {:?}", request.turn(), request.last_results());
        }
        eprintln!("--- The database\n{}", database::describe(&self.stack));
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_folder(&from, &to);
        } else {
            fs::copy(from, to).unwrap();
        }
    }
}
