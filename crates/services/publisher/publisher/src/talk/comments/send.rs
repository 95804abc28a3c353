//! Makes GitHub show one row.

use std::time::Duration;

use airlock_domain::ErrorCode;
use airlock_github::{Error as GitHub, Reaction};
use airlock_runtime::telemetry;
use chrono::Utc;
use tracing::Instrument as _;

use crate::talk::guard::{self, Place};
use super::plan::{self, Marker, Next, Shown};
use super::rows::{Body, Content, Row};
use crate::context::{ConfiguredRepo, Context};
use crate::error::{Error, Result};
use crate::lease;
use crate::talk::report::{self, Saying};

/// How soon a comment that is over its thread's cap is tried again. That costs GitHub nothing.
const CAP_PAUSE: Duration = Duration::from_mins(1);

enum Sent {
    Done(Option<Shown>),
    OverCap,
}

pub(super) async fn job(cx: Context, row: Row, lease: Duration) -> sqlx::Result<()> {
    let (repo, thread) = (row.thread.repo, row.thread.number);
    let span = tracing::info_span!(
        "comment",
        repo = repo.number(),
        thread,
        key = row.key,
        version = row.version
    );
    let work = async {
        let held = match lease::holding(lease, || row.renew(&cx.pool, lease), send(&cx, &row)).await
        {
            Some(outcome) => record(&cx, &row, outcome).await?,
            None => false,
        };
        if held { Ok(()) } else { row.cast_doubt(&cx.pool).await }
    };
    work.instrument(telemetry::continuing(&row.traceparent, span)).await
}

/// Gives whether the lease was still ours.
async fn record(cx: &Context, row: &Row, outcome: Result<Sent>) -> sqlx::Result<bool> {
    let error = match outcome {
        Ok(Sent::Done(shown)) => return row.settle(&cx.pool, shown.as_ref()).await,
        Ok(Sent::OverCap) => {
            if row.attempts == 0 {
                tracing::warn!("a comment waits: the thread has had its comments for the day");
            }
            return row.postpone(&cx.pool, CAP_PAUSE, false).await;
        }
        Err(error) => error,
    };
    match plan::after(&error, row.attempts, row.age, Utc::now()) {
        Next::GiveUp => {
            tracing::warn!(%error, "gave up on a comment");
            row.give_up(&cx.pool).await
        }
        Next::Retry { after, may_have_written } => {
            tracing::warn!(%error, ?after, "a comment will be tried again");
            row.postpone(&cx.pool, after, may_have_written).await
        }
    }
}

async fn send(cx: &Context, row: &Row) -> Result<Sent> {
    let repo = cx.configured(row.thread.repo)?;
    let saying = match &row.content {
        Content::Words(body) => {
            Saying::Comment(postable(cx, &repo, row, body, Place::Conversation).await?.to_owned())
        }
        Content::Reply(root, body) => {
            let place = Place::ReviewThread { pull: row.thread.number };
            let body = postable(cx, &repo, row, body, place).await?;
            return reply(cx, &repo, row, root.cast_unsigned(), body).await;
        }
        Content::Report(report) => report::saying(cx, &repo, report, row.attempts).await?,
    };
    match saying {
        Saying::Seen(subject) => {
            repo.github.react(subject, Reaction::Eyes).await?;
            Ok(Sent::Done(None))
        }
        Saying::Comment(body) => converge(cx, &repo, row, &body).await,
        Saying::Aside(body) => match converge(cx, &repo, row, &body).await? {
            Sent::OverCap => Err(Error::refused(
                ErrorCode::CommentCap,
                "The thread has had its comments for the day.",
            )),
            done => Ok(done),
        },
    }
}

async fn postable<'a>(
    cx: &Context,
    repo: &ConfiguredRepo,
    row: &Row,
    body: &'a Body,
    place: Place,
) -> Result<&'a str> {
    Ok(match &body.fallback {
        Some(fallback) if guard::withholds(cx, repo, place, row.attempts).await? => fallback,
        _ => &body.text,
    })
}

async fn converge(cx: &Context, repo: &ConfiguredRepo, row: &Row, body: &str) -> Result<Sent> {
    let marker = Marker::new(row.thread, &row.key);
    let text = marker.under(body);
    let found = if row.in_doubt { look(cx, repo, row, &marker).await? } else { None };
    // A comment that somebody deleted stays deleted until there is something new to say.
    if let Some(shown) = found.or_else(|| row.shown.clone()) {
        if shown.says(&text) {
            return Ok(Sent::Done(Some(shown)));
        }
        match repo.github.update_comment(shown.id, &text).await {
            Ok(_) => return Ok(Sent::Done(Some(Shown::new(shown.id, &text)))),
            Err(GitHub::NotFound { .. }) => tracing::info!("the comment was deleted"),
            Err(error) => return Err(error.into()),
        }
    }
    if !row.count(&cx.pool, repo.policy().daily.comments_per_thread).await? {
        return Ok(Sent::OverCap);
    }
    let created = repo.github.create_comment(row.thread.number, &text).await?;
    Ok(Sent::Done(Some(Shown::new(created.id, &text))))
}

/// A reply is written once and never edited. The cap on follow-up runs bounds their number.
async fn reply(
    cx: &Context,
    repo: &ConfiguredRepo,
    row: &Row,
    root: u64,
    body: &str,
) -> Result<Sent> {
    let (marker, pull) = (Marker::new(row.thread, &row.key), row.thread.number);
    let (text, mut shown) = (marker.under(body), row.shown.clone());
    if shown.is_none() && row.in_doubt {
        let (bot, all) = (cx.bot(repo).await?.id, repo.github.review_comments(pull).await?);
        let ours =
            all.iter().filter(|it| it.author.as_ref().is_some_and(|author| author.id == bot));
        shown =
            ours.into_iter().find(|it| marker.ends(&it.body)).map(|it| Shown::new(it.id, &text));
    }
    if shown.is_none() {
        shown = Some(Shown::new(repo.github.reply(pull, root, &text).await?.id, &text));
    }
    Ok(Sent::Done(shown))
}

/// Finds the row's comment on its thread, and removes any duplicate.
async fn look(
    cx: &Context,
    repo: &ConfiguredRepo,
    row: &Row,
    marker: &Marker,
) -> Result<Option<Shown>> {
    let (bot, comments) = tokio::join!(cx.bot(repo), repo.github.comments(row.thread.number));
    let Some((shown, duplicates)) = marker.find(&comments?, bot?.id, row.shown.as_ref()) else {
        return Ok(None);
    };
    for duplicate in duplicates {
        repo.github.delete_comment(duplicate).await?;
        tracing::info!(duplicate, "removed a duplicate comment");
    }
    Ok(Some(shown))
}
