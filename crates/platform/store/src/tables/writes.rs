//! The `writes` table: a sliding-window rate limit that all replicas share.
//!
//! Each write takes its key's next number. Write `n` may go once write `n - limit` has left the
//! window, so the whole allowance can be spent in a burst and no window holds more.

use std::time::Duration;

use sqlx::PgExecutor;

/// At most `limit` writes in any `length` of time, which is under two hours.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub limit: u32,
    pub length: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// The write is counted, and may go.
    Admitted,
    /// Another writer has just taken the number. Try again at once.
    Contended,
    /// A window is full for this long.
    Wait(Duration),
}

/// Counts one write against `key`, if both windows have room.
pub async fn admit(
    db: impl PgExecutor<'_>,
    key: &str,
    [short, long]: [Window; 2],
) -> sqlx::Result<Admission> {
    let row = sqlx::query!(
        r#"with next as (
               select coalesce(max(number), 0) + 1 as number from writes where rate_limit_key = $1),
           room as (
               select greatest(
                   now(),
                   (select at + make_interval(secs => $3) from writes
                    where rate_limit_key = $1 and number = (select number from next) - $2),
                   (select at + make_interval(secs => $5) from writes
                    where rate_limit_key = $1 and number = (select number from next) - $4)) as at),
           taken as (
               insert into writes (rate_limit_key, number)
               select $1, next.number from next, room where room.at = now()
               on conflict do nothing returning number)
           select exists (select from taken) as "taken!",
               extract(epoch from at - now())::float8 as "seconds!"
           from room"#,
        key,
        i64::from(short.limit),
        short.length.as_secs_f64(),
        i64::from(long.limit),
        long.length.as_secs_f64(),
    )
    .fetch_one(db)
    .await?;
    Ok(match Duration::try_from_secs_f64(row.seconds).unwrap_or_default() {
        _ if row.taken => Admission::Admitted,
        Duration::ZERO => Admission::Contended,
        wait => Admission::Wait(wait),
    })
}

pub async fn delete_old(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    sqlx::query!("delete from writes where at < now() - interval '2 hours'")
        .execute(db)
        .await
        .map(drop)
}
