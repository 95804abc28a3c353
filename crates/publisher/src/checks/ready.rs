//! Takes a pull request out of draft. That can start CI jobs, and needs a token that can write
//! contents, so the guards of a push apply.

use std::collections::BTreeSet;

use airlock_diff_rules::Level;
use airlock_domain::{Digest, TaskId, Thread};
use airlock_exposure::Job;
use airlock_github::Pull;
use airlock_store::audit::Entry;
use airlock_store::fence::NoHalt;
use serde_json::json;

use crate::context::{Context, Listed};
use crate::error::Result;
use crate::holds::Reason;
use crate::proposals::{Claims, PUBLISHER};
use crate::standing::Standing;
use crate::words::card;
use crate::{comments, outbox};

/// The task's last push.
#[derive(sqlx::FromRow)]
struct Push {
    #[sqlx(try_from = "Vec<u8>")]
    grant_claims: Claims,
    approved_reasons: Vec<String>,
    stopped_since: bool,
}

/// False if it must stay a draft for now.
pub(super) async fn mark(cx: &Context, repo: &Listed, task: &TaskId, pull: &Pull) -> Result<bool> {
    let last = sqlx::query_as::<_, Push>(
        "select grant_claims, dismissed as stopped_since,
             case when approved_by is null then '{}' else reasons end as approved_reasons
         from proposals p join runs r on r.id = p.run_id
         where p.task_id = $1 and p.repository_id = $2 and p.state = 'published'
         order by p.run_id desc limit 1",
    );
    let last = last.bind(task.as_str()).bind(repo.id().0).fetch_optional(&cx.pool).await?;
    let Some(last) = last.filter(|last| !last.stopped_since) else { return Ok(false) };

    let standing = Standing::read(cx, repo, pull.number).await?;
    if repo.policy().ci.on_exposure != Level::Allow {
        let exposure = outbox::exposure(cx, repo, &last.grant_claims.0, &standing).await?;
        let mut unapproved = exposure.blocking;
        unapproved.retain(|job| !last.approved_reasons.contains(&key(job)));
        if !unapproved.is_empty() {
            let keys = BTreeSet::from_iter(unapproved.iter().map(key));
            tracing::info!(%task, jobs = ?keys, "left as a draft, since nobody approved these jobs");
            // Otherwise the comment itself could start one, on code that nobody has read.
            if !exposure.comment_is_risky {
                let thread = Thread { repo: repo.id(), number: pull.number };
                let once = format!("still-a-draft:{}", Digest::of_fields(keys).code());
                let words = card::still_a_draft(&unapproved);
                comments::enqueue(&mut *cx.pool.acquire().await?, thread, &once, 1, &words).await?;
            }
            return Ok(false);
        }
    }
    let Some(no_halt) = NoHalt::request(&cx.pool).await? else { return Ok(false) };
    cx.app.mark_ready(repo.id(), pull).await?;
    drop(no_halt);

    let details =
        json!({"repository": repo.id(), "pull_request": pull.number, "commit": pull.head.commit});
    cx.audit.write(&cx.pool, Entry::new(PUBLISHER, "mark-ready", "ready").details(details)).await?;
    Ok(true)
}

fn key(job: &Job) -> String {
    Reason::Job(job.clone()).key()
}
