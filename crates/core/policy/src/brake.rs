//! A circuit breaker for each rule: one in `auto` falls back to `observe` when people do not want
//! its pull requests.

use std::time::Duration;

use chrono::{DateTime, Utc};

/// How many of a rule's latest pull requests are looked at.
pub const WINDOW: usize = 10;
const MAX_CLOSED_UNMERGED: usize = 1;

/// What has become of one pull request so far.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PullRequestStatus {
    pub opened_at: DateTime<Utc>,
    pub first_review_at: Option<DateTime<Utc>>,
    pub closed_at: Option<DateTime<Utc>>,
    pub merged: bool,
}

impl PullRequestStatus {
    /// A pull request that nobody has looked at has waited at least until `now`. Leaving it out
    /// would let a rule that everybody ignores run for ever.
    fn wait(&self, now: DateTime<Utc>) -> Duration {
        let until = self.first_review_at.or(self.closed_at).unwrap_or(now);
        (until - self.opened_at).to_std().unwrap_or_default()
    }
}

/// Why a brake engages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("{closed} of its last {of} pull requests were closed unmerged")]
    ClosedUnmerged { closed: usize, of: usize },
    #[error(
        "its pull requests wait {} for a first review (the median), and the baseline is {}",
        humantime::format_duration(Duration::from_secs(.median.as_secs())),
        humantime::format_duration(*.baseline)
    )]
    SlowReview { median: Duration, baseline: Duration },
}

/// Why a rule must brake, given its pull requests from oldest to newest.
pub fn judge(
    pulls: &[PullRequestStatus],
    baseline: Option<Duration>,
    now: DateTime<Utc>,
) -> Option<Cause> {
    let latest = &pulls[pulls.len().saturating_sub(WINDOW)..];
    let closed = latest.iter().filter(|pull| pull.closed_at.is_some() && !pull.merged).count();
    if closed > MAX_CLOSED_UNMERGED {
        return Some(Cause::ClosedUnmerged { closed, of: latest.len() });
    }
    let (median, baseline) =
        (median(latest.iter().map(|pull| pull.wait(now)).collect())?, baseline?);
    (median > baseline).then_some(Cause::SlowReview { median, baseline })
}

pub fn median(mut waits: Vec<Duration>) -> Option<Duration> {
    waits.sort_unstable();
    let upper = *waits.get(waits.len() / 2)?;
    let lower = waits[(waits.len() - 1) / 2];
    Some(lower + (upper - lower) / 2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::seconds;

    /// `m` was merged and `x` closed unmerged.
    fn closures(outcomes: &str) -> Option<Cause> {
        let pull = |c| PullRequestStatus {
            opened_at: seconds(0),
            first_review_at: None,
            closed_at: Some(seconds(1)),
            merged: c == 'm',
        };
        judge(&outcomes.chars().map(pull).collect::<Vec<_>>(), None, seconds(2))
    }

    #[test]
    fn two_of_ten_closed_unmerged_brake() {
        assert_eq!(closures(""), None);
        assert_eq!(closures("xmmmmmmmmm"), None);
        assert_eq!(closures("xx"), Some(Cause::ClosedUnmerged { closed: 2, of: 2 }));
        assert_eq!(closures("mxmmmmmmmmx"), Some(Cause::ClosedUnmerged { closed: 2, of: 10 }));
        assert_eq!(closures("xmmmmmmmmmx"), None);
    }

    #[test]
    fn slow_or_absent_reviews_brake() {
        let slow = |reviews: &[Option<i64>], now| {
            let pull = |at: &Option<i64>| PullRequestStatus {
                opened_at: seconds(0),
                first_review_at: at.map(seconds),
                closed_at: None,
                merged: false,
            };
            judge(
                &reviews.iter().map(pull).collect::<Vec<_>>(),
                Some(Duration::from_secs(100)),
                seconds(now),
            )
            .is_some()
        };
        assert!(!slow(&[Some(10), Some(100), Some(900)], 1000));
        assert!(slow(&[Some(10), Some(101), Some(900)], 1000));
        assert!(!slow(&[Some(50), Some(150)], 1000));
        assert!(!slow(&[Some(10), None, None], 100));
        assert!(slow(&[Some(10), None, None], 101));
    }
}
