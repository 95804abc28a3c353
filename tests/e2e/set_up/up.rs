//! From an empty folder to a serving bot, as docs/setup.md tells it.

use std::net::{Ipv4Addr, TcpListener};

use airlock_simulator::github::{self, State};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::gateway::Gateway;
use super::site::{Site, free_port};
use super::{failures, read_form};
use crate::world::{fix_the_typo, widgets};

#[tokio::test]
async fn an_empty_folder_becomes_a_bot_that_survives_kills_and_a_restart() {
    let site = Site::new(widgets().without_app()).await;
    site.model.script(fix_the_typo());
    site.repo.set_workflow_token_writes(false);
    register(&site).await;
    let monitors = six_free_ports();
    let telemetry = format!("[telemetry]\nlisten = \"127.0.0.1:{}\"\n", monitors[0]);
    std::fs::write(site.path("airlock.toml"), site.read("airlock.toml") + &telemetry).unwrap();
    // As in an installation from before broker.
    std::fs::remove_dir_all(site.path("secrets/broker")).unwrap();

    let mut up = site.start("up");
    let postgres = up.says("postgres is running as process").await;
    let gate = up.says("gate is running as process").await;
    assert!(site.airlock("up").await.expect(1).stderr.contains("another `airlock up` is running"));
    ask_for_pull_request(&site, &site.alice, 1).await;
    let services = ["ingest", "gate", "agent-loop", "sandbox-runner", "publisher", "broker"];
    for (service, port) in services.into_iter().zip(monitors) {
        logged(&site, service, &format!("\"127.0.0.1:{port}\"")).await;
    }
    let doctor = site.airlock("doctor --json").await.expect(0).json();
    let passed = |check: &str| {
        doctor["checks"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["check"] == check && it["result"] == "pass")
    };
    let checks = "model containment engine key-confinement webhook merge-protection \
                  actions-approval owner";
    for check in checks.split(' ') {
        assert!(passed(check), "{check} in {doctor:#}");
    }

    for (name, pid) in [("gate", gate), ("postgres", postgres)] {
        kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        assert_ne!(up.says(&format!("{name} is running as process")).await, pid);
    }
    let bob = site.repo.add_user("bob", github::Role::Write);
    site.airlock("init --allow bob").await.expect(0);
    for service in ["gate", "publisher"] {
        logged(&site, service, airlock_runtime::RELOADED).await;
    }
    ask_for_pull_request(&site, &bob, 2).await;
    up.signal(Signal::TERM);
    assert!(up.succeeds().await.contains("Airlock has stopped."));
    assert!(site.read("state/logs/gate.log").contains("shutting down"));

    let down = site.airlock("doctor --json").await.expect(1).json();
    assert_eq!(failures(&down), ["app", "containment", "model", "service"]);

    let mut up = site.start("up");
    up.says("Airlock is up.").await;
    assert_eq!(site.airlock("migrate --json").await.expect(0).json()["provisioned"], true);
    let tasks = site.airlock("tasks --json").await.expect(0).stdout;
    for pull in site.repo.pull_requests() {
        assert!(tasks.contains(pull.head.trim_start_matches("agent/")), "{tasks}");
    }
    up.signal(Signal::INT);
    up.succeeds().await;
}

/// In a row, and clear of the one that `free_port` gives to ingest.
fn six_free_ports() -> [u16; 6] {
    let is_free = |&port: &u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    let mut rows = (free_port() + 100..32_000).map(|first| [0, 1, 2, 3, 4, 5].map(|it| first + it));
    rows.find(|row| row.iter().all(is_free)).unwrap()
}

/// Plays the operator and their browser.
async fn register(site: &Site) {
    let listen = format!("127.0.0.1:{}", free_port());
    let mut init = site.start(&format!(
        "init --register airlock --org acme --webhook-url http://{listen}/webhook --listen {listen} \
         --repo acme/widgets --allow alice --provider anthropic --model scripted --model-url {} \
         --model-key-file model-key.txt --owner alice --model-data agreed --sandbox bubblewrap {}",
        site.model.url(),
        site.addresses(),
    ));
    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    let page = browser.get(init.says("To create the App, open").await).send().await.unwrap();
    let (action, manifest) = read_form(&page.text().await.unwrap());
    let (address, state) = action.split_once("?state=").unwrap();
    assert_eq!(address, format!("{}/organizations/acme/settings/apps/new", site.github.git_url()));
    let permissions = manifest.default_permissions.clone();
    let granted = json!(permissions);
    let writes = granted.as_object().unwrap().iter().filter(|(_, level)| **level == "write");
    assert_eq!(
        writes.map(|(name, _)| name).collect::<Vec<_>>(),
        ["contents", "issues", "pull_requests"]
    );
    assert!(!manifest.public);

    let back = manifest.redirect_url.clone().unwrap();
    let code = site.github.confirm_manifest(manifest).unwrap();
    for (state, status) in [("another", 403), (state, 200)] {
        let answer = browser.get(format!("{back}?code={code}&state={state}")).send().await;
        assert_eq!(answer.unwrap().status(), status);
    }
    init.says("Install the App on acme/widgets").await;
    site.github.install(airlock_domain::InstallationId(77), "acme", permissions);
    site.repo.set_selected(true);
    let said = init.succeeds().await;
    assert!(said.contains("rulesets/required-review.json") && !said.contains("FAILED"), "{said}");
    assert!(site.github.read(|state| state.tokens.iter().all(|token| token.revoked)));
}

pub(super) async fn ask_for_pull_request(site: &Site, person: &github::User, number: usize) {
    let issue = site.repo.silently().open_issue(person, "A typo", "In the greeting.");
    site.repo.thread(issue.number()).unwrap().comment(person, "@airlock please fix the typo");
    let opened = |state: &State| state.pull_requests().into_iter().nth(number - 1);
    let pull = site.github.wait_for(opened).await;
    assert_eq!(site.repo.file(&pull.head, "greeting.txt").unwrap(), "Hello, world\n");
}

pub(super) async fn logged(site: &Site, service: &str, text: &str) {
    let mut looks = tokio::time::interval(std::time::Duration::from_millis(100));
    for _ in 0..1200 {
        if site.read(&format!("state/logs/{service}.log")).contains(text) {
            return;
        }
        looks.tick().await;
    }
    panic!("{service} never logged {text:?}");
}

#[tokio::test]
async fn github_and_the_model_are_reached_through_a_proxy_and_a_private_authority() {
    let site = Site::new(widgets()).await;
    site.model.script(fix_the_typo());
    std::fs::write(site.path("key.txt"), site.github.key().pem()).unwrap();
    let hosts = [
        ("api.test", site.github.api_url()),
        ("git.test", site.github.git_url()),
        ("model.test", site.model.url()),
    ];
    let gateway = Gateway::start(&site.path(""), hosts).await;
    let init = format!(
        "init --app-id {} --app-key key.txt --repo acme/widgets --allow alice --provider anthropic \
         --model scripted --model-url https://model.test --model-key-file model-key.txt --listen \
         127.0.0.1:0 --github-url https://git.test --api-url https://api.test/api/v3 --proxy {}",
        site.github.app_id(),
        gateway.url,
    );
    let untrusted = site.airlock(&init).await.expect(1).stderr;
    assert!(untrusted.contains("certificate"), "{untrusted}");
    site.airlock(&format!("{init} --ca-file authority.pem")).await.expect(0);

    let mut up = site.start("up");
    let webhook = up.says("Webhooks:").await;
    site.github.set_webhook(&webhook, site.read("secrets/ingest/webhook.secret").trim());
    ask_for_pull_request(&site, &site.alice, 1).await;
    assert_eq!(gateway.reached(), ["api.test:443", "git.test:443", "model.test:443"]);
    up.signal(Signal::TERM);
    up.succeeds().await;
}
