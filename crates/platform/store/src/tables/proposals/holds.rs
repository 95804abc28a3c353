//! Holds a proposal for a person, and ends one that is not published: by a decision, a stop, an
//! expiry or a purge.

use airlock_domain::{Digest, RepoId, RunId, TaskId};
use airlock_grant::Grant;
use chrono::{DateTime, Utc};
use sqlx::{PgConnection, PgExecutor};

use super::state::ProposalState;
use crate::column;

/// A proposal's latest hold, and its approval.
#[derive(Debug, Clone)]
pub struct LastHold {
    /// From 1. It is 0 if the proposal was never held.
    pub number: i32,
    pub reasons: Vec<String>,
    /// What an approval is bound to. A migration may have replaced it with text that matches nothing.
    pub digest: Option<String>,
    pub approved_by: Option<String>,
    pub approved_until: Option<DateTime<Utc>>,
}

pub struct NewHold<'a> {
    pub number: i32,
    pub reasons: &'a [String],
    pub digest: &'a Digest,
    /// The part of the card that stays when the hold ends.
    pub card: &'a str,
    pub diff: &'a [u8],
    pub expires_at: DateTime<Utc>,
}

/// The caller has locked the row.
pub async fn hold(tx: &mut PgConnection, run: RunId, hold: NewHold<'_>) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals
         set state = 'held', due_at = $2, attempts = 0, delayed_by = null, counted_on = null,
             holds = $3, reasons = $4, digest = $5, code = $6, card = $7, diff = $8,
             approved_by = null, approved_until = null
         where run_id = $1",
        run as _,
        hold.expires_at,
        hold.number,
        hold.reasons,
        hold.digest.as_str(),
        hold.digest.code(),
        &column::text(hold.card),
        hold.diff,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// A proposal whose row is locked until the end of the transaction.
pub struct Locked {
    pub grant: Grant,
    /// `None` unless it is held now.
    pub open_card: Option<OpenCard>,
}

pub struct OpenCard {
    pub code: String,
    /// The part that stays when the hold ends.
    pub details: String,
}

impl Locked {
    fn new(grant: Grant, state: ProposalState, code: Option<String>, details: String) -> Self {
        let code = code.filter(|_| state == ProposalState::Held);
        Self { grant, open_card: code.map(|code| OpenCard { code, details }) }
    }
}

/// The proposal that an approval code names.
pub struct ByCode {
    pub proposal: Locked,
    pub digest: String,
    pub hold_expired: bool,
    pub run_cancelled: bool,
}

/// With `repo`, a proposal of another repository is not found.
pub async fn lock_by_code(
    tx: &mut PgConnection,
    code: &str,
    repo: Option<RepoId>,
) -> sqlx::Result<Option<ByCode>> {
    let row = sqlx::query!(
        r#"select p.grant_claims, p.state, p.code, p.card, p.digest as "digest!",
               p.due_at <= now() as "expired!", r.cancelled
           from proposals p join runs r on r.id = p.run_id
           where p.code = $1 and ($2::text is null or p.repository_id = $2)
           for update of p"#,
        &column::text(code),
        repo as _,
    )
    .fetch_optional(tx)
    .await?;
    Ok(row.map(|row| ByCode {
        proposal: Locked::new(row.grant_claims.0, row.state, row.code, row.card),
        digest: row.digest,
        hold_expired: row.expired,
        run_cancelled: row.cancelled,
    }))
}

/// Puts a held proposal, whose row the caller has locked, back in the queue.
pub async fn approve(
    tx: &mut PgConnection,
    run: RunId,
    by: &str,
    until: DateTime<Utc>,
) -> sqlx::Result<()> {
    sqlx::query!(
        "update proposals set state = 'ready', due_at = now(), approved_by = $2, approved_until = $3
         where run_id = $1",
        run as _,
        &column::text(by),
        until,
    )
    .execute(tx)
    .await?;
    Ok(())
}

/// A proposal that still waits, though its run was stopped or its hold has expired.
pub struct Stale {
    pub proposal: Locked,
    pub run_cancelled: bool,
}

pub async fn lock_stale(tx: &mut PgConnection) -> sqlx::Result<Option<Stale>> {
    let row = sqlx::query!(
        "select p.grant_claims, p.state, p.code, p.card, r.cancelled
         from proposals p join runs r on r.id = p.run_id
         where p.state in ('held', 'ready')
             and (r.cancelled or (p.state = 'held' and p.due_at <= now()))
         limit 1 for update of p skip locked",
    )
    .fetch_optional(tx)
    .await?;
    Ok(row.map(|row| Stale {
        proposal: Locked::new(row.grant_claims.0, row.state, row.code, row.card),
        run_cancelled: row.cancelled,
    }))
}

/// The proposals that are neither published nor dropped, oldest first.
pub async fn unfinished(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<(RunId, TaskId)>> {
    sqlx::query!(
        "select run_id, task_id from proposals where state in ('held', 'ready', 'publishing')
         order by run_id",
    )
    .map(|row| (row.run_id, row.task_id))
    .fetch_all(db)
    .await
}

pub async fn lock_unfinished(tx: &mut PgConnection, run: RunId) -> sqlx::Result<Option<Locked>> {
    let row = sqlx::query!(
        "select grant_claims, state, code, card from proposals
         where run_id = $1 and state in ('held', 'ready', 'publishing') for update",
        run as _,
    )
    .fetch_optional(tx)
    .await?;
    Ok(row.map(|row| Locked::new(row.grant_claims.0, row.state, row.code, row.card)))
}

/// The caller has locked the row. Returns whether its commit had been pushed already.
pub async fn set_dropped(tx: &mut PgConnection, run: RunId) -> sqlx::Result<bool> {
    sqlx::query_scalar!(
        r#"update proposals set state = 'dropped', counted_on = null where run_id = $1
           returning exists (select from pushes where run_id = $1) as "was_pushed!""#,
        run as _,
    )
    .fetch_one(tx)
    .await
}
