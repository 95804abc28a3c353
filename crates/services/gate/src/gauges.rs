//! The metrics that are read from the tables.

use airlock_runtime::metrics::{KILL_SWITCH, QUEUE_DEPTH};
use airlock_store::fence::Control;
use sqlx::PgPool;

/// Each count has an index of just those rows.
const DEPTHS: &str = "select
    (select count(*) from deliveries where state = 'new')
        + (select count(*) from deliveries where state in ('urgent', 'ordered', 'assess')),
    (select count(*) from runs where state = 'queued'),
    (select count(*) from runs where state = 'parked')";

pub(crate) async fn read(pool: PgPool) {
    if let Ok(depths) = sqlx::query_as::<_, (i64, i64, i64)>(DEPTHS).fetch_one(&pool).await {
        let (deliveries, queued, parked) = depths;
        QUEUE_DEPTH.set(["deliveries"], deliveries);
        QUEUE_DEPTH.set(["runs"], queued);
        QUEUE_DEPTH.set(["parked-runs"], parked);
    }
    if let Ok(control) = Control::read(&pool).await {
        for position in [Control::Running, Control::Paused, Control::Halted] {
            KILL_SWITCH.set([position.as_str()], position == control);
        }
    }
}
