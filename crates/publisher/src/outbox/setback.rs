//! What becomes of a proposal whose attempt failed: it waits, or it is dropped.

use airlock_github::Error::{Malformed, Unauthorized};
use airlock_proto::Fault;
use airlock_proto::v1::outcome::{Delayed, Dropped};
use airlock_store::fence::Blocked;
use chrono::{DateTime, TimeDelta, Utc};

use crate::error::{Error, Result};
use crate::proposals;

pub(super) const DAILY_CAP: &str = "daily-cap";
pub(super) const STOPPED: &str = "stopped";
const HALTED: &str = "halted";
const GAVE_UP: &str = "gave-up";

/// With the pauses between them, these span an outage of about an hour and a half.
const MAX_ATTEMPTS: i32 = 20;
const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(10);
/// Soon enough that raising the cap is felt.
const CAP_PAUSE: TimeDelta = TimeDelta::seconds(30);

#[derive(Debug, PartialEq)]
pub(super) enum Setback {
    /// Waiting for a limit or a halt does not count as an attempt.
    Delay {
        told: Delayed,
        until: DateTime<Utc>,
        counts: bool,
    },
    Drop(Dropped),
}

impl Setback {
    pub(super) fn of(error: &Error, attempts: i32, bot: &str, now: DateTime<Utc>) -> Self {
        let fault = error.fault();
        let (code, message) = (fault.code(), fault.message());
        let delay = |until, counts| Self::Delay {
            told: Delayed { reason: code.to_owned(), message: message.to_owned() },
            until,
            counts,
        };
        let drop = |code, message: &str| {
            let message = format!("{message} `@{bot} retry` starts a new run on the current base.");
            Self::Drop(proposals::dropped(code, message))
        };
        // A key that is being replaced, or a proxy's error page, should not cost a paid run.
        let may_pass = fault.is_retryable()
            || matches!(error, Error::GitHub(Unauthorized(_) | Malformed { .. }));
        match (error.retry_at(), code) {
            (Some(at), _) => delay(at.max(now + TimeDelta::seconds(1)), false),
            (_, HALTED) => delay(now + LONGEST_PAUSE, false),
            (_, DAILY_CAP) => delay(now + CAP_PAUSE, false),
            _ if !may_pass => drop(code, message),
            _ if attempts >= MAX_ATTEMPTS => {
                drop(GAVE_UP, &format!("Publishing failed {attempts} times. {message}"))
            }
            _ => {
                let pause = TimeDelta::milliseconds(250 << attempts.clamp(0, MAX_ATTEMPTS));
                delay(now + pause.min(LONGEST_PAUSE), true)
            }
        }
    }
}

/// Ends a proposal whose attempts never get as far as failing, because each kills its replica.
pub(super) fn require_attempts_left(attempts: i32) -> Result<()> {
    match attempts > MAX_ATTEMPTS {
        true => Err(Error::refused(GAVE_UP, "Publisher was cut off each time that it tried.")),
        false => Ok(()),
    }
}

pub(super) fn blocked(why: Blocked) -> Error {
    match why {
        Blocked::Halted => Fault::passing(
            HALTED,
            "Airlock is halted. Publishing goes on when an operator resumes it.",
        )
        .into(),
        Blocked::Cancelled => Error::refused(STOPPED, "The run was stopped."),
    }
}

#[cfg(test)]
mod tests {
    use airlock_github::Error::{Ambiguous, RateLimited, WorkflowRefusal};

    use super::*;

    const NOW: DateTime<Utc> = DateTime::UNIX_EPOCH;

    fn after(error: impl Into<Error>, attempts: i32) -> Result<(i64, bool), Dropped> {
        match Setback::of(&error.into(), attempts, "bot", NOW) {
            Setback::Delay { until, counts, .. } => Ok(((until - NOW).num_seconds(), counts)),
            Setback::Drop(dropped) => Err(dropped),
        }
    }

    #[test]
    fn a_limit_or_a_halt_delays_however_often_it_comes() {
        let retry_at = NOW + TimeDelta::hours(1);
        assert_eq!(after(RateLimited { retry_at }, MAX_ATTEMPTS), Ok((3600, false)));
        assert_eq!(after(blocked(Blocked::Halted), MAX_ATTEMPTS), Ok((600, false)));
        assert_eq!(after(Fault::passing(DAILY_CAP, ""), MAX_ATTEMPTS), Ok((30, false)));
    }

    #[test]
    fn a_passing_fault_is_retried_a_bounded_number_of_times() {
        let lost = || Ambiguous { call: "git push".into(), cause: "timed out".into() };
        assert_eq!(after(lost(), 2), Ok((1, true)));
        assert_eq!(after(lost(), MAX_ATTEMPTS - 1), Ok((600, true)));
        assert_eq!(after(lost(), MAX_ATTEMPTS).unwrap_err().reason, GAVE_UP);
        assert_eq!(after(Unauthorized("bad key".into()), 2), Ok((1, true)));
        assert!(require_attempts_left(MAX_ATTEMPTS).is_ok());
        assert!(require_attempts_left(MAX_ATTEMPTS + 1).is_err());
    }

    #[test]
    fn a_refusal_drops_at_once_and_says_what_to_do() {
        let dropped = after(WorkflowRefusal, 1).unwrap_err();
        assert_eq!(dropped.reason, "workflow-refusal");
        assert!(dropped.message.contains("`@bot retry`"));
        assert_eq!(after(blocked(Blocked::Cancelled), 1).unwrap_err().reason, STOPPED);
    }
}
