//! The first look at new deliveries, many at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use airlock_config::Config;
use airlock_domain::{ErrorCode, Thread, text};
use airlock_policy::Access;
use airlock_policy::admission::{Decision, decide};
use airlock_policy::event::{Ignored, Verdict};
use airlock_policy::webhook::{self, Reading};
use airlock_proto::Fault;
use airlock_store::Signal;
use airlock_store::audit::Entry;
use airlock_store::column::{self, count};
use serde_json::json;

use super::lanes::Lane;
use crate::context::{GATE, Gate, Result, Tx};

/// One replica reads at a time, so that a thread's deliveries enter their lane in order.
const TURN: i64 = 0x4149_0003_0000_0000;

/// Fewer arrivals than this during one batch are no flood.
const FLOOD: i64 = 50;
/// In a flood, how many times as long as it has worked triage rests, and the longest rest.
const REST: (u32, Duration) = (6, Duration::from_millis(500));
/// The oldest of each queue, in equal shares, so that one repository's flood holds up no other.
/// Up to 200 deliveries, and no more than fit in 16 MiB beyond the first. With `=` for `between`,
/// the planner may walk the primary key through every finished row.
const BATCH: &str = "
    with recursive queues (name) as (
        select min(queue) from deliveries where state = 'new'
        union all
        select (select min(queue) from deliveries where state = 'new' and queue > name)
        from queues where name is not null
    ), heads as (
        select head.*, row_number() over (partition by name order by id) as turn
        from queues cross join lateral (
            select id, guid, event, body from deliveries
            where state = 'new' and queue between name and name order by queue, id
            limit (select 200 / greatest(count(name), 1) + 1 from queues)) head
        order by turn, id limit 200
    )
    select id, guid, event, body from (
        select *, sum(octet_length(body)) over (order by turn, id) - octet_length(body) as before
        from heads
    ) sized where before < 16 << 20 order by id";

/// A purge may have set some aside meanwhile. With `=`, the planner may read every new row.
const FILE: &str = "
    update deliveries d
    set state = s.state, repository_id = s.repo, thread = s.thread, verdict = s.verdict, reason = s.reason
    from unnest($1::bigint[], $2::text[], $3::text[], $4::bigint[], $5::text[], $6::text[])
        as s (id, state, repo, thread, verdict, reason)
    where d.id = any ($1) and d.id = s.id and d.state is not distinct from 'new'";

#[derive(sqlx::FromRow)]
struct Stored {
    id: i64,
    guid: String,
    event: String,
    body: Vec<u8>,
}

enum Sorted {
    Ignored(Ignored),
    Unreadable(String),
    Waits(Lane, Thread),
}

pub(super) async fn work(gate: &Gate) {
    gate.worker("triage", 1, |signal| signal == Signal::Stored).run(|| take(gate)).await;
}

async fn take(gate: &Gate) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let mut tx = gate.pool.begin().await?;
    sqlx::query("select pg_advisory_xact_lock($1)").bind(TURN).execute(&mut *tx).await?;
    let (began, newest_before) = (Instant::now(), newest(&mut *tx).await?);
    let batch: Vec<Stored> = sqlx::query_as(BATCH).fetch_all(&mut *tx).await?;
    let (gate, size) = (gate.clone(), batch.len() as i64);
    Ok((size > 0).then_some(async move {
        triage(&gate, tx, batch).await?;
        // GitHub gives up on a delivery that ingest is slow to take, while a stored one can wait. So
        // when they come about as fast as they can be read, Postgres is left mostly to ingest.
        if newest(&gate.pool).await? - newest_before > (size / 2).max(FLOOD) {
            tokio::time::sleep((began.elapsed() * REST.0).min(REST.1)).await;
        }
        Ok(())
    }))
}

async fn newest(db: impl sqlx::PgExecutor<'_>) -> Result<i64> {
    Ok(sqlx::query_scalar("select coalesce(max(id), 0) from deliveries").fetch_one(db).await?)
}

async fn triage(gate: &Gate, mut tx: Tx, batch: Vec<Stored>) -> Result<()> {
    let config = gate.config.get();
    let sort_all = move || {
        batch.into_iter().map(|stored| (sort_alone(&stored, &config), stored)).collect::<Vec<_>>()
    };
    let sorted = tokio::task::spawn_blocking(sort_all)
        .await
        .map_err(|error| Fault::passing(ErrorCode::ShuttingDown, error.to_string()))?;
    let (mut ids, mut states, mut repos, mut threads) = (vec![], vec![], vec![], vec![]);
    let (mut verdicts, mut reasons, mut decisions) = (vec![], vec![], vec![]);
    for (sorted, Stored { id, guid, event, .. }) in sorted {
        let (state, thread, verdict) = match sorted {
            Sorted::Ignored(reason) => {
                ("done", None, Some((Verdict::Ignored, reason.as_str().to_owned())))
            }
            Sorted::Waits(lane, thread) => (lane.as_str(), Some(thread), None),
            Sorted::Unreadable(cause) => {
                tracing::warn!(delivery = guid, event, "an unreadable delivery was set aside");
                (
                    "set-aside",
                    None,
                    Some((Verdict::Rejected, format!("unreadable: {}", text::head(&cause, 300)))),
                )
            }
        };
        ids.push(id);
        states.push(state);
        repos.push(thread.map(|thread| thread.repo));
        threads.push(thread.map(|thread| count(thread.number)));
        verdicts.push(verdict.as_ref().map(|(verdict, _)| verdict.as_str()));
        reasons.push(verdict.as_ref().map(|(_, reason)| column::text(reason).to_string()));
        if let Some((verdict, reason)) = verdict {
            airlock_runtime::metrics::DELIVERIES.count([verdict.as_str()]);
            let details = json!({"delivery": guid, "event": event, "reason": reason});
            decisions.push(Entry::new(GATE, "decision", verdict.as_str()).details(details));
        }
    }
    let file = sqlx::query(FILE).bind(ids).bind(states).bind(repos).bind(&threads);
    file.bind(verdicts).bind(reasons).execute(&mut *tx).await?;
    if !decisions.is_empty() {
        gate.audit.write_all(&mut *tx, decisions).await?;
    }
    if threads.iter().any(Option::is_some) {
        Signal::Lane.send(&mut *tx).await?;
    }
    Ok(tx.commit().await?)
}

/// Whatever one delivery does to a parser, the next must still be read.
fn sort_alone(stored: &Stored, config: &Config) -> Sorted {
    catch_unwind(AssertUnwindSafe(|| sort(stored, config)))
        .unwrap_or_else(|_| Sorted::Unreadable("a parser failed".to_owned()))
}

fn sort(stored: &Stored, config: &Config) -> Sorted {
    let event = match webhook::read(&stored.event, &stored.body) {
        Ok(Reading::Event(event)) => event,
        Ok(Reading::Ignored(reason)) => return Sorted::Ignored(reason),
        Err(unreadable) => return Sorted::Unreadable(unreadable.to_string()),
    };
    let Some(policy) = config.policy_of(event.thread.repo) else {
        return Sorted::Ignored(Ignored::UnlistedRepository);
    };
    let decision = |access| decide(&event, policy, &config.github.bot, access);
    let lane = match decision(Access::Unknown) {
        Decision::Closed => Lane::Urgent,
        Decision::Obey(_, command) if command.only_stops_work() => Lane::Urgent,
        // Only GitHub knows whether the sender may write. What even a writer could not do is finished here.
        certain => {
            match if policy.allow_write_access { decision(Access::Write) } else { certain } {
                Decision::Ignore(reason) => return Sorted::Ignored(reason),
                Decision::Assess(_) => Lane::Assess,
                _ => Lane::Ordered,
            }
        }
    };
    Sorted::Waits(lane, event.thread)
}
