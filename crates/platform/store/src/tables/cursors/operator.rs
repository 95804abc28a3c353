//! What the command line reads.

use sqlx::PgExecutor;

use super::Source;

/// A source whose latest rounds have all failed.
#[derive(Debug)]
pub struct Failing {
    pub source: Source,
    pub failures: i64,
    pub last_error: Option<String>,
}

/// Those of `sources` that have failed at least `min_failures` times in a row.
pub async fn failing(
    db: impl PgExecutor<'_>,
    sources: &[Source],
    min_failures: i64,
) -> sqlx::Result<Vec<Failing>> {
    let rows = sqlx::query!(
        "select source, failures, last_error from cursors where failures >= $1",
        min_failures,
    )
    .fetch_all(db)
    .await?;
    let wanted = rows.into_iter().filter_map(|row| {
        let source = *sources.iter().find(|source| source.to_string() == row.source)?;
        Some(Failing { source, failures: row.failures, last_error: row.last_error })
    });
    Ok(wanted.collect())
}
