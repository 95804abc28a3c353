//! What the command line reads.

use std::cmp::Reverse;

use airlock_domain::RepoId;
use chrono::{DateTime, NaiveDate, Utc};
use serde::Serialize;
use sqlx::PgExecutor;

#[derive(Debug, Serialize)]
pub struct RepositorySpend {
    pub repository_id: RepoId,
    pub tokens: i64,
    pub cost_micros: i64,
}

#[derive(Debug, Serialize)]
pub struct DaySpend {
    pub day: NaiveDate,
    pub tokens: i64,
    pub cost_micros: i64,
}

/// The most tokens first.
pub async fn today_by_repository(db: impl PgExecutor<'_>) -> sqlx::Result<Vec<RepositorySpend>> {
    sqlx::query_as!(
        RepositorySpend,
        "select repository_id, tokens, cost_micros from spend
         where day = (now() at time zone 'utc')::date order by tokens desc"
    )
    .fetch_all(db)
    .await
}

/// The totals from the day of `since` on, the most expensive first.
pub async fn by_repository(
    db: impl PgExecutor<'_>,
    since: DateTime<Utc>,
) -> sqlx::Result<Vec<RepositorySpend>> {
    let mut totals = sqlx::query_as!(
        RepositorySpend,
        r#"select repository_id, sum(tokens)::bigint as "tokens!",
                  sum(cost_micros)::bigint as "cost_micros!"
           from spend where day >= ($1 at time zone 'utc')::date group by repository_id"#,
        since,
    )
    .fetch_all(db)
    .await?;
    // Postgres would sort the ids as text.
    totals.sort_by_key(|it| (Reverse((it.cost_micros, it.tokens)), it.repository_id));
    Ok(totals)
}

/// Every day until today, from the first since `since` on which anything was spent.
pub async fn by_day(db: impl PgExecutor<'_>, since: DateTime<Utc>) -> sqlx::Result<Vec<DaySpend>> {
    sqlx::query_as!(
        DaySpend,
        r#"select date::date as "day!", coalesce(sum(tokens), 0)::bigint as "tokens!",
                  coalesce(sum(cost_micros), 0)::bigint as "cost_micros!"
           from generate_series(
               (select min(day) from spend where day >= ($1 at time zone 'utc')::date)::timestamp,
               now() at time zone 'utc', '1 day') as days (date)
           left join spend on spend.day = date::date group by 1 order by 1"#,
        since,
    )
    .fetch_all(db)
    .await
}
