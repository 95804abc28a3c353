//! Rate limits, remembered so that one refusal stops the calls behind it.

use std::collections::HashMap;
use std::sync::Mutex;

use airlock_domain::InstallationId;
use airlock_forge::{Error, Quota, Result};
use chrono::{DateTime, TimeDelta, Utc};

use super::{Reply, refusal};
use crate::{NAME, lock};

/// For a limit that names no time.
const FIRST_BACKOFF_SECONDS: i64 = 60;
/// The primary limit resets every hour, so a longer wait is a mistake.
const LONGEST_WAIT_SECONDS: i64 = 3600;

/// Whose allowance a call is counted against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Meter {
    App,
    Installation(InstallationId),
}

impl Reply {
    /// What is left of the hourly allowance. `None` where the server has no rate limit.
    pub(crate) fn quota(&self) -> Option<Quota> {
        Some(Quota {
            limit: number(self, "x-ratelimit-limit")?,
            remaining: number(self, "x-ratelimit-remaining")?,
            resets_at: after(seconds_to_reset(self)?),
        })
    }
}

#[derive(Default)]
pub(super) struct Limits(Mutex<HashMap<Meter, Pause>>);

struct Pause {
    until: DateTime<Utc>,
    refusals_in_a_row: u32,
}

impl Limits {
    pub(super) fn admit(&self, meter: Meter) -> Result<()> {
        match lock(&self.0).get(&meter) {
            Some(pause) if pause.until > Utc::now() => {
                Err(Error::RateLimited { forge: NAME, retry_at: pause.until })
            }
            _ => Ok(()),
        }
    }

    pub(super) fn observe(&self, meter: Meter, reply: &Reply) -> Result<()> {
        let mut pauses = lock(&self.0);
        let (until, earlier) = pauses
            .get(&meter)
            .map_or((DateTime::UNIX_EPOCH, 0), |p| (p.until, p.refusals_in_a_row));
        // Answers to calls that were already in flight neither end a pause nor count as new refusals.
        let paused = until > Utc::now();
        let Some(seconds) = seconds_to_wait(reply, earlier.saturating_sub(paused.into())) else {
            if !paused {
                pauses.remove(&meter);
            }
            return Ok(());
        };
        let until = until.max(after(seconds));
        pauses.insert(meter, Pause { until, refusals_in_a_row: earlier + u32::from(!paused) });
        Err(Error::RateLimited { forge: NAME, retry_at: until })
    }
}

/// How long `reply` tells us to wait, if it is a rate limit.
fn seconds_to_wait(reply: &Reply, earlier_refusals: u32) -> Option<i64> {
    if !matches!(reply.status.as_u16(), 403 | 429) {
        return None;
    }
    let spent = number(reply, "x-ratelimit-remaining") == Some(0u32);
    let limited = spent || reply.status == 429 || refusal::mentions_rate_limit(reply);
    number(reply, "retry-after")
        .or_else(|| seconds_to_reset(reply).filter(|_| spent))
        .or_else(|| limited.then(|| FIRST_BACKOFF_SECONDS << earlier_refusals.min(6)))
}

/// Measured on GitHub's clock, since ours may differ.
fn seconds_to_reset(reply: &Reply) -> Option<i64> {
    Some(number::<i64>(reply, "x-ratelimit-reset")?.saturating_sub(reply.date().timestamp()))
}

fn after(seconds: i64) -> DateTime<Utc> {
    Utc::now() + TimeDelta::seconds(seconds.clamp(1, LONGEST_WAIT_SECONDS))
}

fn number<T: std::str::FromStr>(reply: &Reply, header: &str) -> Option<T> {
    reply.header(header)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPENT: [(&str, &str); 3] = [
        ("date", "Thu, 01 Jan 1970 00:01:40 GMT"),
        ("x-ratelimit-remaining", "0"),
        ("x-ratelimit-reset", "400"),
    ];

    #[test]
    fn retry_after_comes_before_the_reset() {
        assert_eq!(seconds_to_wait(&Reply::sample(403, &SPENT, ""), 0), Some(300));
        let both = [&SPENT[..], &[("retry-after", "7")]].concat();
        assert_eq!(seconds_to_wait(&Reply::sample(403, &both, ""), 0), Some(7));
    }

    #[test]
    fn a_limit_that_names_no_time_doubles_the_wait() {
        let reply = Reply::sample(403, &[], "You have exceeded a secondary rate limit");
        assert_eq!([0, 1, 2].map(|n| seconds_to_wait(&reply, n).unwrap()), [60, 120, 240]);
        assert_eq!(seconds_to_wait(&Reply::sample(429, &[], ""), 0), Some(60));
    }

    #[test]
    fn other_answers_are_no_limit() {
        assert_eq!(seconds_to_wait(&Reply::sample(403, &[], "Upgrade to GitHub Pro"), 0), None);
        assert_eq!(seconds_to_wait(&Reply::sample(200, &SPENT, ""), 0), None);
    }

    #[test]
    fn a_pause_holds_for_its_own_meter_and_outlasts_a_late_success() {
        let (limits, meter) = (Limits::default(), Meter::Installation(InstallationId(1)));
        let refusal = limits.observe(meter, &Reply::sample(429, &[], "")).unwrap_err();
        limits.observe(meter, &Reply::sample(200, &[], "")).unwrap();
        assert_eq!(limits.admit(meter), Err(refusal));
        assert_eq!(limits.admit(Meter::Installation(InstallationId(2))), Ok(()));
    }
}
