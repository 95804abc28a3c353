//! The leased queue of proposals to publish, and what an attempt records.

use std::time::Duration;

use airlock_domain::{CommitId, ErrorCode, RepoId, RunId};
use airlock_grant::Grant;
use airlock_proposal::{PullText, Submission, ThreadReply};
use chrono::{DateTime, Utc};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor, PgPool};

use super::holds::LastHold;
use crate::column::{self, Unreadable, Versioned};
use crate::queue::Lease;

/// A proposal that this replica has leased for one attempt.
pub struct Leased {
    grant: Grant,
    /// The fencing token. It grows with each lease, so a replica that lost one can write nothing.
    token: i64,
    /// An unreadable one is still leased, so that its proposal can be dropped.
    pub submission: Result<Submission, Unreadable>,
    pub bundle: Vec<u8>,
    pub traceparent: String,
    pub created_at: DateTime<Utc>,
    /// This one included.
    pub attempts: u32,
    /// How many attempts in a row, just before this one, never recorded a result.
    pub cut_off: u32,
    /// The commit that the model worked on, if the change has been applied to another since.
    pub written_on: Option<CommitId>,
    /// Why the last attempt failed.
    pub delayed_by: Option<ErrorCode>,
    pub last_hold: LastHold,
    /// What an earlier attempt set out to push.
    pub attempted_commit: Option<CommitId>,
    /// What is known to have been pushed.
    pub pushed_commit: Option<CommitId>,
    /// The text that goes with `attempted_commit`.
    pub pull_text: PullText,
}

impl Leased {
    /// The oldest proposal that is due, whose lease has expired, or whose halt has been lifted.
    pub async fn take(pool: &PgPool, length: Duration) -> sqlx::Result<Option<Self>> {
        let row = sqlx::query!(
            r#"update proposals
               set state = 'publishing', lease = lease + 1, attempts = attempts + 1,
                   cut_off = case when state = 'publishing' then cut_off + 1 else 0 end,
                   due_at = now() + make_interval(secs => $1)
               where run_id = (
                   select run_id from proposals
                   where state in ('ready', 'publishing') and (
                       due_at <= now()
                       or (state = 'ready' and delayed_by = $2
                           and (select state from controls) <> 'halted'))
                   order by run_id limit 1 for update skip locked)
               returning grant_claims, lease, bundle as "bundle!",
                   submission as "submission!: serde_json::Value",
                   traceparent, created_at, attempts, cut_off, written_on, delayed_by,
                   holds, reasons, digest, approved_by, approved_until,
                   attempted_commit, pull_title, pull_body,
                   replies as "replies: Json<Vec<ThreadReply>>",
                   (select commit_id from pushes where run_id = proposals.run_id)
                       as "pushed_commit?: CommitId""#,
            length.as_secs_f64(),
            ErrorCode::Halted as _,
        )
        .fetch_optional(pool)
        .await?;
        Ok(row.map(|row| Self {
            grant: row.grant_claims.0,
            token: row.lease,
            submission: Versioned::from_json(row.submission)
                .map(|Versioned(submission)| submission),
            bundle: row.bundle,
            traceparent: row.traceparent,
            created_at: row.created_at,
            attempts: row.attempts.try_into().unwrap_or(0),
            cut_off: row.cut_off.try_into().unwrap_or(0),
            written_on: row.written_on,
            delayed_by: row.delayed_by,
            last_hold: LastHold {
                number: row.holds,
                reasons: row.reasons,
                digest: row.digest,
                approved_by: row.approved_by,
                approved_until: row.approved_until,
            },
            attempted_commit: row.attempted_commit,
            pushed_commit: row.pushed_commit,
            pull_text: PullText {
                title: row.pull_title,
                body: row.pull_body,
                replies: row.replies.0,
            },
        }))
    }

    pub fn grant(&self) -> &Grant {
        &self.grant
    }

    /// Locks the row until the end of the transaction. `false` if the lease is lost.
    pub async fn lock(&self, tx: &mut PgConnection) -> sqlx::Result<bool> {
        let row = sqlx::query_scalar!(
            "select run_id from proposals
             where run_id = $1 and lease = $2 and state = 'publishing' for update",
            self.grant.run as _,
            self.token,
        )
        .fetch_optional(tx)
        .await?;
        Ok(row.is_some())
    }

    /// Stores all that another replica needs to finish, should this one die during the push.
    /// `false` if the lease is lost, or the run has been pushed already.
    pub async fn begin_push(
        &self,
        db: impl PgExecutor<'_>,
        commit: &CommitId,
        text: &PullText,
    ) -> sqlx::Result<bool> {
        let updated = sqlx::query!(
            "update proposals
             set attempted_commit = $3, pull_title = $4, pull_body = $5, replies = $6
             where run_id = $1 and lease = $2 and state = 'publishing'
                 and not exists (select from pushes where run_id = $1)",
            self.grant.run as _,
            self.token,
            commit as _,
            &column::text(&text.title),
            &column::text(&text.body),
            Json(&text.replies) as _,
        )
        .execute(db)
        .await?;
        Ok(updated.rows_affected() == 1)
    }
}

impl Lease for Leased {
    async fn renew(&self, pool: &PgPool, length: Duration) -> sqlx::Result<bool> {
        let renewed = sqlx::query!(
            "update proposals set due_at = now() + make_interval(secs => $3)
             where run_id = $1 and lease = $2 and state = 'publishing'",
            self.grant.run as _,
            self.token,
            length.as_secs_f64(),
        )
        .execute(pool)
        .await?;
        Ok(renewed.rows_affected() == 1)
    }
}

/// How many of today's pull requests, in UTC, the repository's other proposals have reserved.
pub async fn reserved_today(
    db: impl PgExecutor<'_>,
    repo: RepoId,
    except: RunId,
) -> sqlx::Result<u64> {
    let count = sqlx::query_scalar!(
        r#"select count(*) as "count!" from proposals
           where repository_id = $1 and counted_on = (now() at time zone 'UTC')::date
               and run_id <> $2"#,
        repo as _,
        except as _,
    );
    count.fetch_one(db).await.map(column::from_count)
}

/// Counts the proposal, whose row the caller has locked, against today's pull requests.
pub async fn reserve_today(tx: &mut PgConnection, run: RunId) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals set counted_on = (now() at time zone 'UTC')::date where run_id = $1",
        run as _,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// The caller has locked the row.
pub async fn set_published(tx: &mut PgConnection, run: RunId) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals set state = 'published', delayed_by = null where run_id = $1",
        run as _,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Puts a proposal, whose row the caller has locked, back in the queue after a failed attempt.
pub async fn delay(
    tx: &mut PgConnection,
    run: RunId,
    reason: ErrorCode,
    until: DateTime<Utc>,
    attempt_counts: bool,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals set state = 'ready', due_at = $2, delayed_by = $3, attempts = attempts - $4
         where run_id = $1",
        run as _,
        until,
        reason as _,
        i32::from(!attempt_counts),
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// Puts a proposal, whose row the caller has locked, back in the queue on the base of a new `grant`.
/// An approval does not carry over.
pub async fn rebase(
    tx: &mut PgConnection,
    grant: &Grant,
    old_base: &CommitId,
    bundle: &[u8],
    diff: &[u8],
) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals
         set state = 'ready', due_at = now(), delayed_by = null, grant_claims = $2, bundle = $3,
             diff = $4, written_on = coalesce(written_on, $5),
             approved_by = null, approved_until = null
         where run_id = $1",
        grant.run as _,
        Versioned(grant) as _,
        bundle,
        diff,
        old_base as _,
    )
    .execute(tx)
    .await?;
    Ok(())
}
