//! What becomes of a proposal whose attempt failed: it waits, or it is dropped.

use std::time::Duration;

use airlock_domain::{ErrorCode, TaskId};
use airlock_forge::Error as ForgeError;
use airlock_proposal::Submission;
use airlock_proto::Fault;
use airlock_report::{Delayed, Dropped};
use airlock_store::column::Unreadable;
use airlock_store::fence::Blocked;
use airlock_store::queue::Backoff;
use chrono::{DateTime, TimeDelta, Utc};

use crate::error::{Error, Result};

/// With the pauses between them, these span an outage of three days.
const MAX_ATTEMPTS: u32 = 444;
/// These span a minute, which is longer than the forge's replicas lag.
const BRIEF_ATTEMPTS: u32 = 8;
const MAX_CUT_OFF: u32 = 20;
const BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_mins(10) };
/// Short, so that raising the cap takes effect soon.
const CAP_PAUSE: TimeDelta = TimeDelta::seconds(30);

#[derive(Debug, PartialEq)]
pub(super) enum PublishFailure {
    /// Waiting for a limit or a halt does not count as an attempt.
    Delay {
        delayed: Delayed,
        until: DateTime<Utc>,
        counts: bool,
    },
    Drop(Dropped),
}

/// The attempt that failed.
#[derive(Clone, Copy)]
pub(super) struct Attempt<'a> {
    pub(super) number: u32,
    /// Why the one before it failed.
    pub(super) delayed_by: Option<ErrorCode>,
    pub(super) task: &'a TaskId,
    pub(super) bot: &'a str,
}

/// Whether trying again may help.
enum Retry {
    Always,
    /// The forge is eventually consistent, and gives this error for what it has not seen yet too.
    Briefly,
    Never,
}

fn retry(error: &Error) -> Retry {
    match error {
        // A key that is being replaced, or a proxy's error page, should not cost a paid run.
        Error::Forge(
            ForgeError::Unauthorized { .. } | ForgeError::Malformed { .. } | ForgeError::Suspended,
        ) => Retry::Always,
        Error::Forge(
            ForgeError::NotFound { .. }
            | ForgeError::NotInstalled(_)
            | ForgeError::MissingPermission { .. }
            | ForgeError::Refused { .. }
            | ForgeError::InvalidBranch { .. }
            | ForgeError::NothingToMerge
            | ForgeError::CommitMissing(_)
            | ForgeError::WorkflowRefusal,
        ) => Retry::Briefly,
        _ if error.fault().is_retryable() => Retry::Always,
        _ => Retry::Never,
    }
}

impl PublishFailure {
    pub(super) fn of(error: &Error, attempt: Attempt<'_>, now: DateTime<Utc>) -> Self {
        let Attempt { number: attempts, delayed_by, task, bot } = attempt;
        let fault = error.fault();
        let (code, message) = (fault.code(), fault.message());
        let delay = |until, counts| Self::Delay {
            delayed: Delayed { reason: code, message: message.to_owned() },
            until,
            counts,
        };
        let drop = |code: ErrorCode, message: &str| {
            let message = format!(
                "{message} `airlock tasks diff {task}` prints the change, and `@{bot} retry` \
                 starts a new run on the current base."
            );
            Self::Drop(Dropped::new(code, message))
        };
        let may_retry = match retry(error) {
            Retry::Always => true,
            Retry::Briefly => attempts < BRIEF_ATTEMPTS || delayed_by != Some(code),
            Retry::Never => false,
        };
        match (error.retry_at(), code) {
            (Some(at), _) => delay(at.max(now + TimeDelta::seconds(1)), false),
            (_, ErrorCode::Halted) => delay(now + BACKOFF.longest, false),
            (_, ErrorCode::DailyCap) => delay(now + CAP_PAUSE, false),
            _ if !may_retry => drop(code, message),
            _ if attempts >= MAX_ATTEMPTS => {
                drop(ErrorCode::GaveUp, &format!("Publishing failed {attempts} times. {message}"))
            }
            _ => delay(now + BACKOFF.after(attempts.saturating_sub(1)), true),
        }
    }
}

/// Ends a proposal whose submission cannot be read, since no later attempt could read it either.
pub(super) fn require_readable(stored: &Result<Submission, Unreadable>) -> Result<&Submission> {
    stored.as_ref().map_err(|error| {
        Error::refused(ErrorCode::StoreRefused, format!("The proposal cannot be read: {error}."))
    })
}

/// Ends a proposal whose attempts never record a failure: each crashes its replica, or finds that
/// the base has moved again.
pub(super) fn require_attempts_left(attempts: u32, cut_off: u32) -> Result<()> {
    if cut_off >= MAX_CUT_OFF {
        return Err(Error::refused(
            ErrorCode::GaveUp,
            "Publisher was cut off each time that it tried.",
        ));
    }
    if attempts > MAX_ATTEMPTS {
        return Err(Error::refused(ErrorCode::GaveUp, "Publishing was tried too many times."));
    }
    Ok(())
}

pub(super) fn blocked(why: Blocked) -> Error {
    match why {
        Blocked::Halted => Fault::transient(
            ErrorCode::Halted,
            "Airlock is halted. Publishing goes on when an operator resumes it.",
        )
        .into(),
        Blocked::Cancelled => Error::refused(ErrorCode::Stopped, "The run was stopped."),
    }
}

#[cfg(test)]
mod tests {
    use airlock_forge::Error::{Ambiguous, NothingToMerge, PrefixTaken, RateLimited, Unauthorized};

    use super::*;

    const NOW: DateTime<Utc> = DateTime::UNIX_EPOCH;

    fn after(error: impl Into<Error>, attempts: u32) -> Result<(i64, bool), Dropped> {
        let (task, delayed_by) = (&"7-abc".parse().unwrap(), Some(NothingToMerge.code()));
        let attempt = Attempt { number: attempts, delayed_by, task, bot: "bot" };
        match PublishFailure::of(&error.into(), attempt, NOW) {
            PublishFailure::Delay { until, counts, .. } => {
                Ok(((until - NOW).num_seconds(), counts))
            }
            PublishFailure::Drop(dropped) => Err(dropped),
        }
    }

    #[test]
    fn a_limit_or_a_halt_delays_however_often_it_comes() {
        let retry_at = NOW + TimeDelta::hours(1);
        assert_eq!(
            after(RateLimited { forge: "GitHub", retry_at }, MAX_ATTEMPTS),
            Ok((3600, false))
        );
        assert_eq!(after(blocked(Blocked::Halted), MAX_ATTEMPTS), Ok((600, false)));
        assert_eq!(after(Fault::transient(ErrorCode::DailyCap, ""), MAX_ATTEMPTS), Ok((30, false)));
    }

    #[test]
    fn a_transient_fault_is_retried_a_bounded_number_of_times() {
        let lost =
            || Ambiguous { forge: "GitHub", call: "git push".into(), cause: "timed out".into() };
        assert_eq!(after(lost(), 2), Ok((1, true)));
        assert_eq!(after(lost(), MAX_ATTEMPTS - 1), Ok((600, true)));
        assert_eq!(after(lost(), MAX_ATTEMPTS).unwrap_err().reason, ErrorCode::GaveUp);
        assert_eq!(
            after(Unauthorized { forge: "GitHub", reason: "bad key".into() }, 2),
            Ok((1, true))
        );
        let waited: i64 = (1..MAX_ATTEMPTS).map(|number| after(lost(), number).unwrap().0).sum();
        assert_eq!(waited / 3600, 72);
        assert!(require_attempts_left(MAX_ATTEMPTS, MAX_CUT_OFF - 1).is_ok());
        assert!(require_attempts_left(MAX_ATTEMPTS + 1, 0).is_err());
        assert!(require_attempts_left(1, MAX_CUT_OFF).is_err());
    }

    #[test]
    fn a_refusal_that_github_may_take_back_is_believed_after_a_minute() {
        assert_eq!(after(NothingToMerge, BRIEF_ATTEMPTS - 1), Ok((32, true)));
        assert_eq!(
            after(NothingToMerge, BRIEF_ATTEMPTS).unwrap_err().reason,
            ErrorCode::NothingToMerge
        );
        // The attempts before it failed for another reason.
        assert_eq!(after(ForgeError::WorkflowRefusal, 100), Ok((600, true)));
    }

    #[test]
    fn a_refusal_drops_at_once_and_says_what_to_do() {
        let dropped = after(PrefixTaken, 1).unwrap_err();
        assert_eq!(dropped.reason, ErrorCode::BranchPrefixTaken);
        assert!(dropped.message.contains("`airlock tasks diff 7-abc`"));
        assert!(dropped.message.contains("`@bot retry`"));
        assert_eq!(after(blocked(Blocked::Cancelled), 1).unwrap_err().reason, ErrorCode::Stopped);
    }

    #[test]
    fn an_unreadable_submission_is_dropped_at_once() {
        let error = require_readable(&Err(Unreadable::NoVersion)).err().unwrap();
        assert_eq!(error.fault().code(), ErrorCode::StoreRefused);
        let task = "7-abc".parse().unwrap();
        let first = Attempt { number: 1, delayed_by: None, task: &task, bot: "airlock" };
        assert!(matches!(PublishFailure::of(&error, first, Utc::now()), PublishFailure::Drop(_)));
    }
}
