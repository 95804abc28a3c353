//! The checks that need only the configuration.

use std::collections::BTreeSet;

use airlock_command::humanize::{count, thousands};
use airlock_command::repos;
use airlock_config::{Config, model_table};

use super::Line;

pub(super) fn check(config: &Config) -> [Line; 4] {
    let written = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let owner = match written(&config.governance.owner) {
        Some(owner) => Line::pass("owner", owner),
        None => Line::fail("owner", "Nobody answers for this bot.", "Set `governance.owner`."),
    };
    let addresses = config.models_in_use().into_iter().map(|(_, model)| model.base_url());
    let hosts: BTreeSet<_> =
        addresses.filter_map(|url| url.host_str().map(str::to_owned)).collect();
    let host = match hosts.is_empty() {
        true => "the model's provider".to_owned(),
        false => Vec::from_iter(hosts).join(" and "),
    };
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
    let models = config.models_in_use();
    let sentences = models.iter().map(|(name, model)| match models.len() {
        1 => format!(" {}", model.pricing()),
        _ => format!(" {name}: {}", model.pricing()),
    });
    let detail = limits + &String::from_iter(sentences);
    match models.iter().find(|(_, model)| model.pricing().is_assumed()) {
        Some((name, _)) => Line::confirm(
            CHECK,
            detail,
            format!(
                "Set `{}.prices`, or runs may stop before their money is spent.",
                model_table(name)
            ),
        ),
        None => Line::pass(CHECK, detail),
    }
}
