//! Group commit: deliveries that arrive while a commit is under way share the next one. None is
//! delayed to fill a batch.

use std::hash::{BuildHasher as _, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use airlock_store::tables::deliveries::{self, NewWebhook};
use sqlx::pool::PoolConnection;
use sqlx::{PgPool, Postgres};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{timeout, timeout_at};

use crate::refusal::Refusal;
use crate::wake::Waker;
use crate::webhook::{RESPONSE_TIMEOUT, VerifiedWebhook};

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

impl Pending {
    fn row(&self) -> NewWebhook<'_> {
        let VerifiedWebhook { forge, name, json, queue, .. } = &self.webhook;
        NewWebhook {
            forge: *forge,
            name,
            body: json,
            traceparent: &self.traceparent,
            queue: *queue,
        }
    }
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
    pub(crate) async fn save(&self, webhook: VerifiedWebhook) -> Result<(), Refusal> {
        // A GUID always goes to the same writer, so two batches never wait for each other.
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(&webhook.name.guid);
        let writer = &self.0[hash as usize % self.0.len()];
        let (deadline, traceparent) = (webhook.deadline, airlock_runtime::telemetry::traceparent());
        let (stored, committed) = oneshot::channel();
        let outcome = timeout_at(deadline, async {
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
    let webhooks: Vec<_> = batch.iter().map(Pending::row).collect();
    let mut connection = match held.take() {
        Some(connection) => connection,
        None => pool.acquire().await?,
    };
    let inserting = deliveries::insert_webhooks(&mut *connection, &webhooks);
    let Ok(outcome) = timeout(RESPONSE_TIMEOUT, inserting).await else {
        // The pool would wait for a silent connection for ever.
        drop(connection.detach());
        anyhow::bail!("Postgres did not answer in time");
    };
    outcome?;
    *held = Some(connection);
    Ok(())
}
