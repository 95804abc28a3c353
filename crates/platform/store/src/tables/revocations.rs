//! The `revocations` table. Each new row orders every replica of publisher to revoke its tokens.

use sqlx::PgExecutor;

pub async fn order(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    sqlx::query!("insert into revocations default values").execute(db).await?;
    Ok(())
}

/// The number of the latest order, or 0.
pub async fn latest(db: impl PgExecutor<'_>) -> sqlx::Result<i64> {
    sqlx::query_scalar!(r#"select coalesce(max(id), 0) as "id!" from revocations"#)
        .fetch_one(db)
        .await
}
