//! Reading in bulk leaves some of the hourly rate limit to the work itself.

use std::time::Duration;

use airlock_forge::Quota;
use chrono::{DateTime, Utc};

/// With less than a fifth left, how long until there is more.
pub(super) fn until_reset(quota: Option<Quota>, now: DateTime<Utc>) -> Option<Duration> {
    let quota = quota.filter(|quota| quota.remaining < quota.limit / 5)?;
    (quota.resets_at - now).to_std().ok()
}

/// The pause before the next poll.
pub(super) fn pause(interval: Duration, quota: Option<Quota>, now: DateTime<Utc>) -> Duration {
    match until_reset(quota, now) {
        Some(until_reset) => until_reset.max(interval),
        None if quota.is_some_and(|it| it.remaining < it.limit / 2) => interval.saturating_mul(4),
        None => interval,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::time;

    #[test]
    fn polling_slows_and_then_waits_as_the_limit_runs_low() {
        let quota = |remaining| Some(Quota { limit: 5000, remaining, resets_at: time(900) });
        let pauses = [None, quota(2500), quota(2499), quota(1000), quota(999)]
            .map(|quota| pause(Duration::from_mins(1), quota, time(0)).as_secs());
        assert_eq!(pauses, [60, 60, 240, 240, 900]);
    }
}
