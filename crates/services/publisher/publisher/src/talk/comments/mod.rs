//! The outbox of everything that publisher says on a thread.
//!
//! A row holds the highest version of one key, and a worker makes GitHub show it. GitHub takes no
//! idempotency key, so a write that went unconfirmed puts the row *in doubt*: until that write can
//! no longer land, the worker looks at the thread before it trusts its own record.

mod plan;
mod rows;
mod send;

use std::time::Duration;

use airlock_domain::Thread;
use airlock_store::Signal;
use airlock_store::queue::Worker;
use sqlx::{PgConnection, PgExecutor};

pub(crate) use self::rows::forget_old;
use self::rows::{Body, Content};
use crate::context::Context;
use crate::talk::guard::Guarded;

const CONCURRENCY: usize = 8;
const SWEEP: Duration = Duration::from_secs(1);

/// Has the one comment that `key` names on `thread` say `body`, unless a `version` at least as high
/// is already stored. It is sent when the transaction commits. `body` must be safe to post as it is,
/// and have nothing that a model wrote.
pub(crate) async fn enqueue(
    tx: &mut PgConnection,
    thread: Thread,
    key: &str,
    version: i64,
    body: &str,
) -> sqlx::Result<()> {
    rows::put(
        tx,
        thread,
        key,
        version,
        Content::Words(Body { text: body.to_owned(), fallback: None }),
    )
    .await
}

/// As [`enqueue`], for words that a model had a hand in.
pub(crate) async fn enqueue_guarded(
    tx: &mut PgConnection,
    thread: Thread,
    key: &str,
    version: i64,
    body: &Guarded,
) -> sqlx::Result<()> {
    rows::put(tx, thread, key, version, Content::Words(body.into())).await
}

/// As [`enqueue_guarded`], for one answer in the review thread that begins with the comment `root`.
pub(crate) async fn enqueue_reply(
    tx: &mut PgConnection,
    pull: Thread,
    root: i64,
    key: &str,
    body: &Guarded,
) -> sqlx::Result<()> {
    rows::put(tx, pull, key, 1, Content::Reply(root, body.into())).await
}

/// As [`enqueue`], for an encoded report. Its key cannot name a comment of publisher's own, so
/// gate cannot write over the card of a held proposal.
pub(crate) async fn enqueue_report(
    db: impl PgExecutor<'_>,
    thread: Thread,
    key: &str,
    version: i64,
    report: Vec<u8>,
) -> sqlx::Result<()> {
    rows::put(db, thread, &format!("report:{key}"), version, Content::Report(report)).await
}

/// Sends what is due, until a shutdown.
pub(crate) async fn work(cx: Context) {
    let worker = Worker {
        name: "comments",
        concurrency: CONCURRENCY,
        wake: cx.signals.subscribe(|signal| signal == Signal::Comments),
        sweep: SWEEP,
        shutdown: cx.shutdown.clone(),
    };
    let take = || async {
        let lease = cx.config.get().gate.lease;
        let row = rows::take(&cx.pool, lease).await?;
        sqlx::Result::Ok(row.map(|row| send::job(cx.clone(), row, lease)))
    };
    worker.run(take).await;
}
