//! A row while a worker sends it. Each method that ends the lease changes nothing, and gives
//! `false`, if the lease has passed to another worker.

use std::time::Duration;

use airlock_domain::{Digest, Thread};
use chrono::{DateTime, Utc};
use sqlx::PgPool;

use super::{Body, Message};
use crate::column::{self, Unreadable, Versioned};
use crate::locks::Lock;
use crate::queue::Lease;

/// How long a write that the forge did not confirm may still land.
const UNCONFIRMED_WINDOW: Duration = Duration::from_mins(2);

/// A key's comment on the forge, and the digest of its text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shown {
    pub id: u64,
    pub digest: Digest,
}

#[derive(Debug)]
pub struct Leased {
    id: i64,
    /// The fencing token, which grows with each lease.
    lease: i64,
    pub thread: Thread,
    pub key: String,
    pub version: i64,
    pub message: Result<Message, Unreadable>,
    pub traceparent: String,
    /// Failures in a row.
    pub attempts: u32,
    /// Since this version was stored.
    pub age: Duration,
    pub shown: Option<Shown>,
    /// A write went unconfirmed, so the forge may show something other than `shown`.
    pub is_unconfirmed: bool,
    /// The end of that write's window, if it had closed when the row was taken.
    closed_window: Option<DateTime<Utc>>,
}

/// Leases the row that has been due longest. If its last lease expired, that worker may have died
/// in the middle of a write, so the row is marked as unconfirmed.
pub async fn take(pool: &PgPool, lease: Duration) -> sqlx::Result<Option<Leased>> {
    let row = sqlx::query!(
        r#"update comments
           set lease = lease + 1, leased_until = now() + make_interval(secs => $1),
               unconfirmed_until = case when leased_until is null then unconfirmed_until
                                        else now() + make_interval(secs => $2) end
           where id = (
               select id from comments
               where due_at <= now() and (leased_until is null or leased_until <= now())
               order by due_at, id limit 1 for update skip locked)
           returning id, lease, repository_id, thread, key, version, body, fallback, reply_to, report,
               traceparent, attempts, comment_id, shown_digest,
               unconfirmed_until is not null as "is_unconfirmed!",
               case when unconfirmed_until <= now() then unconfirmed_until end as closed_window,
               extract(epoch from now() - changed_at)::bigint as "age!""#,
        lease.as_secs_f64(),
        UNCONFIRMED_WINDOW.as_secs_f64(),
    )
    .fetch_optional(pool)
    .await?;
    let Some(row) = row else { return Ok(None) };

    let body = row.body.map(|text| Body { text, fallback: row.fallback });
    let message = match (body, row.reply_to) {
        (Some(body), Some(root)) => Ok(Message::Reply { root, body }),
        (Some(body), None) => Ok(Message::Comment(body)),
        (None, _) => Versioned::from_json(row.report.unwrap_or_default())
            .map(|Versioned(content)| Message::Report(content)),
    };
    let shown = row.comment_id.zip(row.shown_digest);
    Ok(Some(Leased {
        id: row.id,
        lease: row.lease,
        thread: Thread { repo: row.repository_id, number: column::from_count(row.thread) },
        key: row.key,
        version: row.version,
        message,
        traceparent: row.traceparent,
        attempts: row.attempts.unsigned_abs(),
        age: Duration::from_secs(column::from_count(row.age)),
        shown: shown.map(|(id, digest)| Shown { id: id.cast_unsigned(), digest }),
        is_unconfirmed: row.is_unconfirmed,
        closed_window: row.closed_window,
    }))
}

impl Lease for Leased {
    async fn renew(&self, pool: &PgPool, length: Duration) -> sqlx::Result<bool> {
        let done = sqlx::query!(
            "update comments set leased_until = now() + make_interval(secs => $3)
             where id = $1 and lease = $2",
            self.id,
            self.lease,
            length.as_secs_f64(),
        )
        .execute(pool)
        .await?;
        Ok(done.rows_affected() == 1)
    }
}

impl Leased {
    /// Counts a new comment against the thread's `cap` for the day, or gives `false` if that is
    /// reached. Retries of one comment count once.
    pub async fn count_against(&self, pool: &PgPool, cap: u32) -> sqlx::Result<bool> {
        self.count_all_against(pool, 1, cap).await
    }

    /// Counts `count` new comments, or none if `cap` leaves no room for them all. What an earlier
    /// attempt counted is kept, and only the rest needs room.
    pub async fn count_all_against(
        &self,
        pool: &PgPool,
        count: usize,
        cap: u32,
    ) -> sqlx::Result<bool> {
        let mut tx = pool.begin().await?;
        Lock::CommentCap(self.thread).exclusive(&mut *tx).await?;
        let row = sqlx::query!(
            r#"select counted,
                   (select count(*) from new_comments made
                    where made.repository_id = comments.repository_id
                        and made.thread = comments.thread and at > now() - interval '1 day') as "used!"
               from comments where id = $1"#,
            self.id,
        )
        .fetch_one(&mut *tx)
        .await?;
        let missing = i32::try_from(count).unwrap_or(i32::MAX) - row.counted;
        let has_room = missing <= 0 || row.used + i64::from(missing) <= i64::from(cap);
        if has_room && missing > 0 {
            sqlx::query!(
                "with counted as (
                     update comments set counted = counted + $2 where id = $1
                     returning repository_id, thread)
                 insert into new_comments (repository_id, thread)
                 select repository_id, thread from counted, generate_series(1, $2)",
                self.id,
                missing,
            )
            .execute(&mut *tx)
            .await?;
        }
        tx.commit().await?;
        Ok(has_room)
    }

    /// Ends the lease with this version sent. While an unconfirmed write may still land, the row
    /// stays due for one last look at the end of that window.
    pub async fn complete(&self, pool: &PgPool, shown: Option<&Shown>) -> sqlx::Result<bool> {
        let done = sqlx::query!(
            "update comments
             set comment_id = $4, shown_digest = $5,
                 unconfirmed_until = nullif(unconfirmed_until, $6),
                 due_at = case when version <> $3 then now() else nullif(unconfirmed_until, $6) end,
                 leased_until = null, attempts = 0, counted = 0
             where id = $1 and lease = $2",
            self.id,
            self.lease,
            self.version,
            shown.map(|shown| shown.id.cast_signed()),
            shown.map(|shown| shown.digest.as_str()),
            self.closed_window,
        )
        .execute(pool)
        .await?;
        Ok(done.rows_affected() == 1)
    }

    /// Ends the lease with this version unsent. A later one starts afresh, and reads the thread first.
    pub async fn give_up(&self, pool: &PgPool) -> sqlx::Result<bool> {
        let done = sqlx::query!(
            "update comments
             set due_at = case when version <> $3 then now() end, leased_until = null, attempts = 0,
                 unconfirmed_until = coalesce(unconfirmed_until, now())
             where id = $1 and lease = $2",
            self.id,
            self.lease,
            self.version,
        )
        .execute(pool)
        .await?;
        Ok(done.rows_affected() == 1)
    }

    /// Ends the lease after a failure, with the next attempt due in `wait`.
    pub async fn postpone(
        &self,
        pool: &PgPool,
        wait: Duration,
        may_have_written: bool,
    ) -> sqlx::Result<bool> {
        let done = sqlx::query!(
            "update comments
             set due_at = now() + make_interval(secs => $3), leased_until = null,
                 attempts = attempts + 1,
                 unconfirmed_until = coalesce(now() + make_interval(secs => $4), unconfirmed_until)
             where id = $1 and lease = $2",
            self.id,
            self.lease,
            wait.as_secs_f64(),
            may_have_written.then_some(UNCONFIRMED_WINDOW.as_secs_f64()),
        )
        .execute(pool)
        .await?;
        Ok(done.rows_affected() == 1)
    }

    /// For a worker that lost its lease, whose write may have landed after its successor's.
    pub async fn mark_unconfirmed(&self, pool: &PgPool) -> sqlx::Result<()> {
        sqlx::query!(
            "update comments
             set due_at = now(), unconfirmed_until = now() + make_interval(secs => $2)
             where id = $1",
            self.id,
            UNCONFIRMED_WINDOW.as_secs_f64(),
        )
        .execute(pool)
        .await
        .map(drop)
    }
}
