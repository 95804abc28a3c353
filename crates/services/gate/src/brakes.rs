//! Keeps track of what became of our pull requests, and brakes the rules whose work is not wanted.

use airlock_domain::{ErrorCode, RepoId, Thread};
use airlock_policy::brake::{self, Cause, Fate};
use airlock_policy::{Mode, Policy};
use airlock_proto::Fault;
use airlock_proto::v1;
use airlock_report::{Content, Notice};
use airlock_runtime::clients::within;
use airlock_store::audit::Entry;
use airlock_store::column::{count, from_count};
use chrono::{DateTime, Utc};
use serde_json::json;

use crate::context::{GATE, Gate, PUBLISHER_LIMIT, Result};
use crate::reports;

#[derive(sqlx::FromRow)]
struct PullRequest {
    pull_request: i64,
    opened_at: DateTime<Utc>,
    first_review_at: Option<DateTime<Utc>>,
    closed_at: Option<DateTime<Utc>>,
    merged: bool,
}

/// Asks GitHub, and not the delivery, what has become of one of our pull requests.
pub(crate) async fn update_fate(gate: &Gate, thread: Thread, policy: &Policy) -> Result<()> {
    let request =
        within(PUBLISHER_LIMIT, v1::ReadPullRequestRequest { thread: Some(thread.into()) });
    let fate = gate.publisher.clone().read_pull_request(request).await?.into_inner();
    sqlx::query(
        "update tasks set opened_at = to_timestamp($3), first_review_at = to_timestamp($4), closed_at = to_timestamp($5),
            merged = $6, edited_by_people = $7 where repository_id = $1 and pull_request = $2",
    )
    .bind(thread.repo)
    .bind(count(thread.number))
    .bind(fate.opened_at)
    .bind(fate.first_review_at)
    .bind(fate.closed_at)
    .bind(fate.merged)
    .bind(fate.edited_by_people)
    .execute(&gate.pool)
    .await?;
    review(gate, thread.repo, policy).await.map(drop)
}

/// Engages each brake that is due, and gives the rules that are braked.
pub(crate) async fn review(gate: &Gate, repo: RepoId, policy: &Policy) -> Result<Vec<String>> {
    for rule in policy.rules.iter().filter(|rule| policy.mode_of(rule) == Mode::Auto) {
        let latest: Vec<PullRequest> = sqlx::query_as(
            "select t.* from tasks t left join brakes b on b.repository_id = $1 and b.rule = $2
            where t.repository_id = $1 and rules <> '{}' and $2 = any (rules) and pull_request is not null
                and b.engaged is not true and (released_at is null or t.created_at > released_at)
            order by opened_at desc limit $3",
        )
        .bind(repo)
        .bind(&rule.id)
        .bind(count(brake::WINDOW as u64))
        .fetch_all(&gate.pool)
        .await?;
        let fate = |&PullRequest { opened_at, first_review_at, closed_at, merged, .. }| Fate {
            opened_at,
            first_review_at,
            closed_at,
            merged,
        };
        let fates: Vec<_> = latest.iter().rev().map(fate).collect();
        if let Some((cause, newest)) =
            brake::judge(&fates, policy.brake.review_baseline, Utc::now()).zip(latest.first())
        {
            engage(gate, Thread { repo, number: from_count(newest.pull_request) }, &rule.id, cause)
                .await?;
        }
    }
    let braked = sqlx::query_scalar("select rule from brakes where repository_id = $1 and engaged");
    Ok(braked.bind(repo).fetch_all(&gate.pool).await?)
}

/// Says why on `thread`, the rule's newest pull request.
async fn engage(gate: &Gate, thread: Thread, rule: &str, cause: Cause) -> Result<()> {
    let mut tx = gate.pool.begin().await?;
    let engaged = sqlx::query(
        "insert into brakes as b (repository_id, rule, engaged, cause) values ($1, $2, true, $3)
        on conflict (repository_id, rule) do update set engaged = true, cause = $3, engaged_at = now() where not b.engaged",
    );
    if engaged
        .bind(thread.repo)
        .bind(rule)
        .bind(cause.to_string())
        .execute(&mut *tx)
        .await?
        .rows_affected()
        == 1
    {
        tracing::warn!(repository = %thread.repo, rule, %cause, "a rule fell back to observe");
        let details = json!({"repository": thread.repo, "rule": rule, "cause": cause.to_string()});
        gate.audit.write(&mut *tx, Entry::new(GATE, "brake", "engaged").details(details)).await?;
        let notice = Content::Notice(Notice::Braked { rule: rule.to_string(), cause: cause.to_string() });
        reports::send(
            &mut tx,
            thread,
            format!("brake:{}:{}:{rule}", thread.repo, thread.number),
            notice,
        )
        .await?;
    }
    Ok(tx.commit().await?)
}

/// The rule starts again with a clean record.
pub(crate) async fn release(gate: &Gate, repo: RepoId, rule: &str, by: &str) -> Result<()> {
    let mut tx = gate.pool.begin().await?;
    let release = sqlx::query(
        "update brakes set engaged = false, released_at = now() where repository_id = $1 and rule = $2 and engaged",
    );
    if release.bind(repo).bind(rule).execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(Fault::not_found(
            ErrorCode::NotBraked,
            "That rule is not braked. `airlock brakes` lists those that are.",
        )
        .into());
    }
    gate.audit
        .write(
            &mut *tx,
            Entry::new(by, "brake", "released").details(json!({"repository": repo, "rule": rule})),
        )
        .await?;
    Ok(tx.commit().await?)
}
