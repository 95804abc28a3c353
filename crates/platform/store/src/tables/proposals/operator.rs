//! What the command line reads.

use airlock_domain::{Proof, RunId, TaskId};
use sqlx::PgExecutor;

use super::ProposalState;

/// What a person needs in order to decide on a proposal. A model wrote all but the reasons.
#[derive(Debug)]
pub struct ForReview {
    pub run: RunId,
    pub state: ProposalState,
    /// The approval code of its last hold.
    pub code: Option<String>,
    pub title: String,
    pub summary: String,
    /// What goes to review threads.
    pub replies: Vec<String>,
    /// Those of its last hold.
    pub reasons: Vec<String>,
    pub diff: Vec<u8>,
}

/// The task's latest proposal.
pub async fn for_review(db: impl PgExecutor<'_>, task: &TaskId) -> sqlx::Result<Option<ForReview>> {
    sqlx::query_as!(
        ForReview,
        r#"select run_id as run, state, code, title, summary, reasons, diff,
                  array(select reply ->> 'text' from jsonb_array_elements(replies) reply)
                      as "replies!"
           from proposals where task_id = $1 order by run_id desc limit 1"#,
        task.as_str(),
    )
    .fetch_optional(db)
    .await
}

/// `None` if the run proposed nothing, or a merge.
pub async fn proof(db: impl PgExecutor<'_>, run: RunId) -> sqlx::Result<Option<Proof>> {
    let submission =
        sqlx::query_scalar!("select submission from proposals where run_id = $1", run as _);
    Ok(submission.fetch_optional(db).await?.flatten().and_then(|submission| submission.0.proof))
}
