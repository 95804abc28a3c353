//! The writes that an attempt may make only while it has the proposal's lease.

use airlock_domain::{CommitId, ErrorCode};
use airlock_proposal::PullText;
use airlock_proto::Fault;
use airlock_store::tables::proposals::Leased;
use sqlx::{PgPool, PgTransaction};

use crate::error::{Error, Result};

/// A transaction that has locked the proposal's row.
pub(super) async fn lock(pool: &PgPool, leased: &Leased) -> Result<PgTransaction<'static>> {
    let mut tx = pool.begin().await?;
    if leased.lock(&mut tx).await? { Ok(tx) } else { Err(lost()) }
}

pub(super) async fn begin_push(
    pool: &PgPool,
    leased: &Leased,
    commit: &CommitId,
    text: &PullText,
) -> Result<()> {
    if leased.begin_push(pool, commit, text).await? { Ok(()) } else { Err(lost()) }
}

fn lost() -> Error {
    let message = "Another replica or an operator has dealt with the proposal.";
    Fault::transient(ErrorCode::LeaseLost, message).into()
}
