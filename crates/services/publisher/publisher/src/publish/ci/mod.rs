//! Follows CI on each open pull request of ours: a pass ends its draft, and a failure goes to gate.
//!
//! It looks at once on news of CI, and otherwise ever more rarely, which serves polling, Apps that
//! get no such news, and CI that reports by statuses.

mod draft;

use airlock_domain::{RepoId, Thread};
use airlock_github::State;
use airlock_runtime::clients;
use airlock_store::column;

use crate::context::{Context, Writer};
use crate::error::Result;
use crate::read::ci::{Outcome, tell_gate};

/// Takes the next due row, and sets its next look: after half the time since it was stirred, within
/// `github.poll_interval` and an hour, and never once a week has passed.
const TAKE: &str = "
    update watched_pulls set due_at = case when stirred_at > now() - interval '7 days' then now()
        + greatest(make_interval(secs => $1), least((now() - stirred_at) / 2, interval '1 hour')) end
    where (repository_id, pull_request) = (select repository_id, pull_request from watched_pulls
        where due_at <= now() order by due_at limit 1 for update skip locked)
    returning repository_id, pull_request, readied";

/// Returns after a shutdown.
pub(crate) async fn work(cx: Context, writer: Writer, gate: clients::Gate) {
    cx.outbox_worker("checks", 2).run(|| take(&cx, &writer, &gate)).await;
}

async fn take(cx: &Context, writer: &Writer, gate: &clients::Gate) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let pause = cx.config.get().github.poll_interval.as_secs_f64();
    let due: Option<(i64, i64, bool)> =
        sqlx::query_as(TAKE).bind(pause).fetch_optional(&cx.pool).await?;
    Ok(due.map(|(repo, number, readied)| {
        look(
            cx.clone(), writer.clone(), gate.clone(),
            Thread { repo: RepoId::github(repo), number: column::from_count(number) },
            readied,
        )
    }))
}

async fn look(cx: Context, writer: Writer, gate: clients::Gate, thread: Thread, readied: bool) -> Result<()> {
    let change = async |statement: &'static str| {
        let query = sqlx::query(statement).bind(thread.repo).bind(column::count(thread.number));
        query.execute(&cx.pool).await.map(drop)
    };
    let Ok(repo) = cx.configured(thread.repo) else { return Ok(()) };
    let (mends, readies) =
        (repo.policy().ci.follow_up, repo.policy().pull_request.mark_ready && !readied);
    if !mends && !readies {
        return Ok(());
    }
    let pull = repo.github.pull(thread.number).await?;
    let Some(task) = pull.task().filter(|_| pull.state == State::Open) else {
        return Ok(change(REST).await?);
    };
    if readies && !pull.draft {
        change(NOTE_READIED).await?;
    }
    match Outcome::read(&repo, &pull.head.commit).await? {
        Outcome::Passed(results) if readies && pull.draft => {
            if draft::end(&cx, &writer, &repo, &task, &pull, &results).await? {
                change(NOTE_READIED).await?;
            }
            Ok(())
        }
        Outcome::Failed(_) if mends => tell_gate(&gate, &repo, &pull).await,
        _ => Ok(()),
    }
}

const REST: &str =
    "update watched_pulls set due_at = null where repository_id = $1 and pull_request = $2";
const NOTE_READIED: &str =
    "update watched_pulls set readied = true where repository_id = $1 and pull_request = $2";
