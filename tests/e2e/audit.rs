//! The audit log of real work, and what retention forgets.

use std::fs;

use airlock_config::{Role, Secret};
use airlock_simulator::github;
use airlock_simulator::model::Step;
use serde_json::{Value, json};

use crate::world::command::{Finished, airlock};
use crate::world::{World, fix_the_typo};

async fn holds(world: &World, condition: &'static str) -> bool {
    sqlx::query_scalar(condition).fetch_one(world.stack.pool()).await.unwrap()
}

async fn until(world: &World, condition: &'static str) {
    world.until(condition, async || holds(world, condition).await.then_some(())).await;
}

const ALL_SEALED: &str = "select not exists (select from audit_unsealed)";

fn actions(shown: &Value) -> Vec<&str> {
    let records = shown["records"].as_array().unwrap();
    records.iter().map(|record| record["what"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_request_leaves_a_log_that_verifies_against_its_pull_request() {
    let world = World::start(fix_the_typo()).await;
    world.airlock(&["resume", "--as", "ada"]).await.expect(0);
    until(&world, ALL_SEALED).await;
    world.alice_comments("@airlock please fix the typo");
    let body = world.pull_request().await.body;
    let head = body.split("Audit log head: `").nth(1).unwrap().split('`').next().unwrap();
    let task = world.run(|run| run.proposal.as_deref() == Some("published")).await.task_id;
    world.quiet().await;
    until(&world, ALL_SEALED).await;

    let story = world.airlock(&["audit", "show", "--json", "--task", &task]).await.expect(0).json();
    let mut rest = actions(&story).into_iter();
    for action in
        ["run-queued", "grant", "tool-call", "submit", "check-again", "clear", "push", "publish"]
    {
        assert!(rest.any(|found| found == action), "no {action} in its place: {story:#}");
    }

    let file = world.folder().join("audit.jsonl");
    let path = file.to_str().unwrap();
    world.airlock(&["audit", "export", "--prune", "--output", path]).await.expect(0);
    let all = world.airlock(&["audit", "show", "--json", path]).await.expect(0);
    for action in ["control", "decision", "mint-token", "revoke-token", "run-ended"] {
        assert!(actions(&all.json()).contains(&action), "no {action}: {}", all.stdout);
    }
    let export = fs::read_to_string(&file).unwrap();
    assert!(all.stdout.contains("greeting.txt") && !export.contains("greeting.txt"));
    assert!(!all.stdout.contains("ghs_") && !all.stdout.contains("\"locked\": true"));

    let signer = world.stack.config().audit.signers[0].to_string();
    let verify = async |text: &str| {
        fs::write(&file, text).unwrap();
        let arguments = ["audit", "verify", "--json", path, "--key", &signer, "--head", head];
        Finished::of(&mut airlock(&arguments)).await
    };
    assert_eq!(verify(&export).await.expect(0).json()["count"], actions(&all.json()).len());
    let push = export.lines().find(|line| line.contains(r#""what":"push""#)).unwrap();
    let tampered =
        verify(&export.replace(push, &push.replace("pushed", "refused"))).await.expect(1);
    assert_eq!(tampered.json()["record"], serde_json::from_str::<Value>(push).unwrap()["seq"]);
    let before_the_head = export.split(r#"{"type":"record""#).next().unwrap();
    assert_eq!(verify(before_the_head).await.expect(1).json()["record"], 1);
    world.finish().await;
}

#[tokio::test]
async fn no_writer_starts_without_its_audit_keys() {
    let world = World::start([]).await;
    let refusal = async |role: Role, config: &str| {
        let path = world.stack.config_path().with_file_name("edited.toml");
        fs::write(&path, config).unwrap();
        let folder = airlock_local::programs_folder().unwrap();
        let mut service =
            tokio::process::Command::new(folder.join(format!("airlock-{}", role.name())));
        let ended =
            Finished::of(service.arg("--config").arg(path).kill_on_drop(true)).await.expect(1);
        ended.stdout + &ended.stderr
    };
    let whole = fs::read_to_string(world.stack.config_path()).unwrap();
    for role in [Role::Gate, Role::Publisher] {
        let said = refusal(role, &whole.replace("encrypt_to", "# encrypt_to")).await;
        assert!(said.contains("airlock audit keygen"), "{said}");
    }
    let said = refusal(Role::Gate, &whole.replace("signers", "# signers")).await;
    assert!(said.contains("to `audit.signers`"), "{said}");
    world.finish().await;
}

#[tokio::test]
async fn keys_rotate_under_a_running_gate() {
    let mut world = World::start([]).await;
    world.airlock(&["pause"]).await.expect(0);
    until(&world, ALL_SEALED).await;
    for (role, secret) in
        [(Role::Gate, Secret::AuditSigningKey), (Role::Operator, Secret::AuditDetailsKey)]
    {
        fs::remove_file(world.stack.config().secrets(role).path(secret)).unwrap();
    }
    let table = world.airlock(&["audit", "keygen"]).await.expect(0).stdout;
    world.stack.reconfigure(table.parse().unwrap()).await.unwrap();
    world.airlock(&["resume"]).await.expect(0);
    until(&world, ALL_SEALED).await;

    let file = world.folder().join("audit.jsonl");
    let export = world.airlock(&["audit", "export", "--json", "-o", file.to_str().unwrap()]).await;
    assert_eq!(export.expect(0).json()["signers"].as_array().unwrap().len(), 2);
    let shown = world.airlock(&["audit", "show", "--json", "--action", "control"]).await.json();
    assert_eq!([&shown["records"][0]["locked"], &shown["records"][1]["locked"]], [true, false]);
    world.finish().await;
}

/// Makes every row that retention looks at older, and has both services tidy, as they do at start.
async fn days_pass(world: &mut World, days: u32) {
    let ageing = format!(
        "update deliveries set received_at = received_at - interval '{days} days';
         update acts set used_at = used_at - interval '{days} days';
         update checkpoints set saved_at = saved_at - interval '{days} days';
         update proposals set created_at = created_at - interval '{days} days';
         update comments set changed_at = changed_at - interval '{days} days'"
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(ageing)).execute(world.stack.pool()).await.unwrap();
    for role in [Role::Gate, Role::Publisher] {
        world.stack.service(role).stop().await;
        world.stack.service(role).restart().await.unwrap();
    }
}

#[tokio::test]
async fn after_retention_a_task_still_has_one_pull_request() {
    let mut world = World::start(fix_the_typo()).await;
    world.alice_comments("@airlock please fix the typo");
    let pull = world.pull_request().await;
    world.bot_says(&format!("#{}", pull.number)).await;
    world.quiet().await;
    assert!(holds(&world, "select exists (select from checkpoints)").await);
    let overlooked = "insert into deliveries (guid, event, parsed, state, repository_id, due_at)
                      values ('overlooked', 'issues', '{}', 'assess', 'github:0', 'infinity')";
    sqlx::query(overlooked).execute(world.stack.pool()).await.unwrap();

    days_pass(&mut world, 8).await;
    until(&world, "select not exists (select from checkpoints)").await;
    let kept = "select exists (select from deliveries where state = 'done') and exists (select from acts)
                and exists (select from comments) and exists (select from proposals where diff <> '')";
    assert!(holds(&world, kept).await);
    let decisions = world.airlock(&["audit", "show", "--json", "--action", "decision"]).await;
    assert!(decisions.stdout.contains("overlooked"));

    days_pass(&mut world, 23).await;
    let forgotten = "select not (exists (select from deliveries) or exists (select from acts)
                     or exists (select from comments) or exists (select from proposals where diff <> ''))";
    until(&world, forgotten).await;

    world.model.script([
        Step::call("edit", json!({"path": "greeting.txt", "old": "world", "new": "all"})),
        Step::call("finish", json!({"title": "Greet all", "summary": "As asked."})),
    ]);
    world.repo.thread(pull.number).unwrap().comment(&world.requester, "@airlock greet all instead");
    until(&world, "select count(*) = 2 from runs where proposal = 'published'").await;
    assert_eq!(world.repo.file(&pull.head, "greeting.txt").unwrap(), "Hello, all\n");
    assert_eq!(world.github.read(github::State::pull_requests).len(), 1);
    world.finish().await;
}
