//! What people are shown.

use airlock_domain::RunId;
use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgExecutor;

use super::StepOutcome;

#[derive(Debug, Serialize)]
pub struct Step {
    pub number: i32,
    pub tool: String,
    /// As JSON.
    pub arguments: String,
    pub outcome: StepOutcome,
    pub milliseconds: i64,
    pub output_bytes: i64,
    pub tokens: i64,
    pub calls_left: i64,
    pub tokens_left: i64,
    pub recorded_at: DateTime<Utc>,
}

/// A run's steps in order: all of them, or those that come after `last`.
pub async fn of_run(
    db: impl PgExecutor<'_>,
    run: RunId,
    last: Option<&Step>,
) -> sqlx::Result<Vec<Step>> {
    sqlx::query_as!(
        Step,
        r#"select number, tool, arguments, outcome as "outcome: StepOutcome", milliseconds,
                  output_bytes, tokens, calls_left, tokens_left, recorded_at
           from steps where run_id = $1 and number > $2 order by number"#,
        run as _,
        last.map_or(i32::MIN, |step| step.number),
    )
    .fetch_all(db)
    .await
}

/// A run's last steps, in order.
pub async fn latest(db: impl PgExecutor<'_>, run: RunId, limit: usize) -> sqlx::Result<Vec<Step>> {
    let mut steps = sqlx::query_as!(
        Step,
        r#"select number, tool, arguments, outcome as "outcome: StepOutcome", milliseconds,
                  output_bytes, tokens, calls_left, tokens_left, recorded_at
           from steps where run_id = $1 order by number desc limit $2"#,
        run as _,
        crate::column::count(limit as u64),
    )
    .fetch_all(db)
    .await?;
    steps.reverse();
    Ok(steps)
}
