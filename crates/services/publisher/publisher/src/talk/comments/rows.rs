//! The outbox's table. Each change by a worker holds only while it has the row's lease.

use std::time::Duration;

use airlock_domain::{RepoId, Thread};
use airlock_runtime::telemetry;
use airlock_store::{Signal, column};
use sqlx::postgres::PgRow;
use sqlx::{PgExecutor, PgPool, Row as _};

use crate::talk::guard::Guarded;
use super::plan::Shown;

/// How long a write that GitHub did not confirm may still land.
const DOUBT: Duration = Duration::from_mins(2);

pub(super) enum Content {
    Words(Body),
    Report(Vec<u8>),
    /// To the review thread that begins with this comment.
    Reply(i64, Body),
}

pub(super) struct Body {
    pub(super) text: String,
    /// Set if a model had a hand in the text.
    pub(super) fallback: Option<String>,
}

impl From<&Guarded> for Body {
    fn from(it: &Guarded) -> Self {
        Self { text: it.text.clone(), fallback: Some(it.fallback.clone()) }
    }
}

/// A leased row.
pub(super) struct Row {
    id: i64,
    lease: i64,
    pub(super) thread: Thread,
    pub(super) key: String,
    pub(super) version: i64,
    pub(super) content: Content,
    pub(super) traceparent: String,
    /// Failures in a row.
    pub(super) attempts: u32,
    /// Since this version was stored.
    pub(super) age: Duration,
    pub(super) shown: Option<Shown>,
    pub(super) in_doubt: bool,
    /// Set if no unconfirmed write could land any more when the row was taken.
    lapsed_doubt: Option<chrono::DateTime<chrono::Utc>>,
    counted: bool,
}

/// A new version waits only if the last one is waiting out a failure.
pub(super) async fn put(
    db: impl PgExecutor<'_>,
    thread: Thread,
    key: &str,
    version: i64,
    content: Content,
) -> sqlx::Result<()> {
    let (body, report, reply_to) = match content {
        Content::Words(body) => (Some(body), None, None),
        Content::Report(report) => (None, Some(report), None),
        Content::Reply(root, body) => (Some(body), None, Some(root)),
    };
    let (channel, payload) = Signal::Comments.notification();
    sqlx::query(
        "with stored as (
             insert into comments as old
                 (repository_id, thread, key, version, body, report, traceparent, reply_to, fallback)
             values ($1, $2, $3, $4, $5, $6, $7, $10, $11)
             on conflict (repository_id, thread, key) do update
             set version = excluded.version, body = excluded.body, report = excluded.report,
                 fallback = excluded.fallback, traceparent = excluded.traceparent, changed_at = now(),
                 due_at = case when old.attempts > 0 then old.due_at
                               else least(old.due_at, now()) end
             where excluded.version > old.version
             returning id)
         select pg_notify($8, $9) from stored",
    )
    .bind(thread.repo)
    .bind(column::count(thread.number))
    .bind(column::text(key))
    .bind(version)
    .bind(body.as_ref().map(|body| column::text(&body.text)))
    .bind(report)
    .bind(column::text(&telemetry::traceparent()))
    .bind(channel)
    .bind(payload)
    .bind(reply_to)
    .bind(body.as_ref().and_then(|body| body.fallback.as_deref()).map(column::text))
    .execute(db)
    .await
    .map(drop)
}

/// A lease that lapsed may have ended in the middle of a write.
pub(super) async fn take(pool: &PgPool, lease: Duration) -> sqlx::Result<Option<Row>> {
    sqlx::query(
        "update comments
         set lease = lease + 1, leased_until = now() + make_interval(secs => $1),
             doubt_until = case when leased_until is null then doubt_until
                                else now() + make_interval(secs => $2) end
         where id = (
             select id from comments
             where due_at <= now() and (leased_until is null or leased_until <= now())
             order by due_at, id limit 1 for update skip locked)
         returning *, doubt_until is not null as in_doubt,
             case when doubt_until <= now() then doubt_until end as lapsed_doubt,
             extract(epoch from now() - changed_at)::bigint as age",
    )
    .bind(lease.as_secs_f64())
    .bind(DOUBT.as_secs_f64())
    .try_map(|row| Row::read(&row))
    .fetch_optional(pool)
    .await
}

impl Row {
    fn read(row: &PgRow) -> sqlx::Result<Self> {
        let comment: Option<i64> = row.try_get("comment_id")?;
        let (text, fallback): (Option<_>, _) = (row.try_get("body")?, row.try_get("fallback")?);
        Ok(Self {
            id: row.try_get("id")?,
            lease: row.try_get("lease")?,
            thread: Thread {
                repo: RepoId::github(row.try_get("repository_id")?),
                number: column::from_count(row.try_get("thread")?),
            },
            key: row.try_get("key")?,
            version: row.try_get("version")?,
            content: match (text.map(|text| Body { text, fallback }), row.try_get("reply_to")?) {
                (Some(body), Some(root)) => Content::Reply(root, body),
                (Some(body), None) => Content::Words(body),
                (None, _) => Content::Report(row.try_get("report")?),
            },
            traceparent: row.try_get("traceparent")?,
            attempts: row.try_get::<i32, _>("attempts")?.unsigned_abs(),
            age: Duration::from_secs(column::from_count(row.try_get("age")?)),
            shown: comment
                .zip(row.try_get("shown")?)
                .map(|(id, digest)| Shown { id: id.cast_unsigned(), digest }),
            in_doubt: row.try_get("in_doubt")?,
            lapsed_doubt: row.try_get("lapsed_doubt")?,
            counted: row.try_get("counted")?,
        })
    }

    pub(super) async fn renew(&self, pool: &PgPool, lease: Duration) -> sqlx::Result<bool> {
        let renewal = sqlx::query(
            "update comments set leased_until = now() + make_interval(secs => $3)
             where id = $1 and lease = $2",
        );
        let renewal = renewal.bind(self.id).bind(self.lease).bind(lease.as_secs_f64());
        Ok(renewal.execute(pool).await?.rows_affected() == 1)
    }

    /// Takes one of the thread's new comments for the day, if it has fewer than `cap`. Retries of
    /// one comment take one between them.
    pub(super) async fn count(&self, pool: &PgPool, cap: u32) -> sqlx::Result<bool> {
        if self.counted {
            return Ok(true);
        }
        let Thread { repo, number } = self.thread;
        let mut tx = pool.begin().await?;
        sqlx::query("select pg_advisory_xact_lock(hashtextextended($1, 0))")
            .bind(format!("new_comments {repo} {number}"))
            .execute(&mut *tx)
            .await?;
        let counted = sqlx::query(
            "with counted as (
                 update comments set counted = true
                 where id = $1 and $4 > (
                     select count(*) from new_comments
                     where repository_id = $2 and thread = $3 and at > now() - interval '1 day')
                 returning repository_id, thread)
             insert into new_comments (repository_id, thread) select * from counted",
        );
        let counted = counted.bind(self.id).bind(repo).bind(column::count(number));
        let counted = counted.bind(i64::from(cap)).execute(&mut *tx).await?;
        tx.commit().await?;
        Ok(counted.rows_affected() == 1)
    }

    /// This version needs nothing more. A row that is still in doubt gets one last look later.
    pub(super) async fn settle(&self, pool: &PgPool, shown: Option<&Shown>) -> sqlx::Result<bool> {
        let settled = sqlx::query(
            "update comments
             set comment_id = $4, shown = $5, doubt_until = nullif(doubt_until, $6),
                 due_at = case when version <> $3 then now() else nullif(doubt_until, $6) end,
                 leased_until = null, attempts = 0, counted = false
             where id = $1 and lease = $2",
        )
        .bind(self.id)
        .bind(self.lease)
        .bind(self.version)
        .bind(shown.map(|shown| shown.id.cast_signed()))
        .bind(shown.map(|shown| shown.digest.as_str()))
        .bind(self.lapsed_doubt);
        Ok(settled.execute(pool).await?.rows_affected() == 1)
    }

    /// Leaves this version unsaid. A later one is tried afresh, and looks first.
    pub(super) async fn give_up(&self, pool: &PgPool) -> sqlx::Result<bool> {
        let given_up = sqlx::query(
            "update comments
             set due_at = case when version <> $3 then now() end, leased_until = null, attempts = 0,
                 doubt_until = coalesce(doubt_until, now())
             where id = $1 and lease = $2",
        );
        let given_up = given_up.bind(self.id).bind(self.lease).bind(self.version);
        Ok(given_up.execute(pool).await?.rows_affected() == 1)
    }

    pub(super) async fn postpone(
        &self,
        pool: &PgPool,
        wait: Duration,
        may_have_written: bool,
    ) -> sqlx::Result<bool> {
        let postponed = sqlx::query(
            "update comments
             set due_at = now() + make_interval(secs => $3), leased_until = null,
                 attempts = attempts + 1,
                 doubt_until = coalesce(now() + make_interval(secs => $4), doubt_until)
             where id = $1 and lease = $2",
        )
        .bind(self.id)
        .bind(self.lease)
        .bind(wait.as_secs_f64())
        .bind(may_have_written.then_some(DOUBT.as_secs_f64()));
        Ok(postponed.execute(pool).await?.rows_affected() == 1)
    }

    /// For a worker that lost its lease, whose write may have landed after its successor's.
    pub(super) async fn cast_doubt(&self, pool: &PgPool) -> sqlx::Result<()> {
        let doubt = sqlx::query(
            "update comments set due_at = now(), doubt_until = now() + make_interval(secs => $2)
             where id = $1",
        );
        doubt.bind(self.id).bind(DOUBT.as_secs_f64()).execute(pool).await.map(drop)
    }
}

pub(crate) async fn forget_old(pool: &PgPool) -> sqlx::Result<()> {
    sqlx::query(
        "with counts as (delete from new_comments where at < now() - interval '1 day')
         delete from comments where changed_at < now() - interval '30 days'",
    )
    .execute(pool)
    .await
    .map(drop)
}

#[cfg(test)]
mod tests;
