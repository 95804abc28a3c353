//! A push that could start a job which holds secrets waits for a person.

use airlock_simulator::github::{Access, Change, NewRepo, Permissions, Rule, Ruleset};
use airlock_simulator::model::Step;
use serde_json::json;
use toml::{Table, toml};

use super::job::{Job, a_note, assert_has, new_issue, roomy};
use crate::world::{APPROVED, World};

const FILE: &str = ".github/workflows/ci.yml";

fn workflow(event: &str, settings: &str, command: &str) -> Change {
    let job =
        format!("    runs-on: ubuntu-latest\n    {settings}\n    steps:\n      - run: {command}");
    Change::write(FILE, format!("on: {event}\npermissions: {{}}\njobs:\n  deploy:\n{job}\n"))
}

fn on_main(world: &World, changes: &[Change]) {
    world.repo.push(&world.requester, "main", "Change CI", changes).unwrap();
}

async fn card(world: &World) -> String {
    Job::ask(world, a_note()).await.held(world).await.0
}

#[tokio::test]
async fn a_job_with_secrets_holds_the_push_until_it_is_gated_or_accepted() {
    let mut world = roomy(Table::new()).await;
    let one_secret = "make ${{ secrets.ONE }}";
    on_main(&world, &[workflow("push", "environment: live", one_secret)]);
    world.repo.set_environment("live", &[]);
    assert_has(&card(&world).await, &["`deploy`", FILE, "ONE", "+MODEL note"]);
    world.repo.set_environment("live", std::slice::from_ref(&world.requester));
    Job::ask(&world, a_note()).await.published(&world).await;

    on_main(&world, &[workflow("push", "", one_secret)]);
    let job = Job::ask(&world, a_note()).await;
    let (_, code) = job.held(&world).await;
    let accepted = toml! { policy = { ci = { accepted = [{ file = FILE, job = "deploy", holds = ["secret:ONE"] }] } } };
    world.stack.reconfigure(accepted).await.unwrap();
    Job::ask(&world, a_note()).await.published(&world).await;

    // One more secret lapses the acceptance, and outdates the card that did not name it.
    on_main(
        &world,
        &[workflow(
            "[push, pull_request_target]",
            "",
            "make ${{ secrets.ONE }} ${{ secrets.TWO }}",
        )],
    );
    assert_has(&card(&world).await, &["TWO"]);
    job.thread.comment(&world.requester, &format!("@airlock approve {code}"));
    world.quiet().await;
    let (again, code) = job.held(&world).await;
    assert_has(&again, &["TWO"]);
    job.thread.comment(&world.requester, &format!("@airlock approve {code}"));
    world.quiet().await;
    assert_has(&job.published(&world).await.body, &["`ci-exposure`"]);
    world.bot_says(APPROVED).await;
    world.finish().await;
}

#[tokio::test]
async fn outside_builders_and_workflows_that_comments_start_hold_it_too() {
    let world = roomy(Table::new()).await;
    // The repository is private, so Read the Docs counts like any other.
    on_main(
        &world,
        &[Change::write("vercel.json", "{}"), Change::write(".readthedocs.yaml", "{}")],
    );
    assert_has(&card(&world).await, &["vercel", "read-the-docs", "unknown"]);
    on_main(&world, &[Change::delete("vercel.json"), Change::delete(".readthedocs.yaml")]);
    world.repo.add_check("main", "netlify", "Deploy preview", "success").unwrap();
    assert_has(&card(&world).await, &["netlify", "unknown"]);

    // The base has no workflow. The default branch gains one during the run.
    let chatops =
        workflow("issue_comment", "", "echo ${{ github.event.comment.body }} ${{ secrets.ONE }}");
    let add = || on_main(&world, &[chatops]);
    let job = Job::ask_while(&world, &new_issue(&world), a_note(), add).await;
    assert_has(&job.held(&world).await.0, &["`deploy`", "airlock tasks diff"]);
    let read = world.airlock(&["tasks", "diff", &job.task]).await.expect(0);
    assert_has(&(read.stdout + &read.stderr), &["+MODEL note", "MODEL summary", "secret:ONE"]);

    let question = Job::ask(&world, vec![Step::text("MODEL answer."); 3]).await;
    question.settled(&world).await;
    question.comment_with(&world, &format!("airlock tasks show {}", question.task));
    let shown = world.airlock(&["tasks", "show", &question.task]).await.expect(0);
    assert_has(&shown.stdout, &["MODEL answer."]);
    for comment in [job.thread.comments(), question.thread.comments()].concat() {
        assert!(
            !comment.earlier_bodies.iter().chain([&comment.body]).any(|it| it.contains("MODEL"))
        );
    }
    world.finish().await;
}

#[tokio::test]
async fn the_settings_of_workflow_tokens_are_read_before_each_push() {
    let mut world = roomy(Table::new()).await;
    let tests = "on: push\njobs: {test: {runs-on: ubuntu-latest, steps: [run: npm test]}}\n";
    on_main(&world, &[Change::write(FILE, tests)]);
    // The App cannot see the settings, so the worst is assumed.
    assert_has(&card(&world).await, &["`test`", "can write (default)", "able to approve"]);

    let installation = world.repo.installation().unwrap();
    let permissions = Permissions::usual().with("administration", Access::Read);
    world.github.set_permissions(installation, permissions).unwrap();
    let trusting = toml! { policy = { ci = { default_token = "read" } } };
    world.stack.reconfigure(trusting).await.unwrap();
    let seen = card(&world).await;
    assert!(seen.contains("can write (default)") && !seen.contains("able to approve"), "{seen}");

    world.repo.set_workflow_token_writes(false);
    Job::ask(&world, a_note()).await.published(&world).await;

    world.repo.set_workflow_token_writes(true);
    world.repo.set_actions_may_approve(true);
    let accepted = toml! {
        policy = { ci = { accepted = [{ file = FILE, job = "test", holds = ["writable-token:default"] }] } }
    };
    world.stack.reconfigure(accepted).await.unwrap();
    assert_has(&card(&world).await, &["able to approve"]);
    world.finish().await;
}

#[tokio::test]
async fn a_workflow_that_a_ruleset_requires_is_judged_where_it_can_be_read() {
    let world = roomy(Table::new()).await;
    let require = |new: NewRepo, command: &str| {
        let new = new.changes([workflow("pull_request", "", command)]);
        let id = world.github.create_repo(new).unwrap().id();
        let file = json!({"repository_id": id, "path": FILE, "ref": "refs/heads/main"});
        let rule = Rule::Other(json!({"type": "workflows", "parameters": {"workflows": [file]}}));
        let required = Ruleset { from_organization: true, ..Ruleset::new(2, [rule]) };
        world.repo.set_rulesets([Ruleset::strict(), required]);
        format!("repository-{id}/{FILE}")
    };
    let file = require(NewRepo::new("acme", "scans"), "scan ${{ secrets.SCAN }}");
    assert_has(&card(&world).await, &[&file, "reads the secret SCAN"]);
    let file = require(NewRepo::new("acme", "closed").without_app(), "scan");
    assert_has(&card(&world).await, &[&file, "required by a ruleset"]);
    require(NewRepo::new("acme", "open").public().without_app(), "scan");
    Job::ask(&world, a_note()).await.published(&world).await;
    world.finish().await;
}
