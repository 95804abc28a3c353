//! The daily budgets. Spending is counted in Postgres, so all replicas see one total.

use airlock_config::Config;
use airlock_domain::RepoId;
use airlock_policy::budget::Spend;
use airlock_store::tables::spend;
use sqlx::PgExecutor;

use crate::context::{Result, Tx};

/// Adds in the order of the repositories, so that two transactions cannot deadlock.
pub(crate) async fn add_all(tx: &mut Tx, mut charges: Vec<(RepoId, Spend)>) -> Result<()> {
    charges.sort_by_key(|(repo, _)| *repo);
    for (repo, charge) in charges {
        spend::add(&mut **tx, repo, charge).await?;
    }
    Ok(())
}

/// The configured repositories that may call the model again today.
pub(crate) async fn funded(config: &Config, db: impl PgExecutor<'_>) -> Result<Vec<RepoId>> {
    let today = spend::today(db).await?;
    let all = today.values().fold(Spend::default(), |all, own| Spend {
        tokens: all.tokens.saturating_add(own.tokens),
        cost: all.cost + own.cost,
    });
    let funded = config.repos.iter().filter(|repo| {
        let own = today.get(&repo.id).copied().unwrap_or_default();
        config.budget.has_room(&repo.policy.daily, own, all)
    });
    Ok(funded.map(|repo| repo.id).collect())
}
