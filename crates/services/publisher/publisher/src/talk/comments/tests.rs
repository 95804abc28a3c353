#![allow(clippy::disallowed_methods)]

use std::time::Duration;

use airlock_domain::{RepoId, Thread};
use airlock_report::{Content, Notice};
use airlock_store::queue::Lease as _;
use airlock_store::tables::comments::{Leased, Message, delete_old, take};
use sqlx::PgPool;

use super::plan::showing;
use super::{enqueue, enqueue_report};
use crate::testing::database;

const THREAD: Thread = Thread { repo: RepoId::github(1), number: 7 };
const LEASE: Duration = Duration::from_hours(1);

async fn next(pool: &PgPool) -> Option<Leased> {
    take(pool, LEASE).await.unwrap()
}

async fn time_passes(pool: &PgPool) {
    let shift = "update comments set due_at = due_at - interval '1 day',
                     unconfirmed_until = unconfirmed_until - interval '1 day'";
    sqlx::query(shift).execute(pool).await.unwrap();
}

#[tokio::test]
async fn a_key_converges_through_late_versions_crashes_and_the_cap() {
    let (_server, pool) = database().await;
    let pool = &pool;
    let say = async |key: &str, version| {
        enqueue(&mut pool.acquire().await.unwrap(), THREAD, key, version, "Hi\0").await.unwrap()
    };
    let shown = showing(5, "Hi");

    // The highest version wins, and one that comes during a send is sent after it.
    for version in [1, 3, 2] {
        say("a", version).await;
    }
    let row = next(pool).await.unwrap();
    assert_eq!((row.version, row.is_unconfirmed), (3, false));
    say("a", 4).await;
    assert!(next(pool).await.is_none());
    assert!(row.complete(pool, Some(&shown)).await.unwrap());

    // A worker goes silent. Its successor looks at once, and again when no write can land any more.
    let silent = take(pool, Duration::ZERO).await.unwrap().unwrap();
    assert_eq!(
        (silent.version, silent.shown.as_ref(), silent.is_unconfirmed),
        (4, Some(&shown), false)
    );
    let successor = next(pool).await.unwrap();
    assert!(successor.is_unconfirmed && successor.renew(pool, LEASE).await.unwrap());
    assert!(
        !silent.renew(pool, LEASE).await.unwrap() && !silent.complete(pool, None).await.unwrap()
    );
    assert!(successor.complete(pool, Some(&shown)).await.unwrap());
    assert!(next(pool).await.is_none());
    time_passes(pool).await;
    let last_look = next(pool).await.unwrap();
    assert!(last_look.is_unconfirmed && last_look.complete(pool, Some(&shown)).await.unwrap());
    time_passes(pool).await;
    say("a", 4).await;
    assert!(next(pool).await.is_none());
    silent.mark_unconfirmed(pool).await.unwrap();
    assert!(next(pool).await.unwrap().give_up(pool).await.unwrap());

    // Two comments race for a thread's last one. The winner keeps it through a failure.
    say("b", 1).await;
    say("c", 1).await;
    let (b, c) = (next(pool).await.unwrap(), next(pool).await.unwrap());
    let (b_won, c_won) =
        tokio::try_join!(b.count_against(pool, 1), c.count_against(pool, 1)).unwrap();
    assert_ne!(b_won, c_won);
    let (winner, loser) = if b_won { (b, c) } else { (c, b) };
    assert!(winner.postpone(pool, LEASE, true).await.unwrap());
    say(&winner.key, 2).await;
    assert!(next(pool).await.is_none());
    time_passes(pool).await;
    delete_old(pool).await.unwrap();
    let retry = next(pool).await.unwrap();
    assert!(
        retry.is_unconfirmed && retry.attempts == 1 && retry.count_against(pool, 1).await.unwrap()
    );
    assert!(
        !loser.count_against(pool, 1).await.unwrap() && loser.count_against(pool, 2).await.unwrap()
    );
}

#[tokio::test]
async fn a_series_is_counted_whole_or_not_at_all_and_only_once() {
    let (_server, pool) = database().await;
    let pool = &pool;
    for key in ["series", "other"] {
        enqueue(&mut pool.acquire().await.unwrap(), THREAD, key, 1, "Hi").await.unwrap();
    }
    let (series, other) = (next(pool).await.unwrap(), next(pool).await.unwrap());
    assert!(!series.count_all_against(pool, 3, 2).await.unwrap());
    // An attempt that counted only the last comment leaves the parts to count.
    assert!(series.count_against(pool, 2).await.unwrap());
    assert!(!series.count_all_against(pool, 3, 2).await.unwrap());
    assert!(series.count_all_against(pool, 3, 3).await.unwrap());
    assert!(series.postpone(pool, Duration::ZERO, false).await.unwrap());
    let retry = next(pool).await.unwrap();
    assert!(retry.count_all_against(pool, 3, 3).await.unwrap());
    assert!(retry.count_against(pool, 3).await.unwrap());
    assert!(!other.count_against(pool, 3).await.unwrap());
    assert!(other.count_against(pool, 4).await.unwrap());
}

#[tokio::test]
async fn a_stored_report_reads_back_and_a_damaged_one_blocks_nothing() {
    let (_server, pool) = database().await;
    let notice = Content::Notice(Notice::ThreadLimit { limit: 3 });
    for key in ["damaged", "sound"] {
        enqueue_report(&pool, THREAD, key, 1, notice.clone()).await.unwrap();
    }
    let damage = r#"update comments set report = '{"v": 0}' where key = 'report:damaged'"#;
    sqlx::query(damage).execute(&pool).await.unwrap();

    assert!(next(&pool).await.unwrap().message.is_err());
    let sound = next(&pool).await.unwrap().message;
    assert!(matches!(sound, Ok(Message::Report(content)) if *content == notice));
}
