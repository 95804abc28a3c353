//! Asks the forge to send again what ingest missed, which it never does by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use airlock_domain::RepoId;
use airlock_forge::{Delivery, DeliveryLog, Error as ForgeError};
use airlock_store::queue::Backoff;
use airlock_store::tables::cursors::{self, Cursor, Source};
use airlock_store::tables::redeliveries::{self, Redelivery};
use chrono::{TimeDelta, Utc};
use sqlx::PgPool;

use super::round;
use crate::context::Context;
use crate::error::Result;

/// How long GitHub keeps a delivery.
const LOG_RETENTION: TimeDelta = TimeDelta::days(3);
/// An attempt can show in the log later than ones that began after it.
const OVERLAP: TimeDelta = TimeDelta::minutes(2);
/// The pause doubles each time, so at the default interval these span a day and a half.
const MAX_ATTEMPTS: u32 = 12;
const MAX_PER_ROUND: usize = 100;

pub(super) async fn round_if_due(cx: &Context, starting: bool) -> sqlx::Result<()> {
    // Only one cursor is stored for delivery logs, so only the first forge that has a log is read.
    let Some(source) = cx.forges.all().find_map(|forge| forge.delivery_log()) else {
        return Ok(());
    };
    let config = cx.config.get();
    let (lease, interval) = (config.gate.lease, config.github.poll_interval);
    match cursors::lease(&cx.pool, Source::DeliveryLog, lease, starting).await? {
        Some(cursor) => {
            round::run(&cx.pool, &cursor, lease, interval, recover(cx, source, &cursor)).await
        }
        None => Ok(()),
    }
}

async fn recover(cx: &Context, source: &dyn DeliveryLog, cursor: &Cursor) -> Result<Duration> {
    let config = cx.config.get();
    let interval = config.github.poll_interval;
    let since = cursor.done_before.unwrap_or_default().max(Utc::now() - LOG_RETENTION);
    let log = source.deliveries(since).await?;
    let Outcomes { arrived, failed } = Outcomes::of(&log, |repo| config.repo(repo).is_some());
    redeliveries::update(&cx.pool, &arrived, &failed).await?;
    if let Some(newest) = log.iter().map(|delivery| delivery.delivered_at).max() {
        cursor.save(&cx.pool, since.max(newest - OVERLAP), None).await?;
    }

    let mut redelivered = 0;
    while redelivered < MAX_PER_ROUND
        && let Some(Redelivery { guid, delivery_id, attempts }) =
            take_next(&cx.pool, interval).await?
    {
        if attempts == MAX_ATTEMPTS {
            tracing::warn!(guid, "asking for a delivery for the last time");
        }
        match source.redeliver(delivery_id).await {
            Ok(()) => {}
            Err(error @ (ForgeError::NotFound { .. } | ForgeError::Refused { .. })) => {
                tracing::warn!(guid, %error, "GitHub will not send a delivery again");
            }
            Err(error) => return Err(error.into()),
        }
        redelivered += 1;
    }
    tracing::info!(redelivered, "looked for failed deliveries");
    Ok(interval)
}

/// What became of each GUID in a part of the log.
#[derive(Debug, PartialEq, Eq)]
struct Outcomes<'a> {
    arrived: BTreeSet<&'a str>,
    /// What matters to Airlock and has no success, with its first attempt.
    failed: BTreeMap<&'a str, u64>,
}

impl<'a> Outcomes<'a> {
    /// `log` is newest first.
    fn of(log: &'a [Delivery], is_listed: impl Fn(RepoId) -> bool) -> Self {
        let matters = |it: &&Delivery| it.is_handled && it.repository_id.is_some_and(&is_listed);
        let arrived: BTreeSet<_> =
            log.iter().filter(|it| it.succeeded()).map(|it| it.guid.as_str()).collect();
        let mut failed = BTreeMap::new();
        for it in log.iter().filter(matters).filter(|it| !arrived.contains(it.guid.as_str())) {
            failed.insert(it.guid.as_str(), it.id);
        }
        Self { arrived, failed }
    }
}

/// Counts an attempt for the oldest webhook that is due one.
async fn take_next(pool: &PgPool, interval: Duration) -> sqlx::Result<Option<Redelivery>> {
    let Some(due) = redeliveries::next_due(pool, MAX_ATTEMPTS).await? else { return Ok(None) };
    let backoff = Backoff { first: interval, longest: Duration::MAX };
    redeliveries::count_attempt(pool, &due.guid, backoff.after(due.attempts)).await?;
    Ok(Some(Redelivery { attempts: due.attempts + 1, ..due }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{database, time};

    fn attempt(id: u64, guid: &str, status_code: u16) -> Delivery {
        Delivery {
            id,
            guid: guid.into(),
            delivered_at: time(0),
            status_code,
            is_handled: true,
            repository_id: Some(RepoId::github(1)),
        }
    }

    #[test]
    fn only_what_never_arrived_and_would_be_read_is_wanted() {
        let log = [
            attempt(7, "mended", 202),
            attempt(6, "lost", 0),
            attempt(5, "mended", 503),
            attempt(4, "lost", 500),
            Delivery { is_handled: false, ..attempt(2, "star", 0) },
            Delivery { repository_id: Some(RepoId::github(2)), ..attempt(1, "unlisted", 0) },
        ];
        let outcomes = Outcomes::of(&log, |repo| repo == RepoId::github(1));
        assert_eq!(outcomes, Outcomes { arrived: ["mended"].into(), failed: [("lost", 4)].into() });
    }

    #[tokio::test]
    async fn attempts_back_off_and_end_with_a_success_or_the_limit() {
        let (_server, pool) = database().await;
        let next = async |interval| take_next(&pool, interval).await.unwrap();
        let due = |guid: &str, delivery_id, attempts| {
            Some(Redelivery { guid: guid.into(), delivery_id, attempts })
        };
        let failed = [("slow", 1), ("lost", 2), ("mended", 3)].into();
        redeliveries::update(&pool, &BTreeSet::new(), &failed).await.unwrap();
        assert_eq!(next(Duration::from_hours(1)).await, due("slow", 1, 1));
        let (arrived, failed) = (["mended"].into(), [("lost", 9)].into());
        for attempt in 1..=MAX_ATTEMPTS {
            assert_eq!(next(Duration::ZERO).await, due("lost", 2, attempt));
            redeliveries::update(&pool, &arrived, &failed).await.unwrap();
        }
        assert_eq!(next(Duration::ZERO).await, None);
    }
}
