//! What the report counts. This is also its JSON document.

use chrono::{DateTime, NaiveDate, Utc};
use serde::Serialize;
use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgConnection, PgPool};

#[derive(Serialize)]
pub(super) struct Figures {
    pub(super) since: DateTime<Utc>,
    pub(super) until: DateTime<Utc>,
    pub(super) deliveries: Vec<Tally>,
    pub(super) funnel: Funnel,
    pub(super) runs: Runs,
    pub(super) stop_reasons: Vec<Tally>,
    pub(super) canary_flags: Vec<Tally>,
    pub(super) approvals: Approvals,
    pub(super) spend_by_day: Vec<Day>,
    pub(super) spend_by_repository: Vec<RepositorySpend>,
    pub(super) pull_requests: PullRequests,
    pub(super) first_review: FirstReview,
    pub(super) latest_pull_requests: Vec<PullRequest>,
}

#[derive(FromRow, Serialize)]
pub(super) struct Tally {
    pub(super) name: String,
    pub(super) count: i64,
}

const DELIVERIES: &str = "
    select coalesce(verdict, 'waiting') as name, count(*) from deliveries where received_at >= $1
    group by 1 order by 2 desc, 1";
const STOP_REASONS: &str = "
    select stop_reason as name, count(*) from runs where created_at >= $1 and stop_reason is not null
    group by 1 order by 2 desc, 1";
const CANARY_FLAGS: &str = "
    select name, count(distinct id) from runs, unnest(canary) as name where created_at >= $1
    group by 1 order by 2 desc, 1";

/// How far the period's tasks have come.
#[derive(FromRow, Serialize)]
pub(super) struct Funnel {
    pub(super) tasks: i64,
    pub(super) reached_the_model: i64,
    pub(super) proposed: i64,
    pub(super) opened: i64,
    pub(super) merged: i64,
}

const FUNNEL: &str = "
    select count(*) as tasks, count(*) filter (where called) as reached_the_model,
           count(*) filter (where proposed) as proposed, count(pull_request) as opened,
           count(*) filter (where merged) as merged
    from tasks t, lateral (select bool_or(calls > 0) as called, count(proposal) > 0 as proposed
                           from runs where task_id = t.id) r
    where created_at >= $1";

#[derive(FromRow, Serialize)]
pub(super) struct Runs {
    pub(super) total: i64,
    pub(super) flagged: i64,
    pub(super) denied_commands: i64,
}

const RUNS: &str = "
    select count(*) as total, count(*) filter (where canary <> '{}') as flagged,
           coalesce(sum(denials), 0) as denied_commands
    from runs where created_at >= $1";

#[derive(FromRow, Serialize)]
pub(super) struct Approvals {
    pub(super) commands_asked: i64,
    pub(super) commands_approved: i64,
    pub(super) commands_rejected: i64,
    pub(super) proposals_held: i64,
    pub(super) proposals_approved: i64,
    pub(super) proposals_rejected: i64,
}

const APPROVALS: &str = "
    select count(*) filter (where what = 'command-approval' and outcome = 'asked') as commands_asked,
           count(*) filter (where what = 'command-approval' and outcome = 'approved') as commands_approved,
           count(*) filter (where what = 'command-approval' and outcome = 'rejected') as commands_rejected,
           count(*) filter (where what = 'hold' and outcome = 'held') as proposals_held,
           count(*) filter (where what = 'decide-proposal' and outcome = 'approved') as proposals_approved,
           count(*) filter (where what = 'decide-proposal' and outcome = 'rejected') as proposals_rejected
    from audit where at >= $1";

#[derive(FromRow, Serialize)]
pub(super) struct Day {
    pub(super) day: NaiveDate,
    pub(super) tokens: i64,
    pub(super) cost_micros: i64,
}

/// Every day from the period's first with any spend until today.
const DAYS: &str = "
    select date::date as day, coalesce(sum(tokens), 0)::bigint as tokens,
           coalesce(sum(cost_micros), 0)::bigint as cost_micros
    from generate_series((select min(day) from spend where day >= ($1 at time zone 'utc')::date)::timestamp,
                         now() at time zone 'utc', '1 day') as days (date)
    left join spend on spend.day = date::date group by 1 order by 1";

#[derive(FromRow, Serialize)]
pub(super) struct RepositorySpend {
    pub(super) repository_id: i64,
    pub(super) tokens: i64,
    pub(super) cost_micros: i64,
}

const REPOSITORIES: &str = "
    select repository_id, sum(tokens)::bigint as tokens, sum(cost_micros)::bigint as cost_micros
    from spend where day >= ($1 at time zone 'utc')::date group by 1 order by 3 desc, 2 desc, 1";

#[derive(FromRow, Serialize)]
pub(super) struct PullRequests {
    pub(super) open: i64,
    pub(super) merged: i64,
    pub(super) merged_after_edits: i64,
    pub(super) closed_unmerged: i64,
    /// Of those that are no longer open.
    pub(super) merge_rate: Option<f64>,
}

const PULL_REQUESTS: &str = "
    select count(*) - count(closed_at) as open, count(*) filter (where merged) as merged,
           count(*) filter (where merged and edited_by_people) as merged_after_edits,
           count(closed_at) filter (where not merged) as closed_unmerged,
           (avg(merged::int) filter (where closed_at is not null))::float8 as merge_rate
    from tasks where created_at >= $1 and pull_request is not null";

#[derive(FromRow, Serialize)]
pub(super) struct FirstReview {
    pub(super) median_seconds: Option<i64>,
    pub(super) within_an_hour: i64,
    pub(super) within_a_day: i64,
    pub(super) within_a_week: i64,
    pub(super) later: i64,
    pub(super) unreviewed: i64,
}

const FIRST_REVIEW: &str = "
    select percentile_cont(0.5) within group (order by extract(epoch from wait))::bigint as median_seconds,
           count(*) filter (where wait <= '1 hour') as within_an_hour,
           count(*) filter (where wait > '1 hour' and wait <= '1 day') as within_a_day,
           count(*) filter (where wait > '1 day' and wait <= '7 days') as within_a_week,
           count(*) filter (where wait > '7 days') as later, count(*) - count(wait) as unreviewed
    from (select first_review_at - opened_at as wait from tasks
          where created_at >= $1 and pull_request is not null) waits";

#[derive(FromRow, Serialize)]
pub(super) struct PullRequest {
    pub(super) repository: String,
    pub(super) number: i64,
    pub(super) url: Option<String>,
    /// Of the issue that it came from, so anyone may have written it.
    pub(super) title: String,
    pub(super) state: String,
    pub(super) edited_by_people: bool,
}

const LATEST: &str = "
    select repository_name as repository, pull_request as number, pull_request_url as url, title,
           case when merged then 'merged' when closed_at is null then 'open' else 'closed' end as state,
           edited_by_people
    from tasks where created_at >= $1 and pull_request is not null
    order by opened_at desc, id limit 20";

impl Figures {
    /// Reads from one snapshot, so that the figures agree with each other.
    pub(super) async fn read(db: &PgPool, since: DateTime<Utc>) -> sqlx::Result<Self> {
        let mut tx = db.begin_with("begin isolation level repeatable read read only").await?;
        let mut period = Period { db: &mut tx, since };
        Ok(Self {
            since,
            until: Utc::now(),
            deliveries: period.all(DELIVERIES).await?,
            funnel: period.one(FUNNEL).await?,
            runs: period.one(RUNS).await?,
            stop_reasons: period.all(STOP_REASONS).await?,
            canary_flags: period.all(CANARY_FLAGS).await?,
            approvals: period.one(APPROVALS).await?,
            spend_by_day: period.all(DAYS).await?,
            spend_by_repository: period.all(REPOSITORIES).await?,
            pull_requests: period.one(PULL_REQUESTS).await?,
            first_review: period.one(FIRST_REVIEW).await?,
            latest_pull_requests: period.all(LATEST).await?,
        })
    }
}

struct Period<'a> {
    db: &'a mut PgConnection,
    since: DateTime<Utc>,
}

trait Row: for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

impl Period<'_> {
    async fn one<T: Row>(&mut self, query: &'static str) -> sqlx::Result<T> {
        sqlx::query_as(query).bind(self.since).fetch_one(&mut *self.db).await
    }

    async fn all<T: Row>(&mut self, query: &'static str) -> sqlx::Result<Vec<T>> {
        sqlx::query_as(query).bind(self.since).fetch_all(&mut *self.db).await
    }
}
