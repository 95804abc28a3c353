//! The commands that need only Postgres, with every service down.

use std::io::{BufRead as _, BufReader};
use std::process::Stdio;

use airlock_config::{Config, Role, Secret};
use airlock_domain::RunId;
use airlock_local::{Durability, Postgres};
use airlock_store::Signal;
use airlock_store::fence::{Control, Permit};
use insta::assert_snapshot;
use sqlx::PgPool;

use crate::{Ran, Workdir};

const ROWS: &str = r#"
insert into tasks (id, repository_id, repository_name, thread, title, requester_id, requester_login)
values ('7-abc', 'github:5', 'acme/web', 7, E'Fix the \x1b[2Jtypo', 'github:1', 'ada'), ('7-abd', 'github:5', 'acme/web', 7, 'Add a test', 'github:1', 'ada');
insert into runs (task_id, repository_id, thread, cause, requester_id, requester_login, briefing, state, claimed_at, calls, input_tokens)
values ('7-abc', 'github:5', 7, 'mention', 'github:1', 'ada', '', 'running', now(), 2, 12000), ('7-abd', 'github:5', 7, 'label', 'github:1', 'ada', '', 'queued', null, 0, 0);
insert into steps (run_id, number, tool, arguments, outcome, milliseconds, output_bytes, tokens, calls_left, tokens_left, cost_left_micros, milliseconds_left)
values (1, 1, 'read', '{"path":"README.md"}', 'ok', 3, 10, 0, 58, 9, null, 9);
insert into spend values ((now() at time zone 'utc')::date, 'github:5', 12000, 250000);
insert into brakes values ('github:5', 'spelling', true, '2 of its last 3 pull requests were closed unmerged');
insert into candidates (repository_id, thread, rule, evidence, marked_right)
values ('github:5', 8, 'spelling', 'recieve', true), ('github:5', 9, 'spelling', 'colour', false), ('github:5', 10, 'spelling', 'teh', null);
insert into deliveries (guid, event, body, state, reason) values ('d1', 'issues', '', 'set-aside', 'unreadable');
"#;

pub(crate) async fn deployment() -> (Postgres, Workdir, PgPool, tempfile::TempDir) {
    let (dir, data) = (Workdir::new(), tempfile::tempdir().unwrap());
    let postgres = Postgres::start_with(data.path(), Durability::Off).await.unwrap();
    let admin = postgres.admin_url("postgres");
    let address = admin.rsplit('@').next().unwrap().replace("/postgres", "/airlock");
    let text =
        format!("postgres.url = 'postgres://{address}'\nrepos = [{{ id = 5, name = 'acme/web' }}]");
    let config = Config::load(&dir.write("airlock.toml", text).path("airlock.toml")).unwrap();
    for role in Role::ALL {
        config.secrets(role).write(Secret::PostgresPassword, &"password".into()).unwrap();
    }
    airlock_store::provision(&config, &admin).await.unwrap();
    assert_eq!(dir.run("migrate").status, 0);
    let db = airlock_store::connect(&config, Role::Operator, 3).await.unwrap();
    sqlx::raw_sql(ROWS).execute(&db).await.unwrap();
    (postgres, dir, db, data)
}

#[tokio::test]
async fn reports_are_read_from_the_tables() {
    let (postgres, dir, _db, _data) = deployment().await;
    let mut status = dir.run("status");
    // There is no NATS here, which it names first.
    status.stdout.drain(..status.stdout.find("Today").unwrap());
    assert_snapshot!(status, @r"
    Today, since midnight UTC
      12,000 of 20,000,000 tokens, $0.25 of $50.00
      acme/web  12,000 tokens  $0.25

    Queue
      Deliveries  0 waiting
      Runs        1 queued, 1 running, 0 parked
      Proposals   0 held, 0 being published

    Brakes
      REPOSITORY  RULE      WHEN      WHY
      acme/web    spelling  just now  2 of its last 3 pull requests were closed unmerged
      Release one with `airlock brakes release REPOSITORY RULE`.

    1 delivery set aside
      d1  issues  just now  unreadable
    [exit 1]
    ");
    assert_snapshot!(dir.run("tasks"), @r"
    TASK   STATUS   WHERE       BY   WHEN      TITLE
    7-abd  queued   acme/web#7  ada  just now  Add a test
    7-abc  running  acme/web#7  ada  just now  Fix the typo
    [exit 0]
    ");
    assert_snapshot!(dir.run("tasks show 7-abc"), @r#"
    7-abc  Fix the typo
      Thread    acme/web#7
      Asked by  ada

    Run 1 (mention by ada, just now)
        1  read    ok           3ms  {"path":"README.md"}
      running
      2 model calls, 12,000 tokens
    [exit 0]
    "#);
    assert_snapshot!(dir.run("tasks show 7-ab"), @r#"
    [stderr] error: several tasks begin with "7-ab", such as 7-abc, 7-abd: give more of the id
    [exit 2]
    "#);
    assert_snapshot!(dir.run("tasks diff 7-abc"), @r"
    [stderr] error: 7-abc has no diff: it has proposed nothing, or its proposal is no longer kept
    [exit 1]
    ");
    assert_snapshot!(dir.run("candidates list --unmarked --repo acme/web"), @r"
    ID  RULE      WHERE        WHEN      TASK      MARK  QUOTE
    3   spelling  acme/web#10  just now  observed  -     teh
    Mark one with `airlock candidates mark ID right|wrong`.
    [exit 0]
    ");
    assert_snapshot!(dir.run("candidates precision"), @r"
    RULE      CANDIDATES  RIGHT  WRONG  PRECISION
    spelling  3           1      1      50%
    [exit 0]
    ");
    assert_eq!(dir.run("tasks --json").json()["tasks"][1]["last_run"]["status"], "running");
    postgres.stop().await;
}

#[tokio::test]
async fn json_shows_repositories_as_numbers_in_numeric_order() {
    let (postgres, dir, db, _data) = deployment().await;
    let brake = "insert into brakes (repository_id, rule, engaged, cause) values ('github:10', 'links', true, '')";
    sqlx::query(brake).execute(&db).await.unwrap();
    let brakes = &dir.run("brakes --json").json()["brakes"];
    assert_eq!([&brakes[0]["repository_id"], &brakes[1]["repository_id"]], [5, 10]);
    assert_eq!(brakes[0]["rule"], "spelling");
    assert_eq!(dir.run("candidates --json").json()["candidates"][0]["repository_id"], 5);
    assert_eq!(dir.run("status --json").json()["today"]["repositories"][0]["repository_id"], 5);
    postgres.stop().await;
}

#[tokio::test]
async fn follow_prints_steps_as_they_come_and_ends_with_the_outcome() {
    let (postgres, dir, db, _data) = deployment().await;
    let mut follow = dir.command("tasks follow 7-abc").stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.trim() == "running"));

    let step = "insert into steps (run_id, number, tool, arguments, outcome, milliseconds, output_bytes, tokens, calls_left, tokens_left, cost_left_micros, milliseconds_left)
values (1, 2, 'finish', '{}', 'ok', 1500, 0, 0, 57, 9, null, 9)";
    sqlx::query(step).execute(&db).await.unwrap();
    let held =
        serde_json::json!({"v": 1, "state": "held", "code": "0123456789abcdef", "approvers": []});
    let end = "update runs set state = 'ended', stop_reason = 'submitted', proposal = 'held', outcome = $1 where id = 1";
    sqlx::query(end).bind(held).execute(&db).await.unwrap();
    Signal::Run(RunId(1)).send(&db).await.unwrap();
    assert_snapshot!(Vec::from_iter(lines).join("\n"), @r"
      2  finish  ok            1s  {}
    held
      see `airlock tasks diff 7-abc`
      `airlock approve 0123456789abcdef` or `airlock reject 0123456789abcdef WHY`
    2 model calls, 12,000 tokens
    ");
    assert!(follow.wait().unwrap().success());
    assert_eq!(dir.run("status --json").json()["waiting"][0]["code"], "0123456789abcdef");

    let stop = "update runs set state = 'ended', stop_reason = 'stopped' where id = 2";
    sqlx::query(stop).execute(&db).await.unwrap();
    let stopped = dir.run("tasks follow 7-abd --json");
    assert_eq!((stopped.status, stopped.json()["status"].as_str()), (1, Some("stopped")));
    postgres.stop().await;
}

#[tokio::test]
async fn a_halt_takes_hold_without_gate_and_waits_for_a_push_in_flight() {
    let (postgres, dir, db, _data) = deployment().await;
    assert_eq!(dir.run("halt --purge --dry-run").status, 1);
    assert_eq!(dir.run("pause").status, 1);
    assert_eq!(Control::read(&db).await.unwrap(), Control::Running);

    let task = "7-abc".parse().unwrap();
    let permit = Permit::request(&db, &task, RunId(1)).await.unwrap().unwrap();
    let mut halt = dir.command("halt --json --as ada");
    let mut halt = halt.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let blocked =
        "select exists (select from pg_locks where locktype = 'advisory' and not granted)";
    while !sqlx::query_scalar::<_, bool>(blocked).fetch_one(&db).await.unwrap() {
        assert!(halt.try_wait().unwrap().is_none(), "the halt did not wait");
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    assert_eq!(Control::read(&db).await.unwrap(), Control::Halted);
    permit.pushed(&"a".repeat(40).parse().unwrap()).await.unwrap();
    let halted = Ran::from(halt.wait_with_output().unwrap());
    assert_eq!((halted.status, halted.json()["landed"][0].as_str()), (0, Some("7-abc")));
    let who: String = sqlx::query_scalar("select who from audit").fetch_one(&db).await.unwrap();
    assert_eq!(who, "operator ada");

    let purge = dir.run("halt --purge --json");
    let failed = [0, 1].map(|index| purge.json()["actions"][index]["kind"].clone());
    assert_eq!((purge.status, failed), (1, ["drop-queue".into(), "purge".into()]));
    postgres.stop().await;
}
