//! How far a source has been read, leased to one replica for a round.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::PgPool;

use crate::error::Result;
use crate::lease;

pub(super) struct Cursor {
    pool: PgPool,
    source: String,
    lease: i64,
    length: Duration,
    /// All that happened before this has been dealt with. `None` before the first round.
    pub(super) done_before: Option<DateTime<Utc>>,
    /// Where a round that was cut short goes on from.
    pub(super) resume_at: Option<DateTime<Utc>>,
}

impl Cursor {
    /// `None` while another replica has it and, unless `early`, until its next round is due.
    pub(super) async fn take(
        pool: &PgPool,
        source: String,
        length: Duration,
        early: bool,
    ) -> sqlx::Result<Option<Self>> {
        let taken = sqlx::query_as(
            "insert into cursors as old (source, leased_until)
             values ($1, now() + make_interval(secs => $2))
             on conflict (source) do update
             set lease = old.lease + 1, leased_until = excluded.leased_until
             where (old.leased_until is null or old.leased_until <= now())
                 and ($3 or old.due_at <= now())
             returning lease, done_before, resume_at",
        );
        let taken = taken.bind(&source).bind(length.as_secs_f64()).bind(early);
        Ok(taken.fetch_optional(pool).await?.map(|(lease, done_before, resume_at)| Self {
            pool: pool.clone(),
            source,
            lease,
            length,
            done_before,
            resume_at,
        }))
    }

    /// Does a `round`, which gives the pause before the next. After a failure that is `interval`,
    /// or as long as a rate limit asks.
    pub(super) async fn run(
        &self,
        interval: Duration,
        round: impl Future<Output = Result<Duration>>,
    ) -> sqlx::Result<()> {
        let (pause, failure) = match lease::holding(self.length, || self.renew(), round).await {
            None => return Ok(()),
            Some(Ok(pause)) => (pause, None),
            Some(Err(error)) => {
                tracing::warn!(source = self.source, %error, "a round of intake failed");
                let limited = error.retry_at().and_then(|at| (at - Utc::now()).to_std().ok());
                (
                    limited.unwrap_or_default().max(interval),
                    Some(error.to_string().replace('\0', "")),
                )
            }
        };
        let release = sqlx::query(
            "update cursors set leased_until = null, due_at = now() + make_interval(secs => $3),
                 failures = case when $4::text is null then 0 else failures + 1 end,
                 last_error = left($4, 500)
             where source = $1 and lease = $2",
        );
        let release = release.bind(&self.source).bind(self.lease).bind(pause.as_secs_f64());
        release.bind(failure).execute(&self.pool).await.map(drop)
    }

    pub(super) async fn save(
        &self,
        done_before: DateTime<Utc>,
        resume_at: Option<DateTime<Utc>>,
    ) -> sqlx::Result<()> {
        let save = sqlx::query(
            "update cursors set done_before = $3, resume_at = $4 where source = $1 and lease = $2",
        );
        let save = save.bind(&self.source).bind(self.lease).bind(done_before).bind(resume_at);
        save.execute(&self.pool).await.map(drop)
    }

    async fn renew(&self) -> sqlx::Result<bool> {
        let renewal = sqlx::query(
            "update cursors set leased_until = now() + make_interval(secs => $3)
             where source = $1 and lease = $2",
        );
        let renewal = renewal.bind(&self.source).bind(self.lease).bind(self.length.as_secs_f64());
        Ok(renewal.execute(&self.pool).await?.rows_affected() == 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{database, time};

    const HOUR: Duration = Duration::from_hours(1);

    #[tokio::test]
    async fn one_replica_has_a_cursor_at_a_time() {
        let (_server, pool) = database().await;
        let take =
            async |lease, early| Cursor::take(&pool, "a".into(), lease, early).await.unwrap();
        let silent = take(Duration::ZERO, false).await.unwrap();
        let holder = take(HOUR, false).await.unwrap();
        assert!(take(HOUR, true).await.is_none());
        assert!(holder.renew().await.unwrap() && !silent.renew().await.unwrap());

        holder.save(time(1), Some(time(2))).await.unwrap();
        silent.save(time(9), None).await.unwrap();
        holder.run(HOUR, async { Ok(HOUR) }).await.unwrap();
        assert!(take(HOUR, false).await.is_none());
        let next = take(HOUR, true).await.unwrap();
        assert_eq!((next.done_before, next.resume_at), (Some(time(1)), Some(time(2))));
    }
}
