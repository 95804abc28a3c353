use airlock_config::Config;
use airlock_domain::{Money, RepoId};
use airlock_store::column::from_count;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::json;
use sqlx::FromRow;
use airlock_command::context::Context;
use airlock_command::deployment::Deployment;
use airlock_command::exit::{Outcome, Status};
use airlock_command::output::{Page, bad, bold, dim, plain, warn};
use airlock_command::problems::{self, Problem};
use airlock_command::repos;
use airlock_command::humanize::{ago, count, thousands};

use crate::{brakes, controls};
use crate::records::Run;

#[derive(FromRow, Serialize)]
struct Switch {
    state: String,
    set_by: String,
    reason: String,
    set_at: DateTime<Utc>,
}

#[derive(FromRow, Serialize)]
struct Spend {
    repository_id: i64,
    tokens: i64,
    cost_micros: i64,
}

#[derive(FromRow, Serialize)]
struct Queue {
    deliveries: i64,
    queued: i64,
    running: i64,
    parked: i64,
    held: i64,
    publishing: i64,
}

#[derive(FromRow, Serialize)]
struct SetAside {
    guid: String,
    event: String,
    reason: Option<String>,
    received_at: DateTime<Utc>,
    #[serde(skip)]
    total: i64,
}

const SPEND: &str = "select * from spend where day = (now() at time zone 'utc')::date
                     order by tokens desc";
const QUEUE: &str = "
    select (select count(*) from deliveries
            where state = 'new' or state in ('urgent', 'ordered', 'assess')) as deliveries,
           count(*) filter (where state = 'queued') as queued,
           count(*) filter (where state = 'running') as running,
           count(*) filter (where state = 'parked') as parked,
           count(*) filter (where proposal = 'held') as held,
           count(*) filter (where proposal = 'pending') as publishing
    from runs where state <> 'ended' or proposal in ('pending', 'held')";
const SET_ASIDE: &str = "select guid, event, reason, received_at, count(*) over () as total
                         from deliveries where state = 'set-aside' order by id desc limit 5";

pub async fn run(context: &Context) -> Outcome {
    let deployment = Deployment::of(context)?;
    let (problems, config) = (problems::find(&deployment).await, &deployment.config);
    if let Some(problem) = problems.iter().find(|problem| problem.subject == problems::POSTGRES) {
        let document = json!({ "error": problem.detail, "problems": problems });
        context.output.result(&document, |page| write_problems(page, &problems))?;
        return Ok(Status::Finding);
    }
    let db = deployment.database().await?;
    let switch: Switch = sqlx::query_as("select * from controls").fetch_one(db).await?;
    let spend: Vec<Spend> = sqlx::query_as(SPEND).fetch_all(db).await?;
    let queue: Queue = sqlx::query_as(QUEUE).fetch_one(db).await?;
    let set_aside: Vec<SetAside> = sqlx::query_as(SET_ASIDE).fetch_all(db).await?;
    let waiting = Run::waiting_for_a_person(db).await?;
    let brakes = brakes::engaged(db).await?;

    let tokens = spend.iter().map(|spend| from_count(spend.tokens)).sum();
    let cost = Money { micros: spend.iter().map(|spend| from_count(spend.cost_micros)).sum() };
    let total_set_aside = set_aside.first().map_or(0, |delivery| delivery.total);
    let document = json!({
        "problems": problems,
        "control": switch,
        "today": { "tokens": tokens, "cost_micros": cost.micros, "repositories": spend },
        "queue": queue,
        "waiting": Vec::from_iter(waiting.iter().map(Run::view)),
        "brakes": brakes,
        "set_aside": { "count": total_set_aside, "latest": set_aside },
    });
    context.output.result(&document, |page| {
        if !problems.is_empty() {
            write_problems(page, &problems);
            page.gap();
        }
        if problems.is_empty() || switch.state != "running" {
            write_switch(page, &switch);
        } else {
            page.text("It is neither paused nor halted.");
        }
        page.heading("Today, since midnight UTC");
        page.indented(|page| write_spend(page, tokens, cost, &spend, config));
        page.heading("Queue");
        page.indented(|page| write_queue(page, &queue));
        for run in &waiting {
            page.heading(format!("{} waits for a person", run.task_id));
            page.indented(|page| run.status().write(page));
        }
        if !brakes.is_empty() {
            page.heading("Brakes");
            page.indented(|page| brakes::write(page, &brakes, config));
        }
        if !set_aside.is_empty() {
            page.heading(count(total_set_aside, "delivery") + " set aside");
            page.indented(|page| write_set_aside(page, &set_aside));
        }
    })?;
    Ok(Status::fine_if(problems.is_empty()))
}

fn write_problems(page: &mut Page, problems: &[Problem]) {
    page.line([bad(format!("Airlock has {}.", count(problems.len(), "problem")))]);
    page.indented(|page| problems.iter().for_each(|problem| problem.write(page)));
}

fn write_switch(page: &mut Page, Switch { state, set_by, reason, set_at }: &Switch) {
    controls::write_control(page, state);
    if !set_by.is_empty() {
        let reason = if reason.is_empty() { String::new() } else { format!(": {reason}") };
        page.line([dim(format!("Set by {set_by}, {}{reason}", ago(*set_at)))]);
    }
}

fn write_spend(page: &mut Page, tokens: u64, cost: Money, repos: &[Spend], config: &Config) {
    let budget = &config.budget;
    let (spent, limit) = (thousands(tokens), thousands(budget.tokens));
    page.text(format!("{spent} of {limit} tokens, {cost} of {}", budget.dollars.0));
    let pricing = config.model.as_ref().map(|model| model.pricing());
    if let Some(assumed) = pricing.filter(|pricing| pricing.is_assumed()) {
        page.line([warn(assumed)]);
    }
    if tokens >= budget.tokens || cost >= budget.dollars.0 {
        page.line([warn("The budget is spent, so runs wait until tomorrow.")]);
    }
    page.columns(repos.iter().map(|spend| {
        [
            dim(repos::name(config, RepoId::github(spend.repository_id))),
            dim(thousands(from_count(spend.tokens)) + " tokens"),
            dim(Money { micros: from_count(spend.cost_micros) }),
        ]
    }));
}

fn write_queue(page: &mut Page, queue: &Queue) {
    let Queue { deliveries, queued, running, parked, held, publishing } = queue;
    page.columns([
        [bold("Deliveries"), plain(format!("{deliveries} waiting"))],
        [bold("Runs"), plain(format!("{queued} queued, {running} running, {parked} parked"))],
        [bold("Proposals"), plain(format!("{held} held, {publishing} being published"))],
    ]);
}

fn write_set_aside(page: &mut Page, deliveries: &[SetAside]) {
    page.columns(deliveries.iter().map(|SetAside { guid, event, reason, received_at, .. }| {
        [plain(guid), plain(event), dim(ago(*received_at)), plain(reason.as_deref().unwrap_or(""))]
    }));
}
