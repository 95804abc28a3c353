//! Whole tables, read as the operator. States stay text, and the store's readers are not used, so
//! that a story checks the names that an operator's own query would see.

use airlock_report::Outcome;
use airlock_store::column::Versioned;
use sqlx::{FromRow, PgPool};

#[derive(Debug, Clone, PartialEq, Eq, FromRow)]
pub struct Delivery {
    pub guid: String,
    pub event: String,
    pub state: String,
    pub verdict: Option<String>,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, FromRow)]
pub struct Run {
    pub id: i64,
    pub task_id: String,
    pub state: String,
    pub waiting: Option<String>,
    /// Of the command that parked it.
    pub approval_code: Option<String>,
    pub stop_reason: Option<String>,
    pub detail: String,
    pub proposal: Option<String>,
    outcome: Option<Versioned<Outcome>>,
}

#[derive(Debug, Clone, PartialEq, Eq, FromRow)]
pub struct Step {
    pub run_id: i64,
    pub number: i32,
    pub tool: String,
    pub arguments: String,
    pub outcome: String,
}

impl Delivery {
    pub fn is_finished(&self) -> bool {
        matches!(self.state.as_str(), "done" | "set-aside")
    }
}

impl Run {
    /// Where its proposal stands, once publisher has said.
    pub fn outcome(&self) -> Option<Outcome> {
        self.outcome.clone().map(|stored| stored.0)
    }
}

impl Step {
    pub fn is_ok(&self) -> bool {
        self.outcome == "ok"
    }
}

pub async fn deliveries(pool: &PgPool) -> sqlx::Result<Vec<Delivery>> {
    let query = "select guid, event, state, verdict, reason from deliveries order by id";
    sqlx::query_as(query).fetch_all(pool).await
}

pub async fn runs(pool: &PgPool) -> sqlx::Result<Vec<Run>> {
    let query =
        "select id, task_id, state, waiting, approval_code, stop_reason, detail, proposal, outcome
                 from runs order by id";
    sqlx::query_as(query).fetch_all(pool).await
}

pub async fn steps(pool: &PgPool) -> sqlx::Result<Vec<Step>> {
    let query =
        "select run_id, number, tool, arguments, outcome from steps order by run_id, number";
    sqlx::query_as(query).fetch_all(pool).await
}

/// Makes the waiting deliveries too old for gate to expect that GitHub has yet to catch up.
pub async fn age_deliveries(pool: &PgPool) -> sqlx::Result<()> {
    let age = "update deliveries set received_at = received_at - interval '2 minutes'
               where state not in ('done', 'set-aside')";
    sqlx::query(age).execute(pool).await.map(drop)
}
