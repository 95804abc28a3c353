//! Deliveries that wait to be acted on, under leases. There are three lanes so that a stop never
//! waits for GitHub, and a request never waits for a model.

use std::time::Duration;

use airlock_proto::Fault;
use airlock_runtime::telemetry::continuing;
use airlock_store::Signal;
use airlock_store::audit::Entry;
use serde_json::json;
use tracing::Instrument as _;

use super::case;
use crate::context::{Error, GATE, Gate, Result};

const LONGEST_BACKOFF: Duration = Duration::from_mins(5);

/// The oldest due delivery of a repository picked at random, so that none starves another.
const LEASE_NEXT: &str = "
    update deliveries set due_at = now() + $3, attempts = attempts + 1
    where state = $1 and due_at <= now() and id = (
        select next.id from unnest($2::text[]) repo (id) cross join lateral (
            select id from deliveries d
            where state in ('urgent', 'ordered', 'assess') and state = $1 and repository_id = repo.id and due_at <= now()
                and ($1 <> 'ordered' or not exists (select from deliveries e
                    where e.state = 'ordered' and e.repository_id = repo.id and e.thread = d.thread and e.id < d.id))
            order by id limit 1) next
        order by random() limit 1)
    returning id, guid, event, body, traceparent, attempts, state as lane,
        received_at > now() - interval '1 minute' as is_fresh";

#[derive(Debug, Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub(super) enum Lane {
    /// Only stops work, so it needs no confirmation.
    Urgent,
    /// One at a time on each thread, in order of arrival.
    Ordered,
    Assess,
}

impl Lane {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Urgent => "urgent",
            Self::Ordered => "ordered",
            Self::Assess => "assess",
        }
    }

    fn concurrency(self) -> usize {
        match self {
            Self::Urgent | Self::Assess => 4,
            Self::Ordered => 8,
        }
    }
}

#[derive(sqlx::FromRow)]
pub(super) struct Delivery {
    pub(super) id: i64,
    pub(super) guid: String,
    pub(super) event: String,
    pub(super) body: Vec<u8>,
    traceparent: String,
    /// This one included.
    pub(super) attempts: i32,
    pub(super) lane: Lane,
    /// GitHub's API may not show yet what it tells of.
    pub(super) is_fresh: bool,
}

/// What is left to do with a delivery.
pub(super) enum Next {
    Finished,
    MoveTo(Lane),
    /// Nothing failed, but the time is not right.
    Wait(Duration),
}

pub(super) async fn work(gate: &Gate, lane: Lane) {
    gate.worker(lane.as_str(), lane.concurrency(), |signal| signal == Signal::Lane)
        .run(|| take(gate, lane))
        .await;
}

async fn take(gate: &Gate, lane: Lane) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let config = gate.config.get();
    let repos: Vec<_> = config.repos.iter().map(|repo| repo.id).collect();
    let lease = whole_millis(config.gate.lease);
    let delivery: Option<Delivery> = sqlx::query_as(LEASE_NEXT)
        .bind(lane)
        .bind(repos)
        .bind(lease)
        .fetch_optional(&gate.pool)
        .await?;
    Ok(delivery.map(|delivery| {
        let span = continuing(
            &delivery.traceparent,
            tracing::info_span!("delivery", delivery = delivery.guid),
        );
        handle(gate.clone(), delivery, lease).instrument(span)
    }))
}

async fn handle(gate: Gate, delivery: Delivery, lease: Duration) -> Result<()> {
    let keep_lease = async {
        loop {
            tokio::time::sleep(lease / 3).await;
            // If this fails, another replica repeats the case, and only one of the two can finish it.
            _ = reschedule(&gate, &delivery, delivery.lane, lease, delivery.attempts).await;
        }
    };
    let outcome = tokio::select! {
        outcome = case::handle(&gate, &delivery) => outcome,
        never = keep_lease => never,
    };
    match outcome {
        Ok(Next::Finished) => Ok(()),
        Ok(Next::MoveTo(lane)) => {
            reschedule(&gate, &delivery, lane, Duration::ZERO, 0).await?;
            Ok(Signal::Lane.send(&gate.pool).await?)
        }
        Ok(Next::Wait(wait)) => {
            reschedule(&gate, &delivery, delivery.lane, wait, delivery.attempts - 1).await
        }
        Err(Error(fault)) if fault.is_retryable() => {
            tracing::warn!(%fault, delivery.attempts, "a delivery will be tried again");
            reschedule(
                &gate,
                &delivery,
                delivery.lane,
                backoff(delivery.attempts),
                delivery.attempts,
            )
            .await
        }
        Err(Error(fault)) => set_aside(&gate, &delivery, &fault).await,
    }
}

fn backoff(attempts: i32) -> Duration {
    (Duration::from_millis(250) * (1 << attempts.clamp(0, 16))).min(LONGEST_BACKOFF)
}

/// An interval in Postgres has no room for nanoseconds.
fn whole_millis(duration: Duration) -> Duration {
    Duration::new(duration.as_secs(), duration.subsec_millis() * 1_000_000)
}

async fn reschedule(
    gate: &Gate,
    delivery: &Delivery,
    lane: Lane,
    wait: Duration,
    attempts: i32,
) -> Result<()> {
    sqlx::query("update deliveries set state = $3, due_at = now() + $4, attempts = $5 where id = $1 and state = $2")
        .bind(delivery.id)
        .bind(delivery.lane)
        .bind(lane)
        .bind(whole_millis(wait))
        .bind(attempts)
        .execute(&gate.pool)
        .await?;
    Ok(())
}

async fn set_aside(gate: &Gate, delivery: &Delivery, fault: &Fault) -> Result<()> {
    tracing::error!(%fault, "a delivery was set aside");
    airlock_runtime::metrics::DELIVERIES.count(["rejected"]);
    let reason = format!("{}: {}", fault.code(), fault.message());
    let mut tx = gate.pool.begin().await?;
    sqlx::query("update deliveries set state = 'set-aside', verdict = 'rejected', reason = $3 where id = $1 and state = $2")
        .bind(delivery.id)
        .bind(delivery.lane)
        .bind(airlock_store::column::text(&reason))
        .execute(&mut *tx)
        .await?;
    let details = json!({"delivery": delivery.guid, "event": delivery.event, "reason": reason});
    gate.audit.write(&mut *tx, Entry::new(GATE, "decision", "rejected").details(details)).await?;
    Ok(tx.commit().await?)
}
