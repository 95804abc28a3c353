use airlock_simulator::github::{Access, Bypass, Permissions, Reviews, Rule, Ruleset};
use serde_json::json;

use super::world::{World, each};

#[tokio::test]
async fn rules_are_layered_and_paged_and_bypass_can_be_hidden() {
    let world = World::new().await;
    let other = Ruleset::new(2, [Rule::Other(json!({"type": "required_linear_history"}))]);
    world.repo.set_rulesets([
        Ruleset { bypass: Bypass::PullRequestsOnly, ..Ruleset::strict() },
        Ruleset { from_organization: true, reveals_bypass: false, ..other },
        Ruleset { active: false, ..Ruleset::new(3, [Rule::Update]) },
    ]);
    let first = world.get("rules/branches/main?per_page=3").await;
    let second = world.get(&first.next_page().unwrap()).await.is(200);
    assert_eq!(first.is(200)[0]["parameters"]["require_last_push_approval"], true);
    assert_eq!(each(&second, "ruleset_source_type"), json!(["Organization"]));
    assert_eq!(world.get("rules/branches/agent%2F1").await.is(200), json!([]));
    let own = world.get("rulesets/1").await.is(200);
    assert_eq!(own["current_user_can_bypass"], "pull_requests_only");
    assert_eq!(own.get("bypass_actors"), None);
    assert_eq!(world.get("rulesets/2").await.is(200).get("current_user_can_bypass"), None);
    world.get("rulesets/2?includes_parents=false").await.is(404);

    world.repo.set_free_plan(true);
    world.get("rules/branches/main").await.says(403, "Upgrade to GitHub Pro");
    assert_eq!(world.get("branches/main").await.is(200)["protected"], false);
}

#[tokio::test]
async fn classic_protection_is_not_a_rule_and_needs_administration() {
    let mut world = World::new().await;
    world.repo.set_rulesets([]);
    world.repo.set_classic_protection(Some(Reviews::STRICT));
    assert_eq!(world.get("rules/branches/main").await.is(200), json!([]));
    assert_eq!(world.get("branches/main").await.is(200)["protected"], true);
    world.get("branches/main/protection").await.is(403);
    let more = Permissions::usual().with("administration", Access::Read);
    world.github.set_permissions(world.repo.installation().unwrap(), more).unwrap();
    world.token = world.token(json!({})).await;
    world.get("branches/main/protection").await.says(200, r#""dismiss_stale_reviews":true"#);
    world.repo.set_classic_protection(None);
    world.get("branches/main/protection").await.says(404, "Branch not protected");
}

#[tokio::test]
async fn environments_and_outside_builders_can_be_seen() {
    let world = World::new().await;
    world.repo.set_environment("production", std::slice::from_ref(&world.maintainer));
    world.repo.set_environment("preview", &[]);
    world.get("environments/production").await.says(200, "required_reviewers");
    assert_eq!(world.get("environments/preview").await.is(200)["protection_rules"], json!([]));
    assert_eq!(world.get("environments").await.is(200)["total_count"], 2);
    world.get("environments/staging").await.is(404);

    world.repo.add_check("main", "vercel", "Deploy", "success").unwrap();
    for (path, key) in [("check-runs", "check_runs"), ("check-suites", "check_suites")] {
        let answer = world.get(&format!("commits/main/{path}")).await.is(200);
        assert_eq!(answer[key][0]["app"]["slug"], "vercel");
    }
    let combined = async || world.get("commits/main/status").await.is(200)["state"].take();
    assert_eq!(combined().await, "pending");
    world.repo.add_status(&world.maintainer, "main", "ci", "failure").unwrap();
    assert_eq!(combined().await, "failure");
    let line = format!("POST statuses/{}", world.repo.branch("main").unwrap());
    for (length, status) in [(141, 422), (140, 201)] {
        let body = json!({"state": "success", "context": "ci", "description": "x".repeat(length)});
        world.send(&line, body).await.is(status);
    }
    assert_eq!(combined().await, "success");
}
