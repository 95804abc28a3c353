//! Gate's reports. They are stored as facts and worded when they are sent, so that `Report` waits
//! for nothing but Postgres, and a version that is overtaken is never worded at all.

use airlock_domain::Subject;
use airlock_proto::v1::report::Content;
use airlock_proto::{Fault, v1};
use prost::Message as _;

use crate::talk::guard::{self, Place};
use crate::context::{ConfiguredRepo, Context};
use crate::error::Result;
use crate::talk::words::{self, Voice};

/// What a report comes to on GitHub.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Saying {
    Seen(airlock_github::Subject),
    Comment(String),
    /// A comment that would only confuse if it came a day late.
    Aside(String),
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

pub(super) fn word_for(repo: &ConfiguredRepo, report: &v1::Report, guarded: bool) -> Result<Saying> {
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
        Content::Notice(notice) => Saying::Aside(words::notice(&notice.clone().try_into().ok()?, voice)),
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

pub(super) fn not_understood() -> Fault {
    Fault::invalid("The report is incomplete, or of a kind that this publisher does not know.")
}

#[cfg(test)]
mod tests;
