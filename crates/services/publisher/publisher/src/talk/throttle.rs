//! Keeps all replicas together inside the forge's rate limits on creating content.

use std::num::NonZeroU32;
use std::time::Duration;

use airlock_forge::{Purpose, ThrottleError, WriteThrottle};
use airlock_runtime::LiveConfig;
use airlock_store::fence::Control;
use airlock_store::tables::writes::{self, Admission, Window};
use async_trait::async_trait;
use chrono::Utc;
use sqlx::PgPool;
use tokio::time::Instant;

/// Each a little longer than GitHub's, which sees a write later than we admit it.
const MINUTE: Duration = Duration::from_secs(62);
const HOUR: Duration = Duration::from_secs(3602);
const HALT_POLL_INTERVAL: Duration = Duration::from_millis(250);
/// Bounds the retries of a writer that keeps losing the race with others.
const MAX_TRIES: usize = 200;

pub(crate) struct Throttle {
    pub(crate) pool: PgPool,
    pub(crate) config: LiveConfig,
}

#[async_trait]
impl WriteThrottle for Throttle {
    async fn admit(&self, key: &str, purpose: Purpose) -> Result<(), ThrottleError> {
        let config = self.config.get();
        let limits = [config.github.writes_per_minute, config.github.writes_per_hour];
        let windows = windows(limits.map(|limit| share(limit, purpose)));
        let deadline = Instant::now() + longest_wait(purpose);
        for _ in 0..MAX_TRIES {
            match writes::admit(&self.pool, key, windows).await.map_err(failed)? {
                Admission::Admitted => return Ok(()),
                Admission::Contended => {}
                Admission::Wait(wait) if Instant::now() + wait < deadline => {
                    if !wait_unless_halted(&self.pool, wait, purpose).await.map_err(failed)? {
                        return Err(ThrottleError::Exhausted { retry_at: Utc::now() });
                    }
                }
                Admission::Wait(wait) => {
                    return Err(ThrottleError::Exhausted { retry_at: Utc::now() + wait });
                }
            }
        }
        Err(failed("too many writers at once"))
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
fn longest_wait(purpose: Purpose) -> Duration {
    if purpose == Purpose::Comment { Duration::ZERO } else { MINUTE }
}

/// False if a halt cut the wait short. Contents are written inside the fence, which a halt waits for.
async fn wait_unless_halted(pool: &PgPool, wait: Duration, purpose: Purpose) -> sqlx::Result<bool> {
    let end = Instant::now() + wait;
    while Instant::now() < end {
        if matches!(purpose, Purpose::WriteContents | Purpose::MarkReady)
            && Control::read(pool).await? == Control::Halted
        {
            return Ok(false);
        }
        tokio::time::sleep_until(end.min(Instant::now() + HALT_POLL_INTERVAL)).await;
    }
    Ok(true)
}

fn windows([per_minute, per_hour]: [u32; 2]) -> [Window; 2] {
    [Window { limit: per_minute, length: MINUTE }, Window { limit: per_hour, length: HOUR }]
}

fn failed(cause: impl ToString) -> ThrottleError {
    ThrottleError::Failed(cause.to_string())
}

#[cfg(test)]
#[allow(clippy::disallowed_methods)]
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
        assert!(wait_unless_halted(&pool, moment, commit).await.unwrap());
        let halt = sqlx::query("update controls set state = 'halted'").execute(&operator);
        let (waited, _) =
            tokio::try_join!(wait_unless_halted(&pool, MINUTE, commit), halt).unwrap();
        assert!(!waited);
        assert!(wait_unless_halted(&pool, moment, Purpose::PullRequests).await.unwrap());
    }

    #[tokio::test]
    async fn racing_writers_get_exactly_the_allowance() {
        let (_server, pool) = database().await;
        let write = async |key| loop {
            match writes::admit(&pool, key, windows([6, 8])).await.unwrap() {
                Admission::Contended => {}
                admission => break admission,
            }
        };
        let all = futures::future::join_all((0..20).map(|_| write("a"))).await;
        assert_eq!(all.iter().filter(|it| **it == Admission::Admitted).count(), 6);
        assert_eq!(write("b").await, Admission::Admitted);

        let age = sqlx::query("update writes set at = at - interval '2 minutes'");
        age.execute(&pool).await.unwrap();
        writes::delete_old(&pool).await.unwrap();
        assert_eq!([write("a").await, write("a").await], [Admission::Admitted; 2]);
        assert!(matches!(write("a").await, Admission::Wait(wait) if wait > MINUTE));
    }
}
