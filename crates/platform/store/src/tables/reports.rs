//! The `reports` table: gate's outbox of what publisher is to tell people.

use airlock_domain::{Digest, Thread};
use airlock_report::{Content, Report};
use serde_json::Value;
use sqlx::{PgConnection, PgExecutor};

use crate::column::{self, Versioned};

/// A row that holds no report which this release can read.
#[derive(Debug)]
pub struct UnreadableReport {
    pub id: i64,
    pub thread: Option<Thread>,
    /// Of the stored JSON.
    pub digest: Digest,
}

pub async fn insert(
    db: impl PgExecutor<'_>,
    thread: Thread,
    key: &str,
    content: &Content,
    traceparent: &str,
) -> sqlx::Result<()> {
    sqlx::query!(
        "insert into reports (repository_id, thread, key, report, traceparent)
         values ($1, $2, $3, $4, $5)",
        thread.repo as _,
        column::count(thread.number),
        &*column::text(key),
        Versioned(content) as _,
        &*column::text(traceparent),
    )
    .execute(db)
    .await
    .map(drop)
}

/// Removes the oldest reports that no other transaction has. A rollback puts them back.
///
/// A report's version is its row's id.
pub async fn take(
    tx: &mut PgConnection,
    limit: u32,
) -> sqlx::Result<Vec<Result<Report, UnreadableReport>>> {
    let rows = sqlx::query!(
        "delete from reports
         where id in (select id from reports order by id limit $1 for update skip locked)
         returning id, repository_id, thread, key, report, traceparent",
        i64::from(limit),
    )
    .fetch_all(tx)
    .await?;
    let reports = rows.into_iter().map(|row| {
        let number = row.thread.map(column::from_count);
        let thread = row.repository_id.zip(number).map(|(repo, number)| Thread { repo, number });
        let stored: &Value = &row.report;
        match (thread, Versioned::from_json(stored.clone())) {
            (Some(thread), Ok(Versioned(content))) => Ok(Report {
                thread,
                key: row.key,
                version: row.id,
                content,
                traceparent: row.traceparent,
            }),
            _ => {
                Err(UnreadableReport { id: row.id, thread, digest: Digest::of(stored.to_string()) })
            }
        }
    });
    Ok(reports.collect())
}
