//! Deliveries that arrive while a commit is under way share the next one. None waits for company.

use std::hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{timeout, timeout_at};

use crate::refusal::Refusal;
use crate::wake::Waker;
use crate::webhook::{ANSWER_WITHIN, VerifiedWebhook};

/// One can send while the other waits for the disk.
const WRITERS: u32 = 2;
/// One more, so that busy writers do not fail the health check.
pub(crate) const CONNECTIONS: u32 = WRITERS + 1;
const BATCH: usize = 128;

struct Pending {
    webhook: VerifiedWebhook,
    traceparent: String,
    stored: oneshot::Sender<()>,
}

#[derive(Clone)]
pub(crate) struct Store(Arc<[mpsc::Sender<Pending>]>);

impl Store {
    pub(crate) fn start(pool: &PgPool, waker: &Waker) -> Self {
        let start_writer = |_| {
            let (sender, queue) = mpsc::channel(BATCH);
            tokio::spawn(write(queue, pool.clone(), waker.clone()));
            sender
        };
        Self((0..WRITERS).map(start_writer).collect())
    }

    /// Succeeds only once Postgres has committed this delivery, or an earlier one with its GUID.
    pub(crate) async fn keep(&self, webhook: VerifiedWebhook) -> Result<(), Refusal> {
        // A GUID always goes to the same writer, so two batches never wait for each other.
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&webhook.guid);
        let writer = &self.0[hash as usize % self.0.len()];
        let (answer_by, traceparent) =
            (webhook.answer_by, airlock_runtime::telemetry::traceparent());
        let (stored, committed) = oneshot::channel();
        let outcome = timeout_at(answer_by, async {
            writer.send(Pending { webhook, traceparent, stored }).await.ok()?;
            committed.await.ok()
        });
        outcome.await.ok().flatten().ok_or(Refusal::NotStored)
    }
}

async fn write(mut queue: mpsc::Receiver<Pending>, pool: PgPool, waker: Waker) {
    let (mut batch, mut held) = (Vec::new(), None);
    while queue.recv_many(&mut batch, BATCH).await > 0 {
        match insert(&pool, &mut held, &batch).await {
            Ok(()) => {
                waker.wake();
                batch.drain(..).for_each(|pending| _ = pending.stored.send(()));
            }
            Err(error) => {
                tracing::error!(%error, deliveries = batch.len(), "cannot store deliveries");
                batch.clear();
            }
        }
        // The pool tests a connection on its way in and out, which a busy writer can do without.
        if queue.is_empty() {
            held = None;
        }
    }
}

/// Leaves its connection in `held` only if all went well.
async fn insert(
    pool: &PgPool,
    held: &mut Option<PoolConnection<Postgres>>,
    batch: &[Pending],
) -> anyhow::Result<()> {
    let column = |field: fn(&Pending) -> &str| batch.iter().map(field).collect::<Vec<_>>();
    // Naming the conflicting column would need the right to read it.
    let statement = sqlx::query(
        "insert into deliveries (guid, event, body, traceparent, queue)
         select * from unnest($1::text[], $2::text[], $3::bytea[], $4::text[], $5::bigint[])
         on conflict do nothing",
    )
    .bind(column(|pending| &pending.webhook.guid))
    .bind(column(|pending| &pending.webhook.event))
    .bind(batch.iter().map(|pending| &pending.webhook.json[..]).collect::<Vec<_>>())
    .bind(column(|pending| &pending.traceparent))
    .bind(batch.iter().map(|pending| pending.webhook.queue).collect::<Vec<_>>());

    let mut connection = match held.take() {
        Some(connection) => connection,
        None => pool.acquire().await?,
    };
    let Ok(outcome) = timeout(ANSWER_WITHIN, statement.execute(&mut *connection)).await else {
        // The pool would wait for a silent connection for ever.
        drop(connection.detach());
        anyhow::bail!("Postgres did not answer in time");
    };
    outcome?;
    *held = Some(connection);
    Ok(())
}
