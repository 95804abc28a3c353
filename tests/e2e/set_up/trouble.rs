//! `airlock up` with Docker, and when things go wrong.

use rustix::process::{Pid, Signal, kill_process};

use super::site::Site;
use super::up::{ask_for_pull_request, logged};
use crate::world::{fix_the_typo, widgets};

async fn installed(flags: &str) -> Site {
    let site = Site::new(widgets()).await;
    site.model.script(fix_the_typo());
    std::fs::write(site.path("key.txt"), site.github.key().pem()).unwrap();
    let init = format!(
        "init --app-id {} --app-key key.txt --repo acme/widgets --allow alice --provider anthropic \
         --model scripted --model-url {} --model-key-file model-key.txt --listen 127.0.0.1:0 {} \
         {flags}",
        site.github.app_id(),
        site.model.url(),
        site.addresses(),
    );
    site.airlock(&init).await.expect(0);
    site
}

#[tokio::test]
async fn a_runner_without_the_engine_s_socket_works_through_the_proxy() {
    let Some(_) = airlock_sandbox::testing::docker().await else { return };
    let site = installed("--sandbox docker").await;
    let mut up = site.start("up");
    let webhook = up.says("Webhooks:").await;
    site.github.set_webhook(&webhook, site.read("secrets/ingest/webhook.secret").trim());
    ask_for_pull_request(&site, &site.alice, 1).await;
    let report = site.airlock("doctor --json").await.json();
    for check in ["containment", "engine", "key-confinement", "key-custody"] {
        let line = report["checks"].as_array().unwrap().iter().find(|it| it["check"] == check);
        assert_eq!(line.unwrap()["result"], "pass", "{line:?}");
    }
    up.signal(Signal::TERM);
    up.succeeds().await;
}

#[tokio::test]
async fn up_and_status_name_what_is_wrong_and_a_typo_stops_nothing() {
    let site = installed("--poll --sandbox bubblewrap").await;
    site.edit("[github]\n", "[github]\npoll_interval = \"100ms\"\n");
    let signal = |pid: &str, signal| {
        kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), signal).unwrap();
    };
    let mut up = site.start("up");
    let gate = up.says("gate is running as process").await;
    assert!(site.airlock("status").await.expect(0).stdout.starts_with("Running."));

    signal(&gate, Signal::STOP);
    let status = site.airlock("status").await.expect(1).stdout;
    assert!(status.contains("gate: It is stopped or frozen") && !status.contains("Running."));
    up.says("gate: It is stopped or frozen").await;

    site.edit("[github]\n", "[github]\nbto = 1\n");
    logged(&site, "publisher", airlock_runtime::RELOAD_FAILED).await;
    signal(&gate, Signal::KILL);
    up.says("gate is running as process").await;
    let halted = site.airlock("halt --json").await.expect(0);
    assert_eq!(halted.json()["stopped"], 0, "gate did not take the halt");
    site.airlock("resume").await.expect(0);
    up.signal(Signal::TERM);
    up.succeeds().await;

    let mut up = site.start("up");
    up.says("Airlock is up.").await;
    assert!(up.says("configuration:").await.contains("github.bto"));
    site.edit("bto = 1\n", "");
    site.repo.set_selected(false);
    up.says("polling acme/widgets: The last").await;
    let status = site.airlock("status --json").await.expect(1).json();
    assert_eq!(status["problems"][0]["subject"], "polling acme/widgets");
    site.repo.set_selected(true);
    up.says("polling acme/widgets: The problem is gone.").await;

    // A file that the configuration newly names is not within the running service's reach.
    std::fs::write(site.path("authority.pem"), "").unwrap();
    site.edit("[model]\n", "[model]\nca_file = \"authority.pem\"\n");
    up.says("agent-loop will be started again").await;
    up.signal(Signal::TERM);
    up.succeeds().await;
}
