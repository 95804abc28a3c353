use airlock_forge::protection::{MergeProtection, Reason, judge};
use airlock_forge::{CommitStatus, Error, StatusState};
use airlock_forge_conformance::{BRANCH, branch};
use airlock_simulator::github::{Access, Branches, Bypass, Reviews, Rule, Ruleset};
use chrono::NaiveDate;
use serde_json::json;

use super::world::World;

async fn protection(world: &World) -> MergeProtection {
    judge(&world.repo.protection_facts(&branch("main")).await.unwrap(), &[], NaiveDate::MIN)
}

#[tokio::test]
async fn layered_rulesets_are_read_past_the_first_page() {
    let world = World::new().await;
    world.grant(&[("administration", Access::Read)]);
    let lax = Reviews { last_push_approval: false, ..Reviews::STRICT };
    let filler = std::iter::repeat_n(Rule::Other(json!({"type": "required_linear_history"})), 99);
    let first = Ruleset::new(1, filler.chain([Rule::PullRequest(lax)]));
    world.origin.set_rulesets([first.clone()]);
    assert_eq!(
        protection(&world).await,
        MergeProtection::Unprotected(vec![Reason::LastPushUnapproved])
    );

    let rest = Rule::PullRequest(Reviews { approvals: 0, dismiss_stale: false, ..Reviews::STRICT });
    world
        .origin
        .set_rulesets([first, Ruleset { from_organization: true, ..Ruleset::new(2, [rest]) }]);
    assert!(matches!(protection(&world).await, MergeProtection::Protected(_)));
}

#[tokio::test]
async fn only_a_ruleset_that_the_app_can_never_bypass_counts() {
    let world = World::new().await;
    world.grant(&[("administration", Access::Read)]);
    for bypass in [Bypass::Always, Bypass::PullRequestsOnly, Bypass::Exempt] {
        world.origin.set_rulesets([Ruleset { bypass, ..Ruleset::strict() }]);
        let MergeProtection::Unprotected(reasons) = protection(&world).await else {
            panic!("{bypass:?}")
        };
        assert_eq!(reasons[0], Reason::BypassesRuleset(1));
    }
    world.origin.set_rulesets([Ruleset { reveals_bypass: false, ..Ruleset::strict() }]);
    assert_eq!(
        protection(&world).await,
        MergeProtection::Unknown(vec![Reason::BypassUnreadable(1)])
    );
}

#[tokio::test]
async fn classic_protection_is_unknown_until_the_app_may_read_it() {
    let world = World::new().await;
    world.grant(&[]);
    assert!(matches!(protection(&world).await, MergeProtection::Protected(_)));
    world.origin.set_rulesets([]);
    assert!(matches!(protection(&world).await, MergeProtection::Unprotected(_)));
    world.origin.set_classic_protection(Some(Reviews::STRICT));
    assert_eq!(protection(&world).await, MergeProtection::Unknown(vec![Reason::ClassicUnreadable]));
    world.grant(&[("administration", Access::Read)]);
    assert!(matches!(protection(&world).await, MergeProtection::Protected(_)));
    world.origin.set_free_plan(true);
    assert_eq!(protection(&world).await, MergeProtection::Unprotected(vec![Reason::NotInPlan]));
}

#[tokio::test]
async fn required_signatures_show_before_the_branch_exists() {
    let world = World::new().await;
    let branches = Branches::StartingWith("agent/".into());
    world
        .origin
        .set_rulesets([Ruleset { branches, ..Ruleset::new(2, [Rule::RequiredSignatures]) }]);
    assert_eq!(world.repo.requires_signed_commits(&branch(BRANCH)).await, Ok(true));
    assert_eq!(world.repo.requires_signed_commits(&branch("main")).await, Ok(false));
}

#[tokio::test]
async fn builders_and_environments_are_read_only_with_their_optional_permissions() {
    let world = World::new().await;
    let (repo, head) = (&world.repo, world.head());
    world.origin.set_environment("prod / eu", std::slice::from_ref(&world.alice));
    world.origin.add_check("main", "vercel", "Preview", "success").unwrap();
    let status = CommitStatus { state: StatusState::Pending, context: "two-eyes", description: "" };

    world.grant(&[]);
    assert_eq!(repo.environment_reviewers("prod / eu").await, Ok(None));
    assert_eq!(repo.check_apps(&head).await, Ok(None));
    assert_eq!(repo.statuses(&head).await, Ok(None));
    let needed = "statuses=write".to_owned();
    assert_eq!(repo.create_status(&head, status).await, Err(Error::MissingPermission { needed }));
    assert!(world.tokens().is_empty());

    world.grant(&[
        ("actions", Access::Read),
        ("checks", Access::Read),
        ("statuses", Access::Write),
    ]);
    assert_eq!(repo.environment_reviewers("prod / eu").await, Ok(Some(1)));
    assert_eq!(repo.environment_reviewers("staging").await, Ok(Some(0)));
    assert_eq!(repo.check_apps(&head).await, Ok(Some(["vercel".into()].into())));
    repo.create_status(&head, status).await.unwrap();
    assert_eq!(repo.statuses(&head).await.unwrap().unwrap()[0].context, "two-eyes");
}

#[tokio::test]
async fn required_checks_and_workflows_come_from_rulesets_and_classic_protection() {
    let world = World::new().await;
    let (repo, main) = (&world.repo, branch("main"));
    assert_eq!(repo.required_checks(&main).await, Ok([].into()));
    let file = |reference| json!({"repository_id": repo.id(), "path": "a.yml", "ref": reference});
    let rules = [
        json!({"type": "required_status_checks", "parameters": {
            "required_status_checks": [{"context": "test"}],
            "strict_required_status_checks_policy": false,
        }}),
        json!({"type": "workflows", "parameters": {
            "workflows": [file("refs/heads/main"), file("refs/tags/gone")],
        }}),
    ];
    world.origin.set_rulesets([Ruleset::new(1, rules.map(Rule::Other))]);
    world.origin.set_classic_protection(Some(Reviews::STRICT));
    world.origin.set_classic_checks(&["build"]);
    assert_eq!(repo.required_checks(&main).await, Ok(["build".into(), "test".into()].into()));

    let mut commits = Vec::new();
    for file in repo.required_workflows(&main).await.unwrap() {
        commits.push(repo.locate(&file).await.unwrap().map(|(_, commit)| commit));
    }
    assert_eq!(commits, [Some(world.head()), None]);
}
