//! What must be true of the repository and the App before anything is pushed.

use airlock_config::{Role, Secret};
use airlock_simulator::github::{Access, Bypass, Permissions, Reviews, Rule, Ruleset};
use serde_json::json;
use toml::{Table, toml};

use super::job::{Job, a_note, assert_has, new_issue, roomy, write_tokens};
use crate::world::World;

fn permit(world: &World, permissions: Permissions) {
    world.github.set_permissions(world.repo.installation().unwrap(), permissions).unwrap();
}

fn attest(fact: &str, expires: &str) -> Table {
    toml! { policy = { attestations = [{ fact = fact, by = "alice", expires = expires }] } }
}

async fn cannot_publish(world: &World, why: &str) {
    Job::ask(world, a_note()).await.cannot_publish(world, why).await;
}

async fn publishes(world: &World) {
    Job::ask(world, a_note()).await.published(world).await;
}

#[tokio::test]
async fn only_a_branch_that_is_shown_to_be_protected_is_published_to() {
    let mut world = roomy(Table::new()).await;
    world.repo.set_rulesets([]);
    world.repo.set_classic_protection(Some(Reviews::STRICT));
    cannot_publish(&world, "cannot be shown to be protected").await;
    world.stack.reconfigure(attest("classic-protection", "2020-01-01")).await.unwrap();
    cannot_publish(&world, "ended on 2020-01-01").await;
    assert_eq!(write_tokens(&world), 0);
    world.stack.reconfigure(attest("classic-protection", "2999-01-01")).await.unwrap();
    publishes(&world).await;

    // What GitHub shows counts for more than the attestation.
    permit(&world, Permissions::usual().with("administration", Access::Read));
    publishes(&world).await;
    world.repo.set_classic_protection(Some(Reviews { dismiss_stale: false, ..Reviews::STRICT }));
    cannot_publish(&world, "Dismiss stale pull request approvals").await;
    world.repo.set_classic_protection(None);

    world.repo.set_rulesets([Ruleset { bypass: Bypass::Always, ..Ruleset::strict() }]);
    cannot_publish(&world, "Take the App off the bypass list").await;
    world.repo.set_rulesets([Ruleset { reveals_bypass: false, ..Ruleset::strict() }]);
    cannot_publish(&world, "does not say whether the App may bypass").await;
    world.stack.reconfigure(attest("bypass", "2999-01-01")).await.unwrap();
    publishes(&world).await;

    // Neither layer is enough, and the second is on a later page.
    let layer = |id, reviews| Ruleset::new(id, [Rule::PullRequest(reviews)]);
    world.repo.set_rulesets([
        layer(1, Reviews { dismiss_stale: false, ..Reviews::STRICT }),
        Ruleset::new(2, vec![Rule::Other(json!({"type": "required_linear_history"})); 120]),
        layer(3, Reviews { last_push_approval: false, ..Reviews::STRICT }),
    ]);
    publishes(&world).await;

    let minted = write_tokens(&world);
    let unprotect = || world.repo.set_rulesets([]);
    let job = Job::ask_while(&world, &new_issue(&world), a_note(), unprotect).await;
    assert_has(&job.dropped(&world, "unprotected-branch").await, &["at least one approval"]);
    assert_eq!((world.repo.branch(&job.branch()), write_tokens(&world)), (None, minted));
    world.finish().await;
}

#[tokio::test]
async fn the_app_has_no_more_power_than_it_needs_and_its_key_can_be_replaced() {
    let world = roomy(Table::new()).await;
    let alice = &world.requester;
    permit(&world, Permissions::usual().with("administration", Access::Write));
    cannot_publish(&world, "dministration").await;
    permit(&world, Permissions::usual());
    let widen = || permit(&world, Permissions::usual().with("workflows", Access::Write));
    let job = Job::ask_while(&world, &new_issue(&world), a_note(), widen).await;
    assert_has(&job.dropped(&world, "excessive-permission").await, &["orkflows"]);
    permit(&world, Permissions::usual());

    world.repo.set_branch(alice, "agent", "main").unwrap();
    cannot_publish(&world, "A branch named `agent`").await;
    world.repo.delete_branch(alice, "agent").unwrap();
    assert_eq!(write_tokens(&world), 0);

    // The run outlasts both the key and every token that it began with.
    let (old, new) = (world.github.key(), world.github.add_key().unwrap());
    let rotate = || {
        let secrets = world.stack.config().secrets(Role::Publisher);
        secrets.write(Secret::AppKey, &new.pem().into()).unwrap();
        world.github.remove_key(&old).unwrap();
        world.github.expire_tokens();
    };
    Job::ask_while(&world, &new_issue(&world), a_note(), rotate).await.published(&world).await;
    world.finish().await;
}
