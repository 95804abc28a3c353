//! GitHub's own sample payloads through the five real services, and their traffic against GitHub's
//! description of its API. `AIRLOCK_CONTRACTS` names the folder with both.
#![allow(clippy::unwrap_used)]

#[path = "../e2e/gate/project.rs"]
mod project;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use airlock_demo::{Demo, Plan};
use airlock_domain::RepoId;
use airlock_e2e::records;
use airlock_simulator::github::{NewRepo, State, Surface};
use airlock_simulator::openapi::{Description, Exchange};
use airlock_store::Signals;
use serde_json::{Value, json};
use toml::toml;

const TIMEOUT: Duration = Duration::from_secs(120);

fn samples() -> PathBuf {
    let data = std::env::var_os("AIRLOCK_CONTRACTS").expect("AIRLOCK_CONTRACTS names the data");
    PathBuf::from(data).join("webhooks")
}

fn sample_comment() -> Value {
    serde_json::from_slice(&fs::read(samples().join("issue_comment/created.json")).unwrap())
        .unwrap()
}

async fn start(mut plan: Plan) -> Demo {
    airlock_runtime::prepare_process().unwrap();
    plan.stack.cluster_cache = Some(env!("CARGO_TARGET_TMPDIR").into());
    Demo::start(plan).await.unwrap()
}

async fn mend(backend: &str) {
    let mut payload = sample_comment();
    let text = |pointer| payload.pointer(pointer).unwrap().as_str().unwrap().to_owned();
    let mut stage =
        start(Plan { requester: text("/sender/login"), ..project::plan(backend) }).await;
    stage.model.script(project::script());
    let asker = &stage.requester;
    let issue =
        stage.repo.silently().open_issue(asker, &text("/issue/title"), &text("/issue/body"));
    let comment = issue.silently().comment(asker, project::REQUEST);

    payload["comment"]["body"] = project::REQUEST.into();
    payload["installation"] = json!({"id": stage.repo.installation().unwrap().0});
    for (object, id) in [
        ("/repository", stage.repo.id().number()),
        ("/issue", issue.issue().id),
        ("/comment", comment.id),
        ("/issue/user", asker.id.number()),
        ("/comment/user", asker.id.number()),
        ("/sender", asker.id.number()),
    ] {
        payload.pointer_mut(object).unwrap()["id"] = id.into();
    }
    assert!(stage.github.deliver("issue_comment", payload.to_string()).await.unwrap().succeeded());

    let done =
        |state: &State| state.bot_comments().into_iter().find(|it| it.body.contains("Done."));
    stage.github.wait_for(done).await;
    stage.stack.shut_down().await;
    project::assert_mended(&stage, &stage.repo.pull_requests()[0]);
    assert_traffic_is_as_described(&stage);
}

fn assert_traffic_is_as_described(stage: &Demo) {
    let description = Description::github().unwrap();
    let requests = stage.github.read(|state| state.requests.clone());
    let mut complaints = Vec::new();
    // The description is of REST alone.
    let rest = requests.iter().filter(|it| it.surface == Surface::Rest && it.path != "/graphql");
    for request in rest {
        let exchange = Exchange {
            method: &request.method,
            path: &request.path,
            request: request.body.as_ref(),
            status: request.status.unwrap_or_default(),
            response: request.answer.as_ref(),
        };
        complaints.extend(match request.status {
            Some(_) => description.check(exchange),
            None => description.check_request(exchange),
        });
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

#[tokio::test]
async fn the_sample_comment_becomes_a_pull_request_under_bubblewrap() {
    mend("bubblewrap").await;
}

#[tokio::test]
async fn the_sample_comment_becomes_a_pull_request_under_docker() {
    let Some(_) = airlock_sandbox::testing::docker().await else { return };
    mend("docker").await;
}

#[tokio::test]
async fn every_sample_gets_a_verdict() {
    // With the samples' repository, sender and label in the policy, they get as far as they can.
    let sample = sample_comment();
    let [repo, sender] = ["repository", "sender"].map(|it| sample[it]["id"].as_i64().unwrap());
    let mut plan =
        Plan::new(NewRepo::new("acme", "samples").id(RepoId::github(repo)).file("a", "a"));
    plan.settings = toml! { policy = { allowed = [{ id = sender }], label = "bug" } };
    let mut stage = start(plan).await;

    let mut sent = Vec::new();
    for folder in fs::read_dir(samples()).unwrap().map(Result::unwrap) {
        let event = folder.file_name().into_string().unwrap();
        for file in fs::read_dir(folder.path()).unwrap().map(|file| file.unwrap().path()) {
            let delivery = stage.github.deliver(&event, fs::read(&file).unwrap()).await.unwrap();
            assert!(delivery.succeeded(), "{}", file.display());
            sent.push(file);
        }
    }
    let pool = stage.stack.pool();
    records::age_deliveries(pool).await.unwrap();
    let finished = async {
        let signals = Signals::listen(pool).await.unwrap();
        let mut changes = signals.subscribe(|_| true);
        loop {
            match records::deliveries(pool).await.unwrap() {
                all if all.iter().all(records::Delivery::is_finished) => return all,
                _ => changes.wait(Duration::from_millis(50)).await,
            }
        }
    };
    let stored = tokio::time::timeout(TIMEOUT, finished).await.unwrap();
    assert_eq!(stored.len(), sent.len());
    for (delivery, file) in stored.iter().zip(&sent) {
        let judged = delivery.state == "done" && delivery.verdict.is_some();
        assert!(judged, "{}: {delivery:?}", file.display());
    }
    assert!(stored.iter().any(|delivery| delivery.reason.as_deref() == Some("unconfirmed")));
    assert!(records::runs(pool).await.unwrap().is_empty());
    stage.stack.shut_down().await;
}
