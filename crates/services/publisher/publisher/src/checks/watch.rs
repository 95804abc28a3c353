//! Looks at CI on each open pull request of ours: at once on news of it, and otherwise ever more
//! rarely, which serves polling, Apps that get no such news, and CI that reports by statuses.

use std::time::Duration;

use airlock_domain::{RepoId, Thread};
use airlock_github::{Pull, State};
use airlock_policy::webhook::CI_EVENT;
use airlock_proto::{Fault, v1};
use airlock_runtime::clients::within;
use airlock_store::{Signal, column};
use serde_json::json;
use sqlx::PgConnection;

use super::outcome::Outcome;
use super::ready;
use crate::context::{ConfiguredRepo, Context};
use crate::error::Result;
use crate::outbox;

const CALL_LIMIT: Duration = Duration::from_secs(30);

/// Takes the next due row, and sets its next look: after half the time since it was stirred, within
/// `github.poll_interval` and an hour, and never once a week has passed.
const TAKE: &str = "
    update watched_pulls set due_at = case when stirred_at > now() - interval '7 days' then now()
        + greatest(make_interval(secs => $1), least((now() - stirred_at) / 2, interval '1 hour')) end
    where (repository_id, pull_request) = (select repository_id, pull_request from watched_pulls
        where due_at <= now() order by due_at limit 1 for update skip locked)
    returning repository_id, pull_request, readied";

/// Starts to follow a pull request, or to follow it closely again.
pub(crate) async fn watch(
    tx: &mut PgConnection,
    pull: Thread,
    first_look: Duration,
) -> sqlx::Result<()> {
    sqlx::query(
        "insert into watched_pulls (repository_id, pull_request, due_at)
         values ($1, $2, now() + make_interval(secs => $3))
         on conflict (repository_id, pull_request)
         do update set stirred_at = now(), due_at = least(watched_pulls.due_at, excluded.due_at)",
    )
    .bind(pull.repo)
    .bind(column::count(pull.number))
    .bind(first_look.as_secs_f64())
    .execute(tx)
    .await
    .map(drop)
}

pub(super) async fn stir(cx: &Context, pull: Thread) -> Result<()> {
    watch(&mut *cx.pool.acquire().await?, pull, Duration::ZERO).await?;
    Ok(Signal::Outbox.send(&cx.pool).await?)
}

/// Returns after a shutdown.
pub(crate) async fn follow(cx: Context) {
    outbox::worker(&cx, "checks", 2).run(|| take(&cx)).await;
}

async fn take(cx: &Context) -> Result<Option<impl Future<Output = Result<()>> + use<>>> {
    let pause = cx.config.get().github.poll_interval.as_secs_f64();
    let due: Option<(i64, i64, bool)> =
        sqlx::query_as(TAKE).bind(pause).fetch_optional(&cx.pool).await?;
    Ok(due.map(|(repo, number, readied)| {
        look(
            cx.clone(),
            Thread { repo: RepoId::github(repo), number: column::from_count(number) },
            readied,
        )
    }))
}

async fn look(cx: Context, thread: Thread, readied: bool) -> Result<()> {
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
            if ready::mark(&cx, &repo, &task, &pull, &results).await? {
                change(NOTE_READIED).await?;
            }
            Ok(())
        }
        Outcome::Failed(_) if mends => tell_gate(&cx, &repo, &pull).await,
        _ => Ok(()),
    }
}

const REST: &str =
    "update watched_pulls set due_at = null where repository_id = $1 and pull_request = $2";
const NOTE_READIED: &str =
    "update watched_pulls set readied = true where repository_id = $1 and pull_request = $2";

/// As the news that GitHub would send. Gate stores each commit's once.
async fn tell_gate(cx: &Context, repo: &ConfiguredRepo, pull: &Pull) -> Result<()> {
    let body = json!({
        "action": "completed",
        "repository": {"id": repo.id()},
        "check_suite": {"head_branch": pull.head.branch, "pull_requests": [{"number": pull.number}]},
    });
    let delivery = v1::hand_in_request::Delivery {
        guid: format!("ci-{}-{}-{}", repo.id(), pull.number, pull.head.commit),
        event: CI_EVENT.to_owned(),
        body: body.to_string().into(),
    };
    let request = within(CALL_LIMIT, v1::HandInRequest { deliveries: vec![delivery] });
    Ok(cx.gate.clone().hand_in(request).await.map(drop).map_err(Fault::from)?)
}
