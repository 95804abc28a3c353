//! The commands that must work when something else does not.

use crate::operator::deployment;

#[tokio::test]
async fn a_typo_does_not_disable_the_kill_switch() {
    let (postgres, dir, db, _data) = deployment().await;
    for broken in ["postgres.ulr = 'postgres://db/airlock'", "[postgres", ""] {
        sqlx::query("update controls set state = 'running'").execute(&db).await.unwrap();
        let halted = dir.write("airlock.toml", broken).run("halt");
        assert!(halted.status == 0 && halted.stderr.contains("last good"), "{halted}");
        let status = dir.run("status --json").json();
        assert_eq!(status["control"]["state"], "halted");
        assert_eq!(status["problems"][0]["subject"], "configuration");
    }
    postgres.stop().await;
}

#[tokio::test]
async fn status_names_only_a_cursor_that_is_in_use_and_keeps_failing() {
    let (postgres, dir, db, _data) = deployment().await;
    let cursors = "insert into cursors (source, failures, last_error)
                   values ('deliveries', 2, 'no route'), ('repository 5', 9, 'not polled')";
    sqlx::query(cursors).execute(&db).await.unwrap();
    assert!(!dir.run("status").stdout.contains("rounds failed"));
    sqlx::query("update cursors set failures = failures + 1").execute(&db).await.unwrap();
    let status = dir.run("status");
    assert!(status.stdout.contains("recovering webhooks: The last 3 rounds failed: no route"));
    assert!(!status.stdout.contains("not polled"), "{status}");
    postgres.stop().await;
}

#[tokio::test]
async fn status_names_unread_deliveries_and_a_server_that_is_down() {
    let (postgres, dir, db, _data) = deployment().await;
    for (minutes, is_named) in [(4, false), (6, true)] {
        let waiting = "insert into deliveries (guid, event, body, due_at)
                       values ($1::text, 'issues', '', now() - make_interval(mins => $1))";
        sqlx::query(waiting).bind(minutes).execute(&db).await.unwrap();
        assert_eq!(dir.run("status").stdout.contains("Gate has left 1 unread"), is_named);
    }
    postgres.stop().await;
    let status = dir.run("status");
    assert!(status.status == 1 && status.stdout.contains("Connection refused"), "{status}");
    assert!(status.stdout.contains("`airlock up`") && !status.stdout.contains("pool"), "{status}");
}
