//! The checks that need only the configuration.

use airlock_command::humanize::{count, thousands};
use airlock_command::repos;
use airlock_config::Config;

use super::Line;

pub(super) fn check(config: &Config) -> [Line; 4] {
    let written = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let owner = match written(&config.governance.owner) {
        Some(owner) => Line::pass("owner", owner),
        None => Line::fail("owner", "Nobody answers for this bot.", "Set `governance.owner`."),
    };
    let address = config.model.as_ref().map(airlock_config::Model::base_url);
    let host = address.as_ref().and_then(|url| url.host_str()).unwrap_or("the model's provider");
    let data = match written(&config.governance.model_data) {
        Some(decision) => Line::pass("model-data", format!("To {host}: {decision}")),
        None => Line::fail(
            "model-data",
            format!("Source, threads and the output of commands go to {host}."),
            "Record who decided that they may, and on what terms, in `governance.model_data`.",
        ),
    };
    [repositories(config), budgets(config), owner, data]
}

fn repositories(config: &Config) -> Line {
    const CHECK: &str = "repositories";
    let mut repos = config.repos.iter();
    match repos.find(|repo| repo.policy.allowed.is_empty() && !repo.policy.allow_write_access) {
        Some(repo) => Line::fail(
            CHECK,
            format!("Nobody may ask in {}.", repos::name(config, repo.id)),
            "Run `airlock init --allow LOGIN`.",
        ),
        None if config.repos.is_empty() => {
            Line::fail(CHECK, "None is listed.", "Run `airlock init --repo OWNER/NAME`.")
        }
        None => Line::pass(
            CHECK,
            format!("Airlock serves {}.", count(config.repos.len(), "repository")),
        ),
    }
}

fn budgets(config: &Config) -> Line {
    const CHECK: &str = "budgets";
    let (tokens, dollars) = (config.budget.tokens, config.budget.dollars.0);
    if tokens == 0 || dollars.micros == 0 {
        return Line::fail(
            CHECK,
            "The daily budget is zero, so no run starts.",
            "Raise `[budget]`.",
        );
    }
    let tokens = thousands(tokens);
    let limits = format!("At most ${:.2} or {tokens} tokens a day.", dollars.dollars());
    match config.model.as_ref().map(airlock_config::Model::pricing) {
        Some(pricing) if pricing.is_assumed() => Line::confirm(
            CHECK,
            format!("{limits} {pricing}"),
            "Set `model.prices`, or runs may stop before their money is spent.",
        ),
        Some(pricing) => Line::pass(CHECK, format!("{limits} {pricing}")),
        None => Line::pass(CHECK, limits),
    }
}
