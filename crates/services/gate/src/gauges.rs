//! The metrics that are read from the tables.

use airlock_runtime::metrics::{KILL_SWITCH, QUEUE_DEPTH};
use airlock_store::fence::Control;
use airlock_store::tables::{deliveries, runs};
use sqlx::PgPool;

/// A gauge that cannot be read keeps its last value.
pub(crate) async fn read(pool: PgPool) {
    let (deliveries, runs, control) = tokio::join!(
        deliveries::queue_depth(&pool),
        runs::queue_depths(&pool),
        Control::read(&pool),
    );
    if let Ok(depth) = deliveries {
        QUEUE_DEPTH.set(["deliveries"], depth);
    }
    if let Ok(depths) = runs {
        QUEUE_DEPTH.set(["runs"], depths.queued);
        QUEUE_DEPTH.set(["parked-runs"], depths.parked);
    }
    if let Ok(control) = control {
        for position in [Control::Running, Control::Paused, Control::Halted] {
            KILL_SWITCH.set([position.as_str()], position == control);
        }
    }
}
