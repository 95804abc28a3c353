//! Takes gate's reports, and queues a comment for each.

use airlock_domain::Thread;
use airlock_proto::v1;
use airlock_proto::v1::report::Content;
use airlock_runtime::telemetry;
use airlock_store::audit::Entry;
use prost::Message as _;
use serde_json::json;
use tracing::Instrument as _;

use super::comments;
use super::report::{not_understood, word_for};
use crate::context::{Context, PUBLISHER};
use crate::error::Result;

const MAX_KEY_BYTES: usize = 500;

pub(crate) async fn store(cx: &Context, request: v1::ReportRequest) -> Result<v1::ReportResponse> {
    for report in request.reports {
        let thread = match address(cx, &report) {
            Ok(thread) => thread,
            Err(error) => {
                tracing::warn!(%error, "skipped a report");
                give_up(cx, &report).await?;
                continue;
            }
        };
        let (key, version, facts) = (&report.key, report.version, report.encode_to_vec());
        comments::enqueue_report(&cx.pool, thread, key, version, facts)
            .instrument(telemetry::continuing(&report.traceparent, tracing::info_span!("report")))
            .await?;
    }
    Ok(v1::ReportResponse {})
}

/// Puts a skipped report on record, and tells its thread if that is one of ours.
async fn give_up(cx: &Context, report: &v1::Report) -> Result<()> {
    let details = json!({
        "repository_id": report.thread.as_ref().and_then(|it| it.repository_id.parse::<airlock_domain::RepoId>().ok()), "thread": report.thread.as_ref().map(|it| it.number),
    });
    cx.audit.write(&cx.pool, Entry::new(PUBLISHER, "report", "dropped").details(details)).await?;
    let notice = v1::Notice { kind: v1::NoticeKind::ReportLost.into(), ..Default::default() };
    let key = format!("lost:{}", report.version);
    let stand_in = v1::Report { key, content: Some(Content::Notice(notice)), ..report.clone() };
    if let Ok(thread) = address(cx, &stand_in) {
        let facts = stand_in.encode_to_vec();
        comments::enqueue_report(&cx.pool, thread, &stand_in.key, report.version, facts).await?;
    }
    Ok(())
}

/// Where a report goes. One that cannot be worded must not displace a version that can.
fn address(cx: &Context, report: &v1::Report) -> Result<Thread> {
    let thread = Thread::try_from(report.thread.clone().ok_or_else(not_understood)?)?;
    let repo = cx.configured(thread.repo)?;
    if !(1..=MAX_KEY_BYTES).contains(&report.key.len()) {
        return Err(not_understood().into());
    }
    word_for(&repo, report, true).map(|_| thread)
}
