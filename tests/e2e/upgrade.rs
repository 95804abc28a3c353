//! What a released version stored survives the later migrations.

use airlock_domain::Digest;
use sqlx::{AssertSqlSafe, raw_sql};

use crate::world::World;

/// How many migrations the last release has, and their digest. They are never edited.
const RELEASED: (usize, &str) =
    (7, "7ae64b22c19516cf58d05c0facf538924c658257c5540b767c3cd6846fcb3271");

const ROWS: &str = "
    insert into deliveries (guid, event, body) values ('g', 'issues', 'a body');
    insert into tasks (id, repository_id, repository_name, thread, title, requester_id, requester_login)
        values ('1-a', 1, 'acme/widgets', 1, 'A title', 1, 'alice');
    insert into runs (task_id, repository_id, thread, cause, requester_id, requester_login, briefing)
        values ('1-a', 1, 1, 'mention', 1, 'alice', 'A briefing');
    insert into checkpoints (run_id, transcript) values (1, 'a transcript');
    insert into proposals (run_id, task_id, repository_id, grant_claims, submission, judgement, title, summary, diff)
        values (1, '1-a', 1, '', '', '', 'A title', 'A summary', 'a diff');
    insert into proposals (run_id, task_id, repository_id, grant_claims, submission, judgement, title, summary, diff, state, digest)
        values (2, '1-a', 1, '', '', '', '', '', '+# [redacted] = 1', 'held', 'hiding'),
               (3, '1-a', 1, '', '', '', '', '', '+a = 1', 'held', 'honest');
    insert into comments (repository_id, thread, key, version, body, traceparent) values (1, 1, 'k', 1, 'Words', '')";

const EVERYTHING: &str = "select jsonb_build_array(to_jsonb(d), to_jsonb(t), to_jsonb(r), to_jsonb(k), to_jsonb(p), to_jsonb(c))
    from deliveries d, tasks t, runs r, checkpoints k, proposals p, comments c where p.run_id = 1";

#[tokio::test]
async fn the_rows_of_the_last_release_are_whole_after_the_later_migrations() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/platform/store/migrations");
    let mut files: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    let scripts: Vec<_> = files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let (released, later) = scripts.split_at(RELEASED.0);
    assert_eq!(Digest::of(released.concat()).as_str(), RELEASED.1);

    let world = World::start([]).await;
    let mut tx = world.stack.pool().begin().await.unwrap();
    let old =
        format!("create schema old; set local search_path = old; {}; {ROWS}", released.concat());
    raw_sql(AssertSqlSafe(old)).execute(&mut *tx).await.unwrap();
    let before: serde_json::Value =
        sqlx::query_scalar(EVERYTHING).fetch_one(&mut *tx).await.unwrap();
    raw_sql(AssertSqlSafe(later.concat())).execute(&mut *tx).await.unwrap();
    let after: serde_json::Value =
        sqlx::query_scalar(EVERYTHING).fetch_one(&mut *tx).await.unwrap();
    for (index, row) in before.as_array().unwrap().iter().enumerate() {
        for (column, value) in row.as_object().unwrap() {
            assert_eq!(&after[index][column], value, "{column}");
        }
    }
    // An approval of a card that hid lines no longer releases them.
    let digests =
        sqlx::query_scalar("select digest from proposals where run_id > 1 order by run_id");
    let digests: Vec<String> = digests.fetch_all(&mut *tx).await.unwrap();
    assert_eq!(digests, ["withdrawn", "honest"]);
    tx.rollback().await.unwrap();
    world.finish().await;
}
