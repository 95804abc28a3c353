//! Places a hold with its card, and closes the card when the hold ends.

use std::time::Duration;

use airlock_domain::Digest;
use airlock_grant::Grant;
use airlock_proto::v1::outcome::{self, Dropped};
use airlock_store::audit::Entry;
use airlock_store::column;
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;
use sqlx::PgConnection;

use crate::talk::{Guarded, comments};
use crate::context::{ConfiguredRepo, Context, PUBLISHER};
use crate::error::Result;
use crate::guards::grants::Claims;
use crate::publish::proposals;
use crate::publish::words::card;

/// A card is posted once, and edited once when its hold ends.
const CARD_OPEN: i64 = 1;
const CARD_CLOSED: i64 = 2;

/// A hold to place.
pub(crate) struct Hold {
    pub(crate) number: i32,
    pub(crate) reasons: Vec<String>,
    pub(crate) digest: Digest,
    /// The part of the card that stays when the hold ends.
    pub(crate) details: Guarded,
    /// What `airlock tasks diff` shows from now on.
    pub(crate) diff: Vec<u8>,
}

/// Holds a proposal whose row the caller has locked, and posts its card.
pub(crate) async fn place(
    cx: &Context,
    tx: &mut PgConnection,
    repo: &ConfiguredRepo,
    grant: &Grant,
    hold: Hold,
) -> Result<()> {
    let (code, expires) = (hold.digest.code(), after(repo.policy().approval_expiry));
    sqlx::query(
        "update proposals
         set state = 'held', due_at = $2, attempts = 0, delayed_by = null, counted_on = null,
             holds = $3, reasons = $4, digest = $5, code = $6, card = $7, diff = $8,
             approved_by = null, approved_until = null
         where run_id = $1",
    )
    .bind(grant.run.0)
    .bind(expires)
    .bind(hold.number)
    .bind(&hold.reasons)
    .bind(hold.digest.as_str())
    .bind(code)
    .bind(column::text(&hold.details.text))
    .bind(&hold.diff)
    .execute(&mut *tx)
    .await?;

    let approvers = repo.policy().approvers_to_notify(&grant.requester);
    let body = card::open(&repo.config.github.bot, &approvers, code, expires, &hold.details);
    comments::enqueue_guarded(&mut *tx, grant.thread, &card_key(code), CARD_OPEN, &body).await?;
    let details = json!({"digest": hold.digest, "reasons": hold.reasons});
    let entry = Entry::new(PUBLISHER, "hold", "held").details(details);
    cx.audit.write(&mut *tx, entry.run(&grant.task, grant.run)).await?;
    let approvers = approvers.into_iter().map(Into::into).collect();
    let held = outcome::Held { code: code.to_owned(), approvers };
    Ok(proposals::tell_gate(tx, grant.run, outcome::State::Held(held)).await?)
}

/// The locked row of a proposal that may be held.
#[derive(sqlx::FromRow)]
pub(crate) struct Waiting {
    #[sqlx(try_from = "Vec<u8>")]
    grant_claims: Claims,
    pub(super) state: String,
    code: Option<String>,
    card: String,
}

impl Waiting {
    pub(crate) fn grant(&self) -> &Grant {
        &self.grant_claims.0
    }

    /// Drops the proposal, and says so on its card if it has an open one.
    pub(crate) async fn abandon(
        &self,
        cx: &Context,
        tx: &mut PgConnection,
        by: &str,
        dropped: Dropped,
    ) -> Result<()> {
        self.close_card(tx, &dropped.message).await?;
        proposals::abandon(cx, tx, self.grant(), by, dropped).await
    }

    pub(super) async fn close_card(&self, tx: &mut PgConnection, ending: &str) -> Result<()> {
        if let Some(code) = self.code.as_ref().filter(|_| self.state == "held") {
            let Grant { thread, task, .. } = self.grant();
            let body = card::closed(ending, &self.card, task);
            comments::enqueue_guarded(tx, *thread, &card_key(code), CARD_CLOSED, &body).await?;
        }
        Ok(())
    }
}

fn card_key(code: &str) -> String {
    format!("hold:{code}")
}

/// Bounded, so that no setting can overflow a timestamp.
pub(super) fn after(span: Duration) -> DateTime<Utc> {
    let longest = TimeDelta::days(3650);
    Utc::now() + TimeDelta::from_std(span).map_or(longest, |span| span.min(longest))
}
