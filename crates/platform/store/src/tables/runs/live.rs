//! What a run is busy with. It is no part of a `Run`, since no decision depends on it.

use airlock_domain::RunId;
use airlock_run::Live;
use sqlx::PgExecutor;

use crate::column::Versioned;

/// As it was last stored, whatever has become of the run since.
pub async fn last_live(db: impl PgExecutor<'_>, run: RunId) -> sqlx::Result<Option<Live>> {
    let live = sqlx::query_scalar!("select live from runs where id = $1", run as _);
    Ok(live.fetch_optional(db).await?.flatten().map(|live| live.0))
}

/// `None` unless the worker that said it still has the run.
pub async fn current_live(db: impl PgExecutor<'_>, run: RunId) -> sqlx::Result<Option<Live>> {
    let row =
        sqlx::query!("select live, epoch from runs where id = $1 and state = 'running'", run as _);
    let row = row.fetch_optional(db).await?;
    Ok(row.and_then(|row| row.live.map(|live| live.0).filter(|live| live.epoch == row.epoch)))
}

pub async fn save_live(db: impl PgExecutor<'_>, run: RunId, live: &Live) -> sqlx::Result<()> {
    sqlx::query!("update runs set live = $2 where id = $1", run as _, Versioned(live.clone()) as _)
        .execute(db)
        .await
        .map(drop)
}
