//! Asks GitHub to send again what ingest missed. GitHub never does so by itself.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use airlock_domain::RepoId;
use airlock_github::{Delivery, Error as GitHub};
use airlock_policy::webhook;
use chrono::{TimeDelta, Utc};
use sqlx::PgPool;

use super::cursor::Cursor;
use crate::context::Context;
use crate::error::Result;

/// How long GitHub keeps a delivery.
const KEPT: TimeDelta = TimeDelta::days(3);
/// An attempt can show in the log later than ones that began after it.
const OVERLAP: TimeDelta = TimeDelta::minutes(2);
/// The pause doubles each time, so at the default interval these span a day and a half.
const MAX_ATTEMPTS: i32 = 12;
const MAX_PER_ROUND: usize = 100;

pub(super) async fn round_if_due(cx: &Context, starting: bool) -> sqlx::Result<()> {
    let config = cx.config.get();
    match Cursor::take(&cx.pool, "deliveries".to_owned(), config.gate.lease, starting).await? {
        Some(cursor) => cursor.run(config.github.poll_interval, round(cx, &cursor)).await,
        None => Ok(()),
    }
}

async fn round(cx: &Context, cursor: &Cursor) -> Result<Duration> {
    let config = cx.config.get();
    let interval = config.github.poll_interval;
    let since = cursor.done_before.unwrap_or_default().max(Utc::now() - KEPT);
    let log = cx.app.deliveries(since).await?;
    remember(&cx.pool, &Sorted::of(&log, |repo| config.repo(repo).is_some())).await?;
    if let Some(newest) = log.iter().map(|delivery| delivery.delivered_at).max() {
        cursor.save(since.max(newest - OVERLAP), None).await?;
    }

    let mut redelivered = 0;
    while redelivered < MAX_PER_ROUND
        && let Some((guid, delivery, attempts)) = next_due(&cx.pool, interval).await?
    {
        if attempts == MAX_ATTEMPTS {
            tracing::warn!(guid, "asking for a delivery for the last time");
        }
        match cx.app.redeliver(delivery.cast_unsigned()).await {
            Ok(()) => {}
            Err(error @ (GitHub::NotFound { .. } | GitHub::Refused { .. })) => {
                tracing::warn!(guid, %error, "GitHub will not send a delivery again");
            }
            Err(error) => return Err(error.into()),
        }
        redelivered += 1;
    }
    tracing::info!(redelivered, "looked for failed deliveries");
    Ok(interval)
}

/// A stretch of the log, by GUID.
#[derive(Debug, Default, PartialEq, Eq)]
struct Sorted<'a> {
    arrived: BTreeSet<&'a str>,
    /// What matters to Airlock and has no success, with its first attempt.
    failed: BTreeMap<&'a str, i64>,
}

impl<'a> Sorted<'a> {
    /// `log` is newest first.
    fn of(log: &'a [Delivery], is_listed: impl Fn(RepoId) -> bool) -> Self {
        let matters = |it: &&Delivery| {
            it.repository_id.is_some_and(&is_listed)
                && it.action.as_ref().is_some_and(|action| webhook::is_read(&it.event, action))
        };
        let arrived: BTreeSet<_> =
            log.iter().filter(|it| it.succeeded()).map(|it| it.guid.as_str()).collect();
        let mut failed = BTreeMap::new();
        for it in log.iter().filter(matters).filter(|it| !arrived.contains(it.guid.as_str())) {
            failed.insert(it.guid.as_str(), it.id.cast_signed());
        }
        Self { arrived, failed }
    }
}

/// A row outlives GitHub's log, so an event whose attempts are used up never gets new ones.
async fn remember(pool: &PgPool, sorted: &Sorted<'_>) -> sqlx::Result<()> {
    sqlx::query(
        "with over as (
             delete from redeliveries where guid = any($1) or found_at < now() - interval '7 days')
         insert into redeliveries (guid, delivery_id)
         select * from unnest($2::text[], $3::bigint[]) on conflict do nothing",
    )
    .bind(sorted.arrived.iter().copied().collect::<Vec<_>>())
    .bind(sorted.failed.keys().copied().collect::<Vec<_>>())
    .bind(sorted.failed.values().copied().collect::<Vec<_>>())
    .execute(pool)
    .await
    .map(drop)
}

/// Counts an attempt for the oldest event that is due one.
async fn next_due(pool: &PgPool, interval: Duration) -> sqlx::Result<Option<(String, i64, i32)>> {
    sqlx::query_as(
        "update redeliveries
         set attempts = attempts + 1, due_at = now() + make_interval(secs => $1 * 2 ^ attempts)
         where guid = (
             select guid from redeliveries
             where due_at <= now() and attempts < $2 and found_at > now() - interval '3 days'
             order by delivery_id limit 1)
         returning guid, delivery_id, attempts",
    )
    .bind(interval.as_secs_f64())
    .bind(MAX_ATTEMPTS)
    .fetch_optional(pool)
    .await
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
            redelivery: false,
            status_code,
            event: "issue_comment".into(),
            action: Some("created".into()),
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
            Delivery { action: Some("edited".into()), ..attempt(3, "edit", 0) },
            Delivery { event: "star".into(), ..attempt(2, "star", 0) },
            Delivery { repository_id: Some(RepoId::github(2)), ..attempt(1, "unlisted", 0) },
        ];
        let sorted = Sorted::of(&log, |repo| repo == RepoId::github(1));
        assert_eq!(sorted, Sorted { arrived: ["mended"].into(), failed: [("lost", 4)].into() });
    }

    #[tokio::test]
    async fn attempts_wait_their_turn_and_end_with_a_success_or_the_limit() {
        let (_server, pool) = database().await;
        let next = async |interval| next_due(&pool, interval).await.unwrap();
        let failed = [("slow", 1), ("lost", 2), ("mended", 3)].into();
        remember(&pool, &Sorted { failed, ..Sorted::default() }).await.unwrap();
        assert_eq!(next(Duration::from_hours(1)).await, Some(("slow".into(), 1, 1)));
        let later = Sorted { arrived: ["mended"].into(), failed: [("lost", 9)].into() };
        for attempt in 1..=MAX_ATTEMPTS {
            assert_eq!(next(Duration::ZERO).await, Some(("lost".into(), 2, attempt)));
            remember(&pool, &later).await.unwrap();
        }
        assert_eq!(next(Duration::ZERO).await, None);
    }
}
