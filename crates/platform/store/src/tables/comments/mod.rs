//! The `comments` table, publisher's outbox of what to show on threads, and `new_comments`, which
//! counts each thread's comments for the day.

mod leased;

use airlock_domain::Thread;
use airlock_report::Content;
use sqlx::PgExecutor;

pub use self::leased::{Leased, Shown, take};
use crate::Signal;
use crate::column::{self, Versioned};

#[derive(Debug)]
pub enum Message {
    Comment(Body),
    /// In the review thread that begins with the comment `root`.
    Reply {
        root: i64,
        body: Body,
    },
    /// Rendered when it is sent.
    Report(Box<Content>),
}

#[derive(Debug)]
pub struct Body {
    pub text: String,
    /// Set if a model wrote some of the text: what to post where that would be unsafe.
    pub fallback: Option<String>,
}

/// Stores a message under `key`, unless a `version` at least as high is there, and signals the
/// workers. It is due at once, unless the last version is backing off.
pub async fn upsert(
    db: impl PgExecutor<'_>,
    thread: Thread,
    key: &str,
    version: i64,
    message: &Message,
    traceparent: &str,
) -> sqlx::Result<()> {
    let (body, reply_to, report) = match message {
        Message::Comment(body) => (Some(body), None, None),
        Message::Reply { root, body } => (Some(body), Some(*root), None),
        Message::Report(content) => (None, None, Some(Versioned(content))),
    };
    let text = body.map(|body| column::text(&body.text));
    let fallback = body.and_then(|body| body.fallback.as_deref()).map(column::text);
    let (channel, payload) = Signal::Comments.notification();
    sqlx::query!(
        "with stored as (
             insert into comments as old
                 (repository_id, thread, key, version, body, fallback, reply_to, report, traceparent)
             values ($1, $2, $3, $4, $5, $6, $7, $8, $9)
             on conflict (repository_id, thread, key) do update
             set version = excluded.version, body = excluded.body, report = excluded.report,
                 fallback = excluded.fallback, traceparent = excluded.traceparent, changed_at = now(),
                 due_at = case when old.attempts > 0 then old.due_at
                               else least(old.due_at, now()) end
             where excluded.version > old.version
             returning id)
         select pg_notify($10, $11) from stored",
        thread.repo as _,
        column::count(thread.number),
        &*column::text(key),
        version,
        text.as_deref(),
        fallback.as_deref(),
        reply_to,
        report as _,
        &*column::text(traceparent),
        channel,
        payload,
    )
    .execute(db)
    .await
    .map(drop)
}

pub async fn delete_old(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    sqlx::query!(
        "with counts as (delete from new_comments where at < now() - interval '1 day')
         delete from comments where changed_at < now() - interval '30 days'",
    )
    .execute(db)
    .await
    .map(drop)
}
