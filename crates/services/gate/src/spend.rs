//! What has gone to the model today, by UTC, counted in one place for all replicas.

use std::collections::HashMap;

use airlock_config::Config;
use airlock_domain::{Money, RepoId};
use airlock_policy::budget::Spend;
use airlock_store::column::{count, from_count};
use sqlx::PgExecutor;

use crate::context::{Result, Tx};

pub(crate) async fn add(db: impl PgExecutor<'_>, repo: RepoId, spend: Spend) -> Result<()> {
    if spend != Spend::default() {
        sqlx::query(
            "insert into spend as s values ((now() at time zone 'utc')::date, $1, $2, $3)
            on conflict (day, repository_id) do update set tokens = s.tokens + $2, cost_micros = s.cost_micros + $3",
        )
        .bind(repo)
        .bind(count(spend.tokens))
        .bind(count(spend.cost.micros))
        .execute(db)
        .await?;
    }
    Ok(())
}

/// In order, so that two transactions cannot wait for each other's rows.
pub(crate) async fn add_all(tx: &mut Tx, mut charges: Vec<(RepoId, Spend)>) -> Result<()> {
    charges.sort_by_key(|(repo, _)| *repo);
    for (repo, spend) in charges {
        add(&mut **tx, repo, spend).await?;
    }
    Ok(())
}

/// The ids of the listed repositories that may call the model again today.
pub(crate) async fn funded(config: &Config, db: impl PgExecutor<'_>) -> Result<Vec<RepoId>> {
    let today = "select repository_id, tokens, cost_micros from spend where day = (now() at time zone 'utc')::date";
    let rows: Vec<(RepoId, i64, i64)> = sqlx::query_as(today).fetch_all(db).await?;
    let spend = |tokens, micros| Spend {
        tokens: from_count(tokens),
        cost: Money { micros: from_count(micros) },
    };
    let own: HashMap<_, _> =
        rows.into_iter().map(|(repo, tokens, micros)| (repo, spend(tokens, micros))).collect();
    let all = own.values().fold(Spend::default(), |all, own| Spend {
        tokens: all.tokens.saturating_add(own.tokens),
        cost: all.cost + own.cost,
    });
    let funded = config.repos.iter().filter(|repo| {
        config.budget.has_room(
            &repo.policy.daily,
            own.get(&repo.id).copied().unwrap_or_default(),
            all,
        )
    });
    Ok(funded.map(|repo| repo.id).collect())
}
