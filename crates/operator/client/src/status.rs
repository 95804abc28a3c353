use airlock_command::context::Context;
use airlock_command::deployment::Deployment;
use airlock_command::exit::{Outcome, Status};
use airlock_command::humanize::{ago, count, thousands};
use airlock_command::output::{Page, bad, bold, dim, plain, warn};
use airlock_command::problems::{self, Problem};
use airlock_command::repos;
use airlock_config::Config;
use airlock_domain::Money;
use airlock_store::column::from_count;
use airlock_store::fence::Control;
use airlock_store::tables::brakes;
use airlock_store::tables::controls::{self, KillSwitch};
use airlock_store::tables::deliveries::{self, SetAsideDelivery};
use airlock_store::tables::overview::{self, Queue};
use airlock_store::tables::runs;
use airlock_store::tables::spend::{self, RepositorySpend};
use serde_json::json;

use crate::controls::write_control;
use crate::run_status::{RunStatus, RunView};

pub async fn run(context: &Context) -> Outcome {
    let deployment = Deployment::of(context)?;
    let (problems, config) = (problems::find(&deployment).await, &deployment.config);
    if let Some(problem) = problems.iter().find(|problem| problem.subject == problems::POSTGRES) {
        let document = json!({ "error": problem.detail, "problems": problems });
        context.output.result(&document, |page| write_problems(page, &problems))?;
        return Ok(Status::Finding);
    }
    let db = deployment.database().await?;
    let switch = controls::describe(db).await?;
    let spend = spend::today_by_repository(db).await?;
    let queue = overview::queue(db).await?;
    let set_aside = deliveries::set_aside_summary(db).await?;
    let waiting = runs::awaiting_approval(db).await?;
    let brakes = brakes::all_engaged(db).await?;

    let tokens = spend.iter().map(|spend| from_count(spend.tokens)).sum();
    let cost = Money { micros: spend.iter().map(|spend| from_count(spend.cost_micros)).sum() };
    let document = json!({
        "problems": problems,
        "control": switch,
        "today": { "tokens": tokens, "cost_micros": cost.micros, "repositories": spend },
        "queue": queue,
        "waiting": Vec::from_iter(waiting.iter().map(RunView::of)),
        "brakes": brakes,
        "set_aside": set_aside,
    });
    context.output.result(&document, |page| {
        if !problems.is_empty() {
            write_problems(page, &problems);
            page.gap();
        }
        if problems.is_empty() || switch.state != Control::Running {
            write_switch(page, &switch);
        } else {
            page.text("It is neither paused nor halted.");
        }
        page.heading("Today, since midnight UTC");
        page.indented(|page| write_spend(page, tokens, cost, &spend, config));
        page.heading("Queue");
        page.indented(|page| write_queue(page, &queue));
        for run in &waiting {
            page.heading(format!("{} waits for a person", run.task));
            page.indented(|page| RunStatus::of(run).write(page));
        }
        if !brakes.is_empty() {
            page.heading("Brakes");
            page.indented(|page| crate::brakes::write(page, &brakes, config));
        }
        if !set_aside.latest.is_empty() {
            page.heading(count(set_aside.count, "delivery") + " set aside");
            page.indented(|page| write_set_aside(page, &set_aside.latest));
        }
    })?;
    Ok(Status::fine_if(problems.is_empty()))
}

fn write_problems(page: &mut Page, problems: &[Problem]) {
    page.line([bad(format!("Airlock has {}.", count(problems.len(), "problem")))]);
    page.indented(|page| problems.iter().for_each(|problem| problem.write(page)));
}

fn write_switch(page: &mut Page, KillSwitch { state, set_by, reason, set_at }: &KillSwitch) {
    write_control(page, *state);
    if !set_by.is_empty() {
        let reason = if reason.is_empty() { String::new() } else { format!(": {reason}") };
        page.line([dim(format!("Set by {set_by}, {}{reason}", ago(*set_at)))]);
    }
}

fn write_spend(
    page: &mut Page,
    tokens: u64,
    cost: Money,
    repos: &[RepositorySpend],
    config: &Config,
) {
    let budget = &config.budget;
    let (spent, limit) = (thousands(tokens), thousands(budget.tokens));
    page.text(format!("{spent} of {limit} tokens, {cost} of {}", budget.dollars.0));
    let mut pricings = config.models_in_use().into_iter().map(|(_, model)| model.pricing());
    if let Some(assumed) = pricings.find(|pricing| pricing.is_assumed()) {
        page.line([warn(assumed)]);
    }
    if tokens >= budget.tokens || cost >= budget.dollars.0 {
        page.line([warn("The budget is spent, so runs wait until tomorrow.")]);
    }
    page.columns(repos.iter().map(|spend| {
        [
            dim(repos::name(config, spend.repository_id)),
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

fn write_set_aside(page: &mut Page, deliveries: &[SetAsideDelivery]) {
    page.columns(deliveries.iter().map(|SetAsideDelivery { guid, event, reason, received_at }| {
        [plain(guid), plain(event), dim(ago(*received_at)), plain(reason.as_deref().unwrap_or(""))]
    }));
}
