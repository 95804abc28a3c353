//! A push that could start a job which holds secrets waits for a person.

use airlock_simulator::github::Change;
use airlock_simulator::model::Step;
use toml::{Table, toml};

use super::job::{Job, a_note, assert_has, new_issue, roomy};
use crate::world::World;

const FILE: &str = ".github/workflows/ci.yml";

fn workflow(event: &str, settings: &str, command: &str) -> Change {
    let job =
        format!("    runs-on: ubuntu-latest\n    {settings}\n    steps:\n      - run: {command}");
    Change::write(FILE, format!("on: {event}\njobs:\n  deploy:\n{job}\n"))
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
    world.finish().await;
}

#[tokio::test]
async fn outside_builders_and_workflows_that_comments_start_hold_it_too() {
    let world = roomy(Table::new()).await;
    on_main(&world, &[Change::write("vercel.json", "{}")]);
    assert_has(&card(&world).await, &["vercel", "unknown"]);
    on_main(&world, &[Change::delete("vercel.json")]);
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
