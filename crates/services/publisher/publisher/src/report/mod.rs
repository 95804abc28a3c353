//! Gate's reports. They are stored as facts and worded when they are sent, so that `Report` waits
//! for nothing but Postgres, and a version that is overtaken is never worded at all.

use airlock_domain::{Subject, Thread};
use airlock_proto::v1::report::Content;
use airlock_proto::{Fault, v1};
use airlock_runtime::telemetry;
use airlock_store::audit::Entry;
use prost::Message as _;
use serde_json::json;
use tracing::Instrument as _;

use crate::comments;
use crate::comments::guard::{self, Place};
use crate::context::{ConfiguredRepo, Context};
use crate::error::Result;
use crate::proposals::PUBLISHER;
use crate::words::{self, Voice};

const MAX_KEY_BYTES: usize = 500;

/// What a report comes to on GitHub.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Saying {
    Seen(airlock_github::Subject),
    Comment(String),
    /// A comment that would only confuse if it came a day late.
    Aside(String),
}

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
    let notice = v1::Notice { kind: v1::NoticeKind::ReportLost.into(), detail: String::new() };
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

/// Words a stored report, after `attempts` failures to send it.
pub(crate) async fn saying(
    cx: &Context,
    repo: &ConfiguredRepo,
    stored: &[u8],
    attempts: u32,
) -> Result<Saying> {
    let report = v1::Report::decode(stored).map_err(|_| not_understood())?;
    let guarded = quotes_the_model(&report)
        && guard::withholds(cx, repo, Place::Conversation, attempts).await?;
    word_for(repo, &report, guarded)
}

fn quotes_the_model(report: &v1::Report) -> bool {
    match &report.content {
        Some(Content::Status(status)) => words::quotes_the_model(status),
        Some(Content::Card(_)) => true,
        Some(Content::Seen(_) | Content::Notice(_)) | None => false,
    }
}

fn word_for(repo: &ConfiguredRepo, report: &v1::Report, guarded: bool) -> Result<Saying> {
    let voice = Voice {
        bot: &repo.config.github.bot,
        sanitizer: &repo.sanitizer(),
        max_words: repo.policy().text.max_words,
        guarded,
    };
    Ok(word(report, &voice).ok_or_else(not_understood)?)
}

fn word(report: &v1::Report, voice: &Voice<'_>) -> Option<Saying> {
    use airlock_github::Subject as Target;
    Some(match report.content.as_ref()? {
        Content::Status(status) => Saying::Comment(words::status(status, voice)?),
        Content::Card(card) => Saying::Comment(words::command_card(card, voice)?),
        Content::Notice(notice) => Saying::Aside(words::notice(notice, voice)?),
        Content::Seen(subject) => Saying::Seen(match subject.clone().try_into().ok()? {
            Subject::Comment(id) => Target::Comment(id.try_into().ok()?),
            Subject::ReviewComment(id) => Target::ReviewComment(id.try_into().ok()?),
            // GitHub takes no reaction on these, so their thread gets it.
            Subject::Opening | Subject::Review(_) | Subject::Label(_) | Subject::Assignment(_) => {
                Target::Thread(report.thread.as_ref()?.number)
            }
        }),
    })
}

fn not_understood() -> Fault {
    Fault::invalid("The report is incomplete, or of a kind that this publisher does not know.")
}

#[cfg(test)]
mod tests;
