//! One replica's turn at a proposal. Whatever it writes, it writes only while the turn is its own.

use std::convert::Infallible;
use std::time::Duration;

use airlock_domain::{CommitId, ErrorCode};
use airlock_grant::Grant;
use airlock_proto::Fault;
use airlock_store::column;
use chrono::{DateTime, Utc};
use sqlx::{PgPool, PgTransaction};

use super::pull::PullText;
use crate::error::Result;
use crate::publish::approval::LastHold;
use crate::guards::grants::Claims;

#[derive(sqlx::FromRow)]
pub(super) struct Leased {
    #[sqlx(try_from = "Vec<u8>")]
    grant_claims: Claims,
    lease: i64,
    pub(super) submission: Vec<u8>,
    pub(super) traceparent: String,
    pub(super) created_at: DateTime<Utc>,
    /// This one included.
    pub(super) attempts: i32,
    /// The attempts just before this one that never came to an end.
    pub(super) cut_off: i32,
    /// The commit that the model worked on, if the change has been applied to another since.
    pub(super) written_on: Option<String>,
    pub(super) delayed_by: Option<String>,
    #[sqlx(flatten)]
    pub(super) last_hold: LastHold,
    /// What an earlier attempt set out to push, and what is known to have landed.
    pub(super) attempted_commit: Option<String>,
    pub(super) pushed_commit: Option<String>,
    #[sqlx(flatten)]
    pub(super) pull_text: PullText,
}

impl Leased {
    /// The oldest proposal that is due, whose replica went silent, or whose halt has been lifted.
    pub(super) async fn take(pool: &PgPool, length: Duration) -> sqlx::Result<Option<Self>> {
        sqlx::query_as(
            "update proposals
             set state = 'publishing', lease = lease + 1, attempts = attempts + 1,
                 cut_off = case when state = 'publishing' then cut_off + 1 else 0 end,
                 due_at = now() + make_interval(secs => $1)
             where run_id = (
                 select run_id from proposals
                 where state in ('ready', 'publishing') and (
                     due_at <= now()
                     or (state = 'ready' and delayed_by = 'halted'
                         and (select state from controls) <> 'halted'))
                 order by run_id limit 1 for update skip locked)
             returning grant_claims, lease, submission, traceparent, created_at, attempts,
                 cut_off, written_on, delayed_by, holds, reasons, digest, approved_by, approved_until,
                 attempted_commit, pull_title, pull_body, replies,
                 (select commit_id from pushes where run_id = proposals.run_id) as pushed_commit",
        )
        .bind(length.as_secs_f64())
        .fetch_optional(pool)
        .await
    }

    pub(super) fn grant(&self) -> &Grant {
        &self.grant_claims.0
    }

    pub(super) async fn keep(&self, pool: &PgPool, length: Duration) -> Infallible {
        loop {
            tokio::time::sleep(length / 3).await;
            let renewal = sqlx::query(
                "update proposals set due_at = now() + make_interval(secs => $3)
                 where run_id = $1 and lease = $2 and state = 'publishing'",
            );
            let renewal = renewal.bind(self.grant().run.0).bind(self.lease);
            if let Err(error) = renewal.bind(length.as_secs_f64()).execute(pool).await {
                tracing::warn!(%error, "cannot renew the lease on a proposal");
            }
        }
    }

    /// A transaction that has locked the row, unless the turn is over.
    pub(super) async fn lock(&self, pool: &PgPool) -> Result<PgTransaction<'static>> {
        let mut tx = pool.begin().await?;
        let own = sqlx::query(
            "select from proposals where run_id = $1 and lease = $2 and state = 'publishing'
             for update",
        );
        own.bind(self.grant().run.0)
            .bind(self.lease)
            .fetch_optional(&mut *tx)
            .await?
            .ok_or_else(lost)?;
        Ok(tx)
    }

    /// Stores all that another replica needs to finish, should this one die during the push.
    pub(super) async fn note_push(
        &self,
        pool: &PgPool,
        commit: &CommitId,
        text: &PullText,
    ) -> Result<()> {
        let noted = sqlx::query(
            "update proposals set attempted_commit = $3, pull_title = $4, pull_body = $5, replies = $6
             where run_id = $1 and lease = $2 and state = 'publishing'
                 and not exists (select from pushes where run_id = $1)",
        )
        .bind(self.grant().run.0)
        .bind(self.lease)
        .bind(commit.as_str())
        .bind(column::text(&text.title))
        .bind(column::text(&text.body))
.bind(sqlx::types::Json(&text.replies))
        .execute(pool)
        .await?;
        if noted.rows_affected() == 1 { Ok(()) } else { Err(lost().into()) }
    }
}

fn lost() -> Fault {
    Fault::passing(
        ErrorCode::LeaseLost,
        "Another replica or an operator has dealt with the proposal.",
    )
}
