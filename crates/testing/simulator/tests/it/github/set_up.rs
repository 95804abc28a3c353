use airlock_simulator::github::{Access, Permissions, WorkflowJob};
use serde_json::{Value, json};

use super::world::{World, each};

#[tokio::test]
async fn a_manifests_code_gives_the_key_once() {
    let world = World::new().await;
    world.as_app("GET /app/hook/config").await.is(404);
    let confirm =
        |manifest| world.github.confirm_manifest(serde_json::from_value(manifest).unwrap());
    let mut manifest = json!({"url": "https://example.com", "default_events": ["issues"]});
    assert!(confirm(manifest.clone()).is_err());
    manifest["hook_attributes"] = json!({"url": "http://127.0.0.1:1/webhook"});
    let line = format!("POST /app-manifests/{}/conversions", confirm(manifest).unwrap());

    world.send_as("", "POST /app-manifests/other/conversions", Value::Null).await.is(404);
    let app = world.send_as("", &line, Value::Null).await.is(201);
    assert_eq!(app["pem"], world.github.key().pem());
    world.send_as("", &line, Value::Null).await.is(404);
    let hook = world.as_app("GET /app/hook/config").await.is(200);
    assert_eq!(hook["url"], "http://127.0.0.1:1/webhook");
    assert_ne!(hook["secret"], app["webhook_secret"]);
}

#[tokio::test]
async fn a_push_starts_its_jobs_and_the_settings_need_administration() {
    let mut world = World::new().await;
    world
        .repo
        .set_jobs([WorkflowJob::new("push", "test"), WorkflowJob::new("pull_request", "lint")]);
    world.push("one", "a.txt", "a");
    let commit = world.push("two", "b.txt", "b");
    let runs = world.get(&format!("actions/runs?head_sha={commit}")).await.is(200);
    assert_eq!(each(&runs["workflow_runs"], "head_branch"), json!(["two"]));
    let jobs = world.get(&format!("actions/runs/{}/jobs", runs["workflow_runs"][0]["id"])).await;
    assert_eq!(each(&jobs.is(200)["jobs"], "name"), json!(["test"]));

    world.get("actions/permissions/workflow").await.is(403);
    let more = Permissions::usual().with("administration", Access::Read);
    world.github.set_permissions(world.repo.installation().unwrap(), more).unwrap();
    world.token = world.token(json!({})).await;
    let settings = world.get("actions/permissions/workflow").await.is(200);
    assert_eq!(settings["can_approve_pull_request_reviews"], false);
    assert_eq!(settings["default_workflow_permissions"], "write");
}

#[tokio::test]
async fn a_commit_keeps_superseded_and_empty_suites() {
    let world = World::new().await;
    for conclusion in ["failure", "success"] {
        world.repo.finish_job("main", "test", conclusion, "").unwrap();
    }
    let all = json!(["failure", "cancelled", "success", "cancelled"]);
    let checks = world.get("commits/main/check-runs").await.is(200);
    assert_eq!(each(&checks["check_runs"], "conclusion"), all);
    let runs = world.get("actions/runs").await.is(200);
    assert_eq!(each(&runs["workflow_runs"], "conclusion"), all);
    let suites = world.get("commits/main/check-suites").await.is(200);
    assert_eq!(each(&suites["check_suites"], "latest_check_runs_count"), json!([1, 1, 1, 1, 0]));
}
