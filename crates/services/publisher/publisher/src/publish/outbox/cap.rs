//! The cap on a repository's new pull requests in a day, enforced across replicas.

use airlock_domain::ErrorCode;
use airlock_grant::Grant;
use airlock_proto::Fault;
use sqlx::{PgExecutor, PgPool};

use super::lease::Leased;
use crate::context::ConfiguredRepo;
use crate::error::Result;

/// The first half of the advisory lock's key.
const ONE_REPOSITORY: i32 = 0x4149_0101;

/// Reserves one of today's pull requests. A proposal that is dropped or held gives it back.
pub(super) async fn reserve(
    pool: &PgPool,
    repo: &ConfiguredRepo,
    leased: &Leased,
) -> Result<()> {
    let mut tx = leased.lock(pool).await?;
    sqlx::query("select pg_advisory_xact_lock($1, hashtext($2))")
        .bind(ONE_REPOSITORY)
        .bind(repo.id())
        .execute(&mut *tx)
        .await?;
    require_below_cap(&mut *tx, repo, leased.grant()).await?;
    sqlx::query(
        "update proposals set counted_on = (now() at time zone 'UTC')::date where run_id = $1",
    )
    .bind(leased.grant().run.0)
    .execute(&mut *tx)
    .await?;
    Ok(tx.commit().await?)
}

pub(super) async fn require_below_cap(
    db: impl PgExecutor<'_>,
    repo: &ConfiguredRepo,
    grant: &Grant,
) -> Result<()> {
    let taken: i64 = sqlx::query_scalar(
        "select count(*) from proposals
         where repository_id = $1 and counted_on = (now() at time zone 'UTC')::date and run_id <> $2",
    )
    .bind(repo.id())
    .bind(grant.run.0)
    .fetch_one(db)
    .await?;
    let cap = repo.policy().daily.pull_requests;
    if taken < cap.into() {
        return Ok(());
    }
    let message = format!(
        "This repository has had its pull requests for today (`policy.daily.pull_requests` is \
         {cap}). This one opens after midnight UTC."
    );
    Err(Fault::passing(ErrorCode::DailyCap, message).into())
}
