//! Exporting, pruning and the views of the database.

use std::fs;

use airlock_audit::{Line, Verifier};
use airlock_config::{Role, Secret};
use airlock_domain::RunId;
use airlock_store::audit::{self, Entry};
use serde_json::json;

use super::{Installation, keygen};

#[tokio::test]
async fn pruning_removes_what_the_file_holds_and_the_log_goes_on() {
    let site = Installation::start().await;
    assert_eq!(site.json("export --prune -o none")["count"], 0);
    site.sealed_batch(&["a", "b"]).await;
    site.sealed_batch(&["c"]).await;
    site.write("unsealed").await;
    let first = site.dir.run("audit export --prune --output first --as ada");
    assert!(first.stdout.contains("Pruned 3 records") && first.stderr.contains("1 row"), "{first}");
    assert_eq!(site.shown("", "who"), json!(["unsealed", "operator ada"]));
    assert_eq!(site.shown("--action prune", "outcome"), json!(["records 1 to 3"]));
    assert_eq!(site.shown("--action prune", "locked"), json!([false]));

    for refused in ["--prune -o first", "-o first", "--prune", "--prune -o x --since 2020-01-01"] {
        assert_eq!(site.dir.run(&format!("audit export {refused}")).status, 2, "{refused}");
    }
    assert_eq!(site.json("export --prune -o none-again")["pruned"], 0);
    site.seal().await;
    let second = site.json("export --prune -o second");
    assert_eq!(
        (&second["pruned"], &second["after"]),
        (&json!(2), &site.json("verify first")["head"])
    );
    assert_eq!(site.json("verify second")["count"], 2);
    assert_eq!(site.json("verify none first none-again second")["count"], 5);
    assert_eq!(site.dir.run("audit verify second first").status, 1);
}

#[tokio::test]
async fn an_export_can_start_at_a_time_or_a_head() {
    let site = Installation::start().await;
    site.sealed_batch(&["a"]).await;
    let head = site.json("export -o first")["head"].as_str().unwrap().to_owned();
    site.sealed_batch(&["b", "c"]).await;
    let time_of_c = site.shown("", "at")[2].as_str().unwrap().to_owned();
    for (since, count) in [(&*head, 2), (&time_of_c, 2), ("2020-01-01", 3), ("2999-01-01", 0)] {
        let exported = site.dir.run(&format!("audit export --since {since}"));
        let verified = site.dir.pipe(&exported.stdout, "--json audit verify -").json();
        assert_eq!((exported.status, &verified["count"]), (0, &json!(count)), "{since}");
    }
    let foreign = format!("audit export --since 1:{}", "0".repeat(64));
    assert_eq!(site.dir.run(&foreign).status, 2);

    // An export that leaves out the oldest records is no ground for pruning.
    let mut verifier = Verifier::new(Vec::new(), Vec::new());
    for line in site.dir.run(&format!("audit export --since {head}")).stdout.lines() {
        verifier.read(&Line::parse(line.as_bytes()).unwrap().unwrap()).unwrap();
    }
    let (log, later) = (site.log(Role::Operator), verifier.finish().unwrap());
    assert!(!audit::prune(&site.operator, &log, "ada", &later).await.unwrap());
}

#[tokio::test]
async fn a_log_that_was_changed_in_the_database_is_exported_but_not_pruned() {
    let site = Installation::start().await;
    site.sealed_batch(&["a", "b"]).await;
    site.sealed_batch(&["c"]).await;
    for (change, record) in [
        ("delete from audit where who = 'c'", 3),
        ("update audit set details = 'x' where who = 'b'", 2),
        ("update audit set writer = 'airlock_publisher' where who = 'a'", 1),
    ] {
        sqlx::query(change).execute(&site.operator).await.unwrap();
        let ran = site.dir.run(&format!("--json audit export --prune -o {record}.jsonl"));
        assert_eq!((ran.status, &ran.json()["record"]), (1, &json!(record)), "{ran}");
        assert_eq!(site.dir.run("audit export").status, 1);
        assert_eq!(site.shown("", "who"), json!(["a", "b"]));
    }
}

#[tokio::test]
async fn both_keys_rotate() {
    let mut site = Installation::start().await;
    site.sealed_batch(&["old"]).await;
    let old = site.config.audit.signers[0];
    for (role, secret) in
        [(Role::Gate, Secret::AuditSigningKey), (Role::Operator, Secret::AuditDetailsKey)]
    {
        fs::rename(site.config.secrets(role).path(secret), site.dir.path(role.name())).unwrap();
    }
    site.config = keygen(&site.dir, &site.postgres);
    site.sealed_batch(&["new"]).await;

    assert_eq!(site.json("export -o all")["signers"], json!([old, site.signing_key().signer()]));
    assert_eq!(site.dir.run(&format!("--json audit verify all --key {old}")).json()["record"], 2);
    assert_eq!(site.shown("all", "locked"), json!([true, false]));
    let both = "--details-key operator --details-key secrets/operator/audit-details.key";
    assert_eq!(site.shown(both, "details"), json!([{"about": "old"}, {"about": "new"}]));
}

#[tokio::test]
async fn the_database_and_an_export_give_the_same_views() {
    let site = Installation::start().await;
    for (task, what) in [("7-abc", "grant"), ("8-abc", "grant"), ("7-abc", "push")] {
        let entry = Entry::new(task, what, "ok").run(&task.parse().unwrap(), RunId(1));
        site.log(Role::Gate).write(&site.gate, entry).await.unwrap();
    }
    site.seal().await;
    site.json("export -o all");
    for source in ["", "all"] {
        assert_eq!(site.shown(&format!("--task 7-abc {source}"), "seq"), json!([1, 3]));
        assert_eq!(site.shown(&format!("--action grant {source}"), "seq"), json!([1, 2]));
        assert_eq!(site.shown(&format!("--limit 2 {source}"), "seq"), json!([2, 3]));
        let more = |limit| site.json(&format!("show --limit {limit} {source}"))["more"].clone();
        assert_eq!([more(2), more(3)], [true, false]);
    }
}
