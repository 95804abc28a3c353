//! The cap on a repository's new pull requests in a day, enforced across replicas.

use airlock_domain::ErrorCode;
use airlock_grant::Grant;
use airlock_proto::Fault;
use airlock_store::locks::Lock;
use airlock_store::tables::proposals::{self, Leased};
use sqlx::{PgExecutor, PgPool};

use super::lease;
use crate::context::ConfiguredRepo;
use crate::error::Result;

/// Reserves one of today's pull requests. A proposal that is dropped or held gives it back.
pub(super) async fn reserve(pool: &PgPool, repo: &ConfiguredRepo, leased: &Leased) -> Result<()> {
    let mut tx = lease::lock(pool, leased).await?;
    Lock::PullRequestCap(repo.id()).exclusive(&mut *tx).await?;
    require_below_cap(&mut *tx, repo, leased.grant()).await?;
    proposals::reserve_today(&mut tx, leased.grant().run).await?;
    Ok(tx.commit().await?)
}

pub(super) async fn require_below_cap(
    db: impl PgExecutor<'_>,
    repo: &ConfiguredRepo,
    grant: &Grant,
) -> Result<()> {
    let reserved = proposals::reserved_today(db, repo.id(), grant.run).await?;
    let cap = repo.policy().daily.pull_requests;
    if reserved < u64::from(cap) {
        return Ok(());
    }
    let message = format!(
        "This repository has had its pull requests for today (`policy.daily.pull_requests` is \
         {cap}). This one opens after midnight UTC."
    );
    Err(Fault::transient(ErrorCode::DailyCap, message).into())
}
