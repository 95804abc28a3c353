//! What the command line reads.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgExecutor;

use crate::fence::Control;

/// The kill switch, and its last change.
#[derive(Debug, Serialize)]
pub struct KillSwitch {
    pub state: Control,
    /// Empty if nobody has ever set it.
    pub set_by: String,
    pub reason: String,
    pub set_at: DateTime<Utc>,
}

pub async fn describe(db: impl PgExecutor<'_>) -> sqlx::Result<KillSwitch> {
    sqlx::query_as!(KillSwitch, "select state, set_by, reason, set_at from controls")
        .fetch_one(db)
        .await
}
