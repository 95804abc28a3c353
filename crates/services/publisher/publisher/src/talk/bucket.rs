//! Keeps all replicas together inside GitHub's limits on creating content.
//!
//! Each write takes its installation's next number. Write `n` may go once write `n - limit` has
//! left the window, so the whole allowance can be spent in a burst and no window holds more.

use std::num::NonZeroU32;
use std::time::Duration;

use airlock_domain::InstallationId;
use airlock_github::{Error, Purpose, WriteThrottle};
use airlock_runtime::LiveConfig;
use airlock_store::fence::Control;
use chrono::Utc;
use futures::future::BoxFuture;
use sqlx::PgPool;
use tokio::time::Instant;

/// Each a little longer than GitHub's, which sees a write later than we admit it.
const MINUTE: Duration = Duration::from_secs(62);
const HOUR: Duration = Duration::from_secs(3602);
const LOOK_FOR_A_HALT: Duration = Duration::from_millis(250);
/// Ends a race for the next number that is lost again and again.
const MAX_TRIES: usize = 200;

pub(crate) struct Bucket {
    pub(crate) pool: PgPool,
    pub(crate) config: LiveConfig,
}

impl WriteThrottle for Bucket {
    fn admit(
        &self,
        installation: InstallationId,
        purpose: Purpose,
    ) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async move {
            let config = self.config.get();
            let limits = [config.github.writes_per_minute, config.github.writes_per_hour];
            let limits = limits.map(|limit| share(limit, purpose));
            let deadline = Instant::now() + patience(purpose);
            for _ in 0..MAX_TRIES {
                match take(&self.pool, installation, limits).await.map_err(local)? {
                    None => return Ok(()),
                    Some(Duration::ZERO) => {}
                    Some(wait) if Instant::now() + wait < deadline => {
                        if !sit_out(&self.pool, wait, purpose).await.map_err(local)? {
                            return Err(Error::RateLimited { retry_at: Utc::now() });
                        }
                    }
                    Some(wait) => return Err(Error::RateLimited { retry_at: Utc::now() + wait }),
                }
            }
            Err(local("too many writers at once"))
        })
    }
}

/// Comments leave the last quarter to commits and pull requests.
fn share(limit: NonZeroU32, purpose: Purpose) -> u32 {
    match purpose {
        Purpose::Comment => limit.get() - limit.get().div_ceil(4).min(limit.get() - 1),
        _ => limit.get(),
    }
}

/// A comment can wait in its outbox. A signed commit is many writes, and would have to start again.
fn patience(purpose: Purpose) -> Duration {
    if purpose == Purpose::Comment { Duration::ZERO } else { MINUTE }
}

/// False if a halt cut the wait short. Contents are written inside the fence, which a halt waits for.
async fn sit_out(pool: &PgPool, wait: Duration, purpose: Purpose) -> sqlx::Result<bool> {
    let end = Instant::now() + wait;
    while Instant::now() < end {
        if matches!(purpose, Purpose::WriteContents | Purpose::MarkReady)
            && Control::read(pool).await? == Control::Halted
        {
            return Ok(false);
        }
        tokio::time::sleep_until(end.min(Instant::now() + LOOK_FOR_A_HALT)).await;
    }
    Ok(true)
}

/// Takes the next number, or says how long to wait: no time at all if another writer just took it.
async fn take(
    pool: &PgPool,
    installation: InstallationId,
    [per_minute, per_hour]: [u32; 2],
) -> sqlx::Result<Option<Duration>> {
    let (taken, seconds): (bool, f64) = sqlx::query_as(
        "with next as (
             select coalesce(max(number), 0) + 1 as number from writes where installation_id = $1),
         room as (
             select greatest(
                 now(),
                 (select at + make_interval(secs => $3) from writes
                  where installation_id = $1 and number = (select number from next) - $2),
                 (select at + make_interval(secs => $5) from writes
                  where installation_id = $1 and number = (select number from next) - $4)) as at),
         taken as (
             insert into writes (installation_id, number)
             select $1, next.number from next, room where room.at = now()
             on conflict do nothing returning number)
         select exists (select from taken), extract(epoch from at - now())::float8 from room",
    )
    .bind(installation.0)
    .bind(i64::from(per_minute))
    .bind(MINUTE.as_secs_f64())
    .bind(i64::from(per_hour))
    .bind(HOUR.as_secs_f64())
    .fetch_one(pool)
    .await?;
    Ok((!taken).then(|| Duration::try_from_secs_f64(seconds).unwrap_or_default()))
}

pub(crate) async fn forget_old(pool: &PgPool) -> sqlx::Result<()> {
    sqlx::query("delete from writes where at < now() - interval '2 hours'")
        .execute(pool)
        .await
        .map(drop)
}

fn local(cause: impl ToString) -> Error {
    Error::Local { action: "count a write".to_owned(), cause: cause.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::database;

    #[test]
    fn comments_leave_room_for_pull_requests_and_still_get_some() {
        let shares = |purpose| [1, 2, 80].map(|limit| share(limit.try_into().unwrap(), purpose));
        assert_eq!(shares(Purpose::Comment), [1, 1, 60]);
        assert_eq!(shares(Purpose::PullRequests), [1, 2, 80]);
    }

    #[tokio::test]
    async fn a_halt_ends_the_wait_of_a_signed_commit() {
        let (server, pool) = database().await;
        // Publisher may only read the switch.
        let operator = PgPool::connect(&server.0.admin_url("airlock")).await.unwrap();
        let (moment, commit) = (Duration::from_millis(10), Purpose::WriteContents);
        assert!(sit_out(&pool, moment, commit).await.unwrap());
        let halt = sqlx::query("update controls set state = 'halted'").execute(&operator);
        let (waited, _) = tokio::try_join!(sit_out(&pool, MINUTE, commit), halt).unwrap();
        assert!(!waited);
        assert!(sit_out(&pool, moment, Purpose::PullRequests).await.unwrap());
    }

    #[tokio::test]
    async fn racing_writers_get_exactly_the_allowance() {
        let (_server, pool) = database().await;
        let write = async |installation, limits| loop {
            match take(&pool, InstallationId(installation), limits).await.unwrap() {
                Some(Duration::ZERO) => {}
                wait => break wait,
            }
        };
        let waits = futures::future::join_all((0..20).map(|_| write(1, [6, 8]))).await;
        assert_eq!(waits.iter().filter(|wait| wait.is_none()).count(), 6);
        assert_eq!(write(2, [6, 8]).await, None);

        let age = sqlx::query("update writes set at = at - interval '2 minutes'");
        age.execute(&pool).await.unwrap();
        forget_old(&pool).await.unwrap();
        assert_eq!([write(1, [6, 8]).await, write(1, [6, 8]).await], [None, None]);
        assert!(write(1, [6, 8]).await.unwrap() > MINUTE);
    }
}
