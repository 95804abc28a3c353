//! An environment under `airlock up`, which confines the services as `airlock try` does not.

use std::time::Duration;

use airlock_simulator::github::State;
use rustix::process::Signal;

use crate::sample::download_variables;
use crate::site::Site;
use crate::world::{fix_the_typo, widgets};

const LONGEST_TASK: Duration = Duration::from_mins(10);
const TEST: &str = "import pathlib, six

def test_it():
    assert six.__version__ == '1.16.0'
    assert pathlib.Path('greeting.txt').read_text().startswith('Hello')
";

/// It starts with no layers, so broker must resolve names and check certificates, and the runner
/// must write its store, each in its confinement.
#[tokio::test]
async fn confined_services_build_an_environment_and_verify_a_pull_request_in_it() {
    let repo = widgets().file("requirements.txt", "six==1.16.0\n").file("test_greeting.py", TEST);
    let site = Site::new(repo).await;
    site.model.script(fix_the_typo());
    std::fs::write(site.path("key.txt"), site.github.key().pem()).unwrap();
    let init = format!(
        "init --app-id {} --app-key key.txt --repo acme/widgets --allow alice --provider anthropic \
         --model scripted --model-url {} --model-key-file model-key.txt --listen 127.0.0.1:0 \
         --sandbox bubblewrap {}",
        site.github.app_id(),
        site.model.url(),
        site.addresses(),
    );
    site.airlock(&init).await.expect(0);

    let mut up = site.start_with("up", download_variables());
    let webhook = up.says("Webhooks:").await;
    site.github.set_webhook(&webhook, site.read("secrets/ingest/webhook.secret").trim());
    let issue = site.repo.silently().open_issue(&site.alice, "A typo", "In the greeting.");
    site.repo.thread(issue.number()).unwrap().comment(&site.alice, "@airlock please fix the typo");
    let opened = |state: &State| state.pull_requests().into_iter().next();
    let pull = site.github.try_wait_for(LONGEST_TASK, opened).await;
    up.signal(Signal::TERM);
    up.succeeds().await;

    let logs = ["sandbox-runner", "broker"].map(|it| site.read(&format!("state/logs/{it}.log")));
    let logs = logs.join("\n");
    let body = pull.unwrap_or_else(|error| panic!("{error}\n{logs}")).body;
    let is_verified = body.lines().any(|line| line.contains("pytest") && line.contains("passed"));
    assert!(is_verified && !body.contains("incomplete"), "{body}\n{logs}");
}
