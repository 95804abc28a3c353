use airlock_simulator::github::{
    Access, Branches, Bypass, NewRepo, Permissions, Reviews, Rule, Ruleset,
};
use serde_json::json;

use super::world::{Checkout, NO_BODY, World, assert_refused};

const PUSH: &str = "push origin HEAD:refs/heads/agent/1";

#[tokio::test]
async fn git_obeys_the_token() {
    let world = World::new().await;
    let url = world.repo.clone_url();
    let other = world.github.create_repo(NewRepo::new("acme", "site").public()).unwrap();
    let elsewhere = world.token(json!({"repository_ids": [other.id()]})).await;
    let no_contents = world.token(json!({"permissions": {"issues": "write"}})).await;
    let reader = world.token(json!({"permissions": {"contents": "read"}})).await;
    assert_refused(Checkout::of(&url, "").await, "could not read Username");
    assert_refused(Checkout::of(&url, &elsewhere).await, "Repository not found");
    assert_refused(Checkout::of(&url, &no_contents).await, "403");
    let anonymous = Checkout::of(&other.clone_url(), "").await.unwrap();
    assert_refused(anonymous.git(PUSH).await, "could not read Username");

    let mut checkout = Checkout::of(&url, &reader).await.unwrap();
    checkout.commit("README.md", "Hello\n").await;
    assert_refused(checkout.git(PUSH).await, "Write access to repository not granted");
    checkout.token = world.token.clone();
    checkout.git(PUSH).await.unwrap();
    assert_eq!(world.repo.file("agent/1", "README.md").unwrap(), "Hello\n");
    world.send("DELETE /installation/token", NO_BODY).await.is(204);
    assert_refused(checkout.git("fetch").await, "could not read Username");
    checkout.token = reader;
    checkout.git("fetch").await.unwrap();
    world.github.expire_tokens();
    assert_refused(checkout.git("fetch").await, "could not read Username");
}

#[tokio::test]
async fn a_workflow_change_needs_the_permission() {
    let world = World::new().await;
    let mut checkout = world.checkout().await;
    checkout.commit(".github/actions/build/action.yml", "runs:").await;
    checkout.git(PUSH).await.unwrap();
    checkout.commit(".github/workflows/ci.yml", "on: push").await;
    let words =
        "create or update workflow `.github/workflows/ci.yml` without `workflows` permission";
    assert_refused(checkout.git(PUSH).await, words);
    let refused = checkout.git("rev-parse HEAD").await.unwrap();
    assert!(world.repo.commit_message(&refused).is_err(), "refused objects were kept");

    let more = Permissions::usual().with("workflows", Access::Write);
    world.github.set_permissions(world.repo.installation().unwrap(), more).unwrap();
    checkout.token = world.token(json!({})).await;
    checkout.git(PUSH).await.unwrap();
    assert_eq!(world.repo.branch("agent/1").unwrap().as_str(), refused);
}

#[tokio::test]
async fn a_branch_that_is_behind_on_a_workflow_is_refused_until_it_catches_up() {
    let world = World::new().await;
    let checkout = world.checkout().await;
    checkout.commit("one", "").await;
    checkout.git(PUSH).await.unwrap();
    checkout.commit("two", "").await;
    world.push("main", ".github/workflows/ci.yml", "on: push");
    for push in [PUSH, "push origin HEAD:refs/heads/agent/2"] {
        assert_refused(checkout.git(push).await, "without `workflows` permission");
    }
    world.repo.set_branch(&world.maintainer, "release", "main~").unwrap();
    checkout.git("push origin HEAD:refs/heads/agent/2").await.unwrap();
    world.repo.delete_branch(&world.maintainer, "release").unwrap();
    checkout.git("pull --no-rebase --no-edit").await.unwrap();
    checkout.git(PUSH).await.unwrap();
}

#[tokio::test]
async fn an_unsigned_commit_can_be_pushed_but_not_merged_where_the_base_requires_signatures() {
    let world = World::new().await;
    world.repo.set_rulesets([Ruleset::new(2, [Rule::RequiredSignatures])]);
    let checkout = world.checkout().await;
    checkout.commit("one", "").await;
    checkout.git(PUSH).await.unwrap();
    let pull = world.repo.open_pull_request(&world.maintainer, "agent/1", "One", "").unwrap();
    assert_refused(pull.merge(&world.maintainer).map_err(|it| it.to_string()), "signatures");
    world.repo.set_rulesets([]);
    pull.merge(&world.maintainer).unwrap();
}

#[tokio::test]
async fn rules_bind_a_push_unless_the_app_may_bypass_them() {
    let world = World::new().await;
    let checkout = world.checkout().await;
    checkout.commit("one", "").await;
    let violation = "GH013: Repository rule violations found for refs/heads/main";
    assert_refused(checkout.git("push").await, violation);
    assert_refused(checkout.git("push origin HEAD:refs/pull/1/head").await, "hidden ref");
    let on_agents = |rules: &[Rule]| {
        let branches = Branches::StartingWith("agent/".to_owned());
        world.repo.set_rulesets([Ruleset { branches, ..Ruleset::new(2, rules.to_vec()) }]);
    };
    on_agents(&[Rule::RequiredSignatures]);
    assert_refused(checkout.git(PUSH).await, "Commits must have verified signatures");
    on_agents(&[Rule::Creation]);
    assert_refused(checkout.git(PUSH).await, "creations being restricted");
    on_agents(&[Rule::Update]);
    checkout.git("push origin HEAD~1:refs/heads/agent/1").await.unwrap();
    assert_refused(checkout.git(PUSH).await, "Cannot update");
    on_agents(&[Rule::NonFastForward, Rule::Deletion]);
    checkout.git(PUSH).await.unwrap();
    assert_refused(checkout.git("push origin +HEAD~1:agent/1").await, "Cannot force-push");
    assert_refused(checkout.git("push origin :agent/1").await, "Cannot delete");

    world.repo.set_rulesets([Ruleset { bypass: Bypass::Always, ..Ruleset::strict() }]);
    checkout.git("push origin :agent/1").await.unwrap();
    world.repo.set_classic_protection(Some(Reviews::STRICT));
    assert_refused(checkout.git("push").await, "GH006");
    world.repo.set_classic_protection(None);
    checkout.git("push").await.unwrap();
    assert_eq!(world.github.read(|state| state.bot_ref_updates().len()), 4);
}

#[tokio::test]
async fn an_imported_repository_takes_a_large_shallow_push_under_its_former_name() {
    let world = World::new().await;
    let local = world.checkout().await;
    local.commit("wanted", "").await;
    let wanted = local.git("rev-parse HEAD").await.unwrap();
    local.commit("later", "").await;
    let new = NewRepo::new("acme", "import").default_branch("trunk").history(local.path(), &wanted);
    let repo = world.github.create_repo(new).unwrap();
    assert_eq!(repo.branch("trunk").unwrap().as_str(), wanted);
    let url = repo.clone_url();
    repo.rename(&world.maintainer, "renamed");

    let checkout = Checkout::of(&format!("--depth=1 {url}"), &world.token).await.unwrap();
    // Beyond a megabyte, git first probes and then sends the pack in chunks.
    let mut noise = vec![0; 1_500_000];
    aws_lc_rs::rand::fill(&mut noise).unwrap();
    checkout.commit("noise", noise).await;
    checkout.git(PUSH).await.unwrap();
    assert_eq!(repo.commit_message("agent/1").unwrap(), "Change");
}
