//! What is said in a pull request's review threads once a change for them is pushed.

use airlock_diff_rules::RepoPath;
use airlock_domain::{CommitId, Thread};
use airlock_grant::Grant;
use airlock_proposal::ThreadReply;
use sqlx::PgConnection;

use crate::context::ConfiguredRepo;
use crate::error::Result;
use crate::publish::examine::Accepted;
use crate::publish::words::pushed;
use crate::talk::comments;

/// The model's replies. If it gave none, each thread whose file has changed gets a stock reply.
pub(super) async fn draft(
    repo: &ConfiguredRepo,
    grant: &Grant,
    change: &Accepted,
) -> Result<Vec<ThreadReply>> {
    let written = change.text.written_replies();
    if grant.review_threads.is_empty() || !written.is_empty() {
        return Ok(written);
    }
    let text = format!(
        "I changed this file: {}. My comment on the pull request says how.",
        airlock_markdown::code_span(change.text.title().as_str())
    );
    let mut roots = repo.forge.review_comments(grant.thread.number).await?;
    roots.retain(|root| {
        let path = RepoPath::from(root.path.as_str());
        grant.review_threads.contains(&root.id.cast_signed())
            && change.changes().iter().any(|changed| changed.path == path)
    });
    Ok(roots
        .iter()
        .map(|it| ThreadReply { review_thread: it.id.cast_signed(), text: text.clone() })
        .collect())
}

pub(super) async fn send(
    tx: &mut PgConnection,
    grant: &Grant,
    pull: Thread,
    commit: &CommitId,
    replies: &[ThreadReply],
) -> sqlx::Result<()> {
    for ThreadReply { review_thread, text } in replies {
        let key = format!("reply:{}:{review_thread}", grant.run);
        let body = pushed::reply(text, &grant.task, commit);
        comments::enqueue_reply(tx, pull, *review_thread, &key, &body).await?;
    }
    Ok(())
}
