//! Rules for a branch, rulesets, classic protection and environments.

use serde_json::{Value, json};

use super::call::Call;
use super::paging;
use crate::github::http::{Answer, Reply};
use crate::github::json::{id_for, merged, segment};
use crate::github::{Branches, Rule, Ruleset, User};

fn check_plan(call: &Call) -> Result<(), Reply> {
    let message = "Upgrade to GitHub Pro or make this repository public to enable this feature.";
    if call.repository().can_be_protected() { Ok(()) } else { Err(Reply::error(403, message)) }
}

/// The type and the name of what the ruleset belongs to.
fn source(call: &Call, ruleset: &Ruleset) -> (&'static str, String) {
    match ruleset.from_organization {
        true => ("Organization", call.repository().owner.login.clone()),
        false => ("Repository", call.repository().full_name()),
    }
}

fn rule_json(rule: &Rule) -> Value {
    match rule {
        Rule::PullRequest(reviews) => json!({"type": "pull_request", "parameters": {
            "required_approving_review_count": reviews.approvals,
            "dismiss_stale_reviews_on_push": reviews.dismiss_stale,
            "require_last_push_approval": reviews.last_push_approval,
            "require_code_owner_review": reviews.code_owners,
            "required_review_thread_resolution": false,
        }}),
        Rule::RequiredSignatures => json!({"type": "required_signatures"}),
        Rule::NonFastForward => json!({"type": "non_fast_forward"}),
        Rule::Creation => json!({"type": "creation"}),
        Rule::Update => json!({"type": "update"}),
        Rule::Deletion => json!({"type": "deletion"}),
        Rule::Other(rule) => rule.clone(),
    }
}

pub(super) fn rules(call: &Call, branch: &str) -> Answer {
    check_plan(call)?;
    let rulesets = call.repository().rulesets_for(branch);
    let rules: Vec<_> =
        rulesets.flat_map(|set| set.rules.iter().map(move |rule| (set, rule))).collect();
    Ok(call.page(&rules, |(ruleset, rule)| {
        let (kind, name) = source(call, ruleset);
        let origin =
            json!({"ruleset_source_type": kind, "ruleset_source": name, "ruleset_id": ruleset.id});
        merged(rule_json(rule), origin)
    }))
}

/// `bypass_actors` is never shown: only those who can write the ruleset see it.
pub(super) fn ruleset(call: &Call, id: i64) -> Answer {
    check_plan(call)?;
    let parents = call.incoming.param("includes_parents").is_none_or(|value| value != "false");
    let mut rulesets = call.repository().settings.rulesets.iter();
    let ruleset = rulesets.find(|set| set.id == id && (parents || !set.from_organization));
    let ruleset = ruleset.ok_or_else(Reply::not_found)?;
    let (kind, name) = source(call, ruleset);
    let include = match &ruleset.branches {
        Branches::Default => "~DEFAULT_BRANCH".to_owned(),
        Branches::All => "~ALL".to_owned(),
        Branches::StartingWith(prefix) => format!("refs/heads/{prefix}**"),
    };
    let mut answer = json!({
        "id": id, "name": format!("Ruleset {id}"), "target": "branch",
        "source_type": kind, "source": name,
        "enforcement": if ruleset.active { "active" } else { "evaluate" },
        "conditions": {"ref_name": {"include": [include], "exclude": []}},
        "rules": ruleset.rules.iter().map(rule_json).collect::<Value>(),
    });
    if ruleset.reveals_bypass {
        answer["current_user_can_bypass"] = json!(ruleset.bypass);
    }
    Reply::ok(answer)
}

pub(super) fn classic(call: &Call, branch: &str) -> Answer {
    check_plan(call)?;
    call.git().branch(branch).ok_or_else(|| Reply::error(404, "Branch not found"))?;
    let reviews = call.repository().classic_for(branch);
    let reviews = reviews.ok_or_else(|| Reply::error(404, "Branch not protected"))?;
    let url = format!("{}/branches/{}/protection", call.repo_url(), segment(branch));
    Reply::ok(json!({
        "url": url,
        "required_pull_request_reviews": {
            "url": format!("{url}/required_pull_request_reviews"),
            "required_approving_review_count": reviews.approvals,
            "dismiss_stale_reviews": reviews.dismiss_stale,
            "require_last_push_approval": reviews.last_push_approval,
            "require_code_owner_reviews": reviews.code_owners,
        },
        "allow_force_pushes": {"enabled": false}, "allow_deletions": {"enabled": false},
    }))
}

pub(super) fn environments(call: &Call, path: &[&str]) -> Answer {
    let all: Vec<_> = call.repository().settings.environments.iter().collect();
    let render = |(name, reviewers): &(&String, &Vec<User>)| environment(call, name, reviewers);
    match path {
        [] => Ok(paging::wrapped(call.page(&all, render), "environments", all.len())),
        [wanted] => {
            let found = all.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            Reply::ok(render(found.ok_or_else(Reply::not_found)?))
        }
        _ => Err(Reply::not_found()),
    }
}

fn environment(call: &Call, name: &str, reviewers: &[User]) -> Value {
    let (id, created_at) = (id_for(name), call.repository().created_at);
    let reviewer = |user| json!({"type": "User", "reviewer": call.state.user_json(user)});
    let rule = json!({
        "id": id, "node_id": format!("GA_{id}"), "type": "required_reviewers",
        "prevent_self_review": false, "reviewers": reviewers.iter().map(reviewer).collect::<Value>(),
    });
    json!({
        "id": id, "node_id": format!("EN_{id}"), "name": name,
        "url": format!("{}/environments/{}", call.repo_url(), segment(name)),
        "html_url": format!("{}/deployments", call.state.repo_page(call.repo)),
        "created_at": created_at, "updated_at": created_at, "deployment_branch_policy": null,
        "protection_rules": if reviewers.is_empty() { vec![] } else { vec![rule] },
    })
}
