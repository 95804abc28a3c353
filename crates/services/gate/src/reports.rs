//! What gate has to tell people. A report is stored in the transaction of the thing that it tells
//! of, and handed to publisher afterwards, so none is lost and none is about something that did not happen.

use airlock_domain::{Digest, RepoId, Thread};
use airlock_proto::{Fault, v1};
use airlock_report::{Content, Notice, Report};
use airlock_runtime::clients::within;
use airlock_store::Signal;
use airlock_store::audit::Entry;
use airlock_store::column::{count, from_count};
use prost::Message as _;
use serde_json::json;

use crate::context::{GATE, Gate, PUBLISHER_LIMIT, Result, Tx};

pub(crate) async fn send(tx: &mut Tx, thread: Thread, key: String, content: Content) -> Result<()> {
    let traceparent = airlock_runtime::telemetry::traceparent();
    let report = v1::Report::from(Report { thread, key, version: 0, content, traceparent });
    sqlx::query("insert into reports (report, repository_id, thread) values ($1, $2, $3)")
        .bind(report.encode_to_vec())
        .bind(thread.repo)
        .bind(count(thread.number))
        .execute(&mut **tx)
        .await?;
    Ok(Signal::Reports.send(&mut **tx).await?)
}

pub(crate) async fn work(gate: &Gate) {
    gate.worker("reports", 1, |signal| signal == Signal::Reports).run(|| take(gate)).await;
}

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    report: Vec<u8>,
    repository_id: Option<i64>,
    thread: Option<i64>,
}

/// Keeping a report that cannot be read would hold up all that come after it.
async fn give_up(gate: &Gate, tx: &mut Tx, row: &Row) -> Result<()> {
    let Row { id, report, repository_id, thread } = row;
    tracing::error!(id, repository_id, thread, "dropped a report that cannot be read");
    let details =
        json!({"repository_id": repository_id, "thread": thread, "digest": Digest::of(report)});
    gate.audit.write(&mut **tx, Entry::new(GATE, "report", "dropped").details(details)).await?;
    let (Some(repo), Some(number)) = (*repository_id, *thread) else { return Ok(()) };
    let thread = Thread { repo: RepoId::github(repo), number: from_count(number) };
    send(tx, thread, format!("lost:{id}"), Content::Notice(Notice::ReportLost)).await
}

async fn take(gate: &Gate) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let mut tx = gate.pool.begin().await?;
    let rows: Vec<Row> = sqlx::query_as(
        "delete from reports where id in (select id from reports order by id limit 100 for update skip locked)
        returning id, report, repository_id, thread",
    )
    .fetch_all(&mut *tx)
    .await?;
    // A run's reports are written under its row's lock, so their ids are in the order of events.
    let mut reports = Vec::new();
    for row in &rows {
        match v1::Report::decode(&row.report[..]) {
            Ok(report) if report.thread.is_some() && report.content.is_some() => {
                reports.push(v1::Report { version: row.id, ..report });
            }
            _ => give_up(gate, &mut tx, row).await?,
        }
    }
    let mut publisher = gate.publisher.clone();
    Ok((!rows.is_empty()).then_some(async move {
        publisher
            .report(within(PUBLISHER_LIMIT, v1::ReportRequest { reports }))
            .await
            .map_err(Fault::from)?;
        Ok(tx.commit().await?)
    }))
}
