//! Writing and sealing.

use airlock_config::{Role, Secret};
use airlock_store::audit::{self, BATCH, Entry};
use secrecy::ExposeSecret as _;
use serde_json::json;

use super::{Installation, entry};

#[tokio::test]
async fn no_service_can_read_details_change_a_row_or_write_as_another() {
    const INSERT: &str = "insert into audit (who, what, outcome, details) values ('', '', '', '')";
    const SEAL: &str = "insert into audit_chain select 9, 1, repeat('0', 64) where false";
    let site = Installation::start().await;
    site.sealed_batch(&["ada"]).await;
    for role in [Role::Ingest, Role::Gate, Role::Publisher] {
        let db = airlock_store::connect(&site.config, role, 1).await.unwrap();
        let may = async |statement: &'static str| match sqlx::query(statement).execute(&db).await {
            Ok(_) => true,
            Err(error) => {
                assert_eq!(error.as_database_error().unwrap().code().unwrap(), "42501", "{error}");
                false
            }
        };
        for statement in [
            "select details from audit",
            "update audit set who = ''",
            "delete from audit",
            "truncate audit cascade",
            "insert into audit (writer, who, what, outcome, details) values ('', '', '', '', '')",
            "insert into audit (at, who, what, outcome, details) values (now(), '', '', '', '')",
            "set role airlock_operator",
            "delete from audit_unsealed",
            "update audit_chain set hash = hash",
            "delete from audit_chain",
            "update audit_seals set pruned = true",
            "insert into audit_seals (pruned) values (true)",
            "delete from audit_seals",
        ] {
            assert!(!may(statement).await, "{role:?} may {statement}");
        }
        assert_eq!(may(INSERT).await, role != Role::Ingest);
        assert_eq!(may(SEAL).await, role == Role::Gate);
        assert_eq!(audit::head(&db).await.is_ok(), role != Role::Ingest);
    }
    assert_eq!(
        site.shown("", "writer"),
        json!(["airlock_gate", "airlock_gate", "airlock_publisher"])
    );
}

#[tokio::test]
async fn details_are_redacted_bounded_and_encrypted() {
    let site = Installation::start().await;
    let token = format!("ghs_{}", "a1B2c3".repeat(6));
    let password = site.config.secrets(Role::Gate).read(Secret::PostgresPassword).unwrap();
    let leaky = json!({"argv": [format!("plain\n{token}")], "error": password.expose_secret()});
    for entry in [
        Entry::new(format!("nul\0 {token}"), "tool-call", "ok").details(leaky),
        Entry::new("é".repeat(5000), "tool-call", "ok").details(json!("\"".repeat(1 << 20))),
    ] {
        site.log(Role::Gate).write(&site.gate, entry).await.unwrap();
    }
    let readable = "select from audit where position('plain' in details) > 0";
    assert!(sqlx::query(readable).fetch_all(&site.operator).await.unwrap().is_empty());

    assert_eq!(site.seal().await, 2);
    assert_eq!(site.json("export -o all")["count"], 2);
    let details = site.shown("all", "details");
    assert!(details[0]["argv"][0].as_str().unwrap().starts_with("plain\n"));
    assert!(details[1]["cut_from_bytes"].is_u64());
    let all = site.json("show").to_string();
    assert!(!all.contains(&token) && !all.contains(password.expose_secret()));
}

#[tokio::test]
async fn late_and_rolled_back_rows_leave_no_gap() {
    let site = Installation::start().await;
    assert_eq!((site.seal().await, audit::head(&site.gate).await.unwrap()), (0, None));
    let (mut late, mut lost) = (site.gate.begin().await.unwrap(), site.gate.begin().await.unwrap());
    site.log(Role::Gate).write(&mut *late, entry("late")).await.unwrap();
    site.log(Role::Gate).write(&mut *lost, entry("lost")).await.unwrap();
    site.sealed_batch(&["prompt"]).await;
    assert_eq!(site.json("export --prune -o first")["pruned"], 1);
    lost.rollback().await.unwrap();
    late.commit().await.unwrap();
    site.seal().await;

    site.json("export -o second");
    assert_eq!(site.shown("second --action decision", "who"), json!(["late"]));
    assert_eq!(site.json("verify first second")["count"], 3);
}

#[tokio::test]
async fn rival_sealers_make_one_chain_and_hold_up_no_writer() {
    let site = Installation::start().await;
    let backlog = sqlx::query(
        "insert into audit (who, what, outcome, details) select '', '', '', '' from generate_series(0, $1)",
    );
    backlog.bind(BATCH as i64).execute(&site.gate).await.unwrap();

    // This stalls whichever sealer gets the lock, halfway through its batch.
    let mut stall = site.operator.begin().await.unwrap();
    sqlx::query("lock table audit_chain in share mode").execute(&mut *stall).await.unwrap();
    let rivals = futures::future::select_all([Box::pin(site.seal()), Box::pin(site.seal())]);
    let (loser, _, mut winner) = rivals.await;
    assert_eq!(loser, 0);
    site.write("ada").await;
    stall.rollback().await.unwrap();

    assert_eq!((winner.remove(0).await, site.seal().await), (BATCH, 2));
    assert_eq!(site.json("export -o all")["count"], BATCH + 2);
}
