//! The metrics that are read from the tables.

use airlock_runtime::metrics::QUEUE_DEPTH;
use sqlx::PgPool;

const DEPTHS: &str = "select
    (select count(*) from proposals where state in ('ready', 'publishing')),
    (select count(*) from proposals where state = 'held'),
    (select count(*) from comments where due_at is not null)";

pub(crate) async fn read(pool: PgPool) {
    if let Ok(depths) = sqlx::query_as::<_, (i64, i64, i64)>(DEPTHS).fetch_one(&pool).await {
        let (proposals, held, comments) = depths;
        QUEUE_DEPTH.set(["proposals"], proposals);
        QUEUE_DEPTH.set(["held-proposals"], held);
        QUEUE_DEPTH.set(["comments"], comments);
    }
}
