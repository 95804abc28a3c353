//! The `spend` table: what each repository has spent on the model, by the day in UTC.

mod operator;

use std::collections::HashMap;

use airlock_domain::{Money, RepoId};
use airlock_policy::budget::Spend;
use sqlx::PgExecutor;

use crate::column::{count, from_count};

pub use operator::*;

/// Adds to today's total. Adding nothing takes no lock.
pub async fn add(db: impl PgExecutor<'_>, repo: RepoId, spend: Spend) -> sqlx::Result<()> {
    if spend == Spend::default() {
        return Ok(());
    }
    sqlx::query!(
        "insert into spend as s (day, repository_id, tokens, cost_micros)
         values ((now() at time zone 'utc')::date, $1, $2, $3)
         on conflict (day, repository_id) do update
         set tokens = s.tokens + $2, cost_micros = s.cost_micros + $3",
        repo as _,
        count(spend.tokens),
        count(spend.cost.micros),
    )
    .execute(db)
    .await
    .map(drop)
}

pub async fn today(db: impl PgExecutor<'_>) -> sqlx::Result<HashMap<RepoId, Spend>> {
    let rows = sqlx::query!(
        "select repository_id, tokens, cost_micros from spend
         where day = (now() at time zone 'utc')::date"
    )
    .fetch_all(db)
    .await?;
    let totals = rows.into_iter().map(|row| {
        let cost = Money { micros: from_count(row.cost_micros) };
        (row.repository_id, Spend { tokens: from_count(row.tokens), cost })
    });
    Ok(totals.collect())
}
