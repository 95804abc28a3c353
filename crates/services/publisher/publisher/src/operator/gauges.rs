//! The metrics that are read from the tables.

use airlock_runtime::metrics::QUEUE_DEPTH;
use airlock_store::tables::proposals;
use sqlx::PgPool;

pub(crate) async fn read(pool: PgPool) {
    if let Ok(depths) = proposals::queue_depths(&pool).await {
        QUEUE_DEPTH.set(["proposals"], depths.proposals);
        QUEUE_DEPTH.set(["held-proposals"], depths.held_proposals);
        QUEUE_DEPTH.set(["comments"], depths.comments);
    }
}
