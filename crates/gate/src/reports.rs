//! What gate has to tell people. A report is stored in the transaction of the thing that it tells
//! of, and handed to publisher afterwards, so none is lost and none is about something that did not happen.

use airlock_domain::Thread;
use airlock_proto::Fault;
use airlock_proto::v1::report::Content;
use airlock_proto::v1::{self, NoticeKind};
use airlock_service::clients::within;
use airlock_store::Signal;
use prost::Message as _;

use crate::context::{Gate, PUBLISHER_LIMIT, Result, Tx};

pub(crate) async fn send(tx: &mut Tx, thread: Thread, key: String, content: Content) -> Result<()> {
    let traceparent = airlock_service::telemetry::traceparent();
    let report = v1::Report {
        thread: Some(thread.into()),
        key,
        version: 0,
        content: Some(content),
        traceparent,
    };
    sqlx::query("insert into reports (report) values ($1)")
        .bind(report.encode_to_vec())
        .execute(&mut **tx)
        .await?;
    Ok(Signal::Reports.send(&mut **tx).await?)
}

pub(crate) fn notice(kind: NoticeKind, detail: impl ToString) -> Content {
    Content::Notice(v1::Notice { kind: kind.into(), detail: detail.to_string() })
}

pub(crate) async fn work(gate: &Gate) {
    gate.worker("reports", 1, |signal| signal == Signal::Reports).run(|| take(gate)).await;
}

async fn take(gate: &Gate) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let mut tx = gate.pool.begin().await?;
    let rows: Vec<(i64, Vec<u8>)> = sqlx::query_as(
        "delete from reports where id in (select id from reports order by id limit 100 for update skip locked)
        returning id, report",
    )
    .fetch_all(&mut *tx)
    .await?;
    // A run's reports are written under its row's lock, so their ids are in the order of events.
    let decoded = |(version, bytes): &(i64, Vec<u8>)| {
        Some(v1::Report { version: *version, ..v1::Report::decode(&bytes[..]).ok()? })
    };
    let reports = rows.iter().filter_map(decoded).collect();
    let mut publisher = gate.publisher.clone();
    Ok((!rows.is_empty()).then_some(async move {
        publisher
            .report(within(PUBLISHER_LIMIT, v1::ReportRequest { reports }))
            .await
            .map_err(Fault::from)?;
        Ok(tx.commit().await?)
    }))
}
