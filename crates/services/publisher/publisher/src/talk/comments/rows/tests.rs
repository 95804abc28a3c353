use super::*;
use crate::talk::comments::enqueue;
use crate::testing::database;

const THREAD: Thread = Thread { repo: RepoId::github(1), number: 7 };
const LEASE: Duration = Duration::from_hours(1);

async fn next(pool: &PgPool) -> Option<Row> {
    take(pool, LEASE).await.unwrap()
}

async fn time_passes(pool: &PgPool) {
    let shift = "update comments set due_at = due_at - interval '1 day',
                     doubt_until = doubt_until - interval '1 day'";
    sqlx::query(shift).execute(pool).await.unwrap();
}

#[tokio::test]
async fn a_key_converges_through_late_versions_crashes_and_the_cap() {
    let (_server, pool) = database().await;
    let pool = &pool;
    let say = async |key: &str, version| {
        enqueue(&mut pool.acquire().await.unwrap(), THREAD, key, version, "Hi\0").await.unwrap()
    };
    let shown = Shown::new(5, "Hi");

    // The highest version stands, and one that comes during a send is sent after it.
    for version in [1, 3, 2] {
        say("a", version).await;
    }
    let row = next(pool).await.unwrap();
    assert_eq!((row.version, row.in_doubt), (3, false));
    say("a", 4).await;
    assert!(next(pool).await.is_none());
    assert!(row.settle(pool, Some(&shown)).await.unwrap());

    // A worker goes silent. Its successor looks at once, and again when no write can land any more.
    let silent = take(pool, Duration::ZERO).await.unwrap().unwrap();
    assert_eq!((silent.version, silent.shown.as_ref(), silent.in_doubt), (4, Some(&shown), false));
    let successor = next(pool).await.unwrap();
    assert!(successor.in_doubt && successor.renew(pool, LEASE).await.unwrap());
    assert!(!silent.renew(pool, LEASE).await.unwrap() && !silent.settle(pool, None).await.unwrap());
    assert!(successor.settle(pool, Some(&shown)).await.unwrap());
    assert!(next(pool).await.is_none());
    time_passes(pool).await;
    let last_look = next(pool).await.unwrap();
    assert!(last_look.in_doubt && last_look.settle(pool, Some(&shown)).await.unwrap());
    time_passes(pool).await;
    say("a", 4).await;
    assert!(next(pool).await.is_none());
    silent.cast_doubt(pool).await.unwrap();
    assert!(next(pool).await.unwrap().give_up(pool).await.unwrap());

    // Two comments race for a thread's last one. The winner keeps it through a failure.
    say("b", 1).await;
    say("c", 1).await;
    let (b, c) = (next(pool).await.unwrap(), next(pool).await.unwrap());
    let (b_won, c_won) = tokio::try_join!(b.count(pool, 1), c.count(pool, 1)).unwrap();
    assert_ne!(b_won, c_won);
    let (winner, loser) = if b_won { (b, c) } else { (c, b) };
    assert!(winner.postpone(pool, LEASE, true).await.unwrap());
    say(&winner.key, 2).await;
    assert!(next(pool).await.is_none());
    time_passes(pool).await;
    forget_old(pool).await.unwrap();
    let retry = next(pool).await.unwrap();
    assert!(retry.in_doubt && retry.attempts == 1 && retry.count(pool, 1).await.unwrap());
    assert!(!loser.count(pool, 1).await.unwrap() && loser.count(pool, 2).await.unwrap());
}
