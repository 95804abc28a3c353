//! The `transcript_entries` table: the part of a checkpoint that is appended to.

use airlock_domain::RunId;
use sqlx::PgExecutor;

use crate::column::from_count;

#[derive(Debug, Clone, Copy)]
pub struct Size {
    pub entries: u64,
    pub bytes: u64,
}

/// Deletes all but the first `kept` entries, and measures what is left.
pub async fn truncate(db: impl PgExecutor<'_>, run: RunId, kept: u32) -> sqlx::Result<Size> {
    let left = sqlx::query!(
        r#"with deleted as (delete from transcript_entries where run_id = $1 and number >= $2::bigint)
        select count(*) as "entries!", coalesce(sum(octet_length(entry)), 0) as "bytes!"
        from transcript_entries where run_id = $1 and number < $2::bigint"#,
        run as _,
        i64::from(kept),
    );
    let left = left.fetch_one(db).await?;
    Ok(Size { entries: from_count(left.entries), bytes: from_count(left.bytes) })
}

/// Numbers the entries from `first`.
pub async fn append(
    db: impl PgExecutor<'_>,
    run: RunId,
    first: u32,
    entries: &[&[u8]],
) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into transcript_entries (run_id, number, entry)
        select $1, $2::bigint + n - 1, entry from unnest($3::bytea[]) with ordinality as new (entry, n)",
        run as _,
        i64::from(first),
        entries as _,
    )
    .execute(db)
    .await?;
    Ok(())
}

pub(super) async fn all(db: impl PgExecutor<'_>, run: RunId) -> sqlx::Result<Vec<Vec<u8>>> {
    sqlx::query_scalar!(
        "select entry from transcript_entries where run_id = $1 order by number",
        run as _,
    )
    .fetch_all(db)
    .await
}

pub(super) async fn copy(db: impl PgExecutor<'_>, from: RunId, to: RunId) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into transcript_entries (run_id, number, entry)
        select $2, number, entry from transcript_entries where run_id = $1",
        from as _,
        to as _,
    )
    .execute(db)
    .await?;
    Ok(())
}
