//! The `decision_comments` table: comments that were read as a decision, so that none counts twice.

use airlock_domain::RepoId;
use sqlx::PgConnection;

/// Locks the comment's row until the end of the transaction. Gives the result of an earlier reading,
/// after waiting for any that is in progress.
pub async fn lock(tx: &mut PgConnection, repo: RepoId, key: &str) -> sqlx::Result<Option<String>> {
    // The update changes nothing. It is there to take the lock and to return the row.
    let result = sqlx::query_scalar!(
        "insert into decision_comments (repository_id, key) values ($1, $2)
         on conflict (repository_id, key) do update set key = excluded.key
         returning result",
        repo as _,
        key,
    )
    .fetch_one(tx)
    .await?;
    Ok(Some(result).filter(|result| !result.is_empty()))
}

pub async fn set_result(
    tx: &mut PgConnection,
    repo: RepoId,
    key: &str,
    result: &str,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update decision_comments set result = $3 where repository_id = $1 and key = $2",
        repo as _,
        key,
        result,
    )
    .execute(tx)
    .await?;
    Ok(())
}
