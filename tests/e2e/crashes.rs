//! Services that die, freeze, fill up or are told to stop, in the middle of a run.

use std::time::Duration;

use airlock_config::Role;
use airlock_demo::Plan;
use airlock_domain::ErrorCode;
use airlock_e2e::records;
use airlock_grant::Grant;
use airlock_simulator::github::{PullRequest, State};
use airlock_simulator::model::{Fault, Progress, Request, Step};
use rustix::process::Signal;
use serde_json::json;
use toml::{Table, toml};

use crate::world::sandboxes::Sandboxes;
use crate::world::stand_in::StandIn;
use crate::world::{World, widgets};

async fn start(settings: Table) -> (World, Sandboxes) {
    let mut plan = Plan { settings, ..Plan::new(widgets()) };
    let sandboxes = Sandboxes::label(&mut plan);
    (World::start_with(plan, []).await, sandboxes)
}

fn write(path: &str) -> Step {
    Step::call("write", json!({"path": path, "content": "Kept\n"}))
}

fn finish(title: &str) -> Step {
    Step::call("finish", json!({"title": title, "summary": "It is done."}))
}

/// `name` must be one of a kind in its story.
fn ask(world: &World, name: &str, script: impl IntoIterator<Item = Step>) {
    world.model.script_for(&format!("chore {name}"), script);
    let issue = world.repo.silently().open_issue(&world.requester, "A chore", "").number();
    world.repo.thread(issue).unwrap().comment(&world.requester, &format!("@airlock chore {name}"));
}

/// Starts a task that writes `first.txt` and then waits for the model.
async fn ask_and_stall(world: &World, name: &str) -> Request {
    ask(world, name, [write("first.txt"), Step::fault(Fault::Stall), finish(name)]);
    let stalled = |it: &Request| it.progress == Progress::Stalled && is_for(it, name);
    world.within("the model to stall", world.model.wait_for(stalled)).await.unwrap()
}

fn is_for(request: &Request, name: &str) -> bool {
    request.prompt().contains(&format!("chore {name}"))
}

async fn pull_with_first_file(world: &World, title: &str) -> PullRequest {
    let find = |state: &State| state.pull_requests().into_iter().find(|it| it.title == title);
    let pull = world.on_github(title, find).await;
    assert_eq!(world.repo.file(&pull.head, "first.txt").unwrap(), "Kept\n");
    pull
}

async fn lapses(world: &World) -> i64 {
    let query = sqlx::query_scalar("select sum(lapses) from runs");
    query.fetch_one(world.stack.pool()).await.unwrap()
}

#[tokio::test]
async fn a_run_resumes_on_another_replica_and_its_old_worker_can_do_nothing() {
    let (mut world, sandboxes) = start(toml! { gate = { lease = "6s" } }).await;
    ask_and_stall(&world, "killed").await;
    world.stack.service(Role::AgentLoop).kill().await;
    world.stack.start(&[Role::AgentLoop]).await.unwrap();
    pull_with_first_file(&world, "killed").await;
    let calls = i64::try_from(world.model.requests().len()).unwrap();
    assert!((3..=2 + lapses(&world).await).contains(&calls), "{calls} calls for two turns");

    let stalled = ask_and_stall(&world, "frozen").await;
    world.stack.replicas(Role::AgentLoop).nth(1).unwrap().process().signal(Signal::STOP);
    world.stack.service(Role::AgentLoop).restart().await.unwrap();
    let pull = pull_with_first_file(&world, "frozen").await;
    world.quiet().await;
    world.until("no sandbox", async || sandboxes.pids().is_empty().then_some(())).await;
    let traces = async |world: &World| {
        let pool = world.stack.pool();
        let rows = (records::runs(pool).await.unwrap(), records::steps(pool).await.unwrap());
        (rows, world.model.requests().len(), world.repo.branch(&pull.head))
    };
    let before = traces(&world).await;

    // The sleeper wakes to a reply that tells it to publish something else.
    let late = write("late.txt").and_call("finish", json!({"title": "Late", "summary": "Late."}));
    world.model.script_for("chore frozen", [write("first.txt"), late]);
    world.model.release(&stalled);
    let sleeper = world.stack.replicas(Role::AgentLoop).nth(1).unwrap();
    sleeper.process().signal(Signal::CONT);
    sleeper.wait_for_log("the lease is lost").await.unwrap();
    assert!(sleeper.stop().await.success());
    world.quiet().await;
    assert_eq!(traces(&world).await, before);
    world.finish().await;
}

#[tokio::test]
async fn sigterm_drains_each_service_and_no_run_fails() {
    let (mut world, _) = start(toml! { gate = { lease = "2m" } }).await;
    for role in Role::REQUIRED {
        let stalled = ask_and_stall(&world, role.name()).await;
        let service = world.stack.service(role);
        service.process().signal(Signal::TERM);
        service.wait_for_log("shutting down").await.unwrap();
        world.model.release(&stalled);
        let service = world.stack.service(role);
        assert!(service.stop().await.success(), "{}", role.name());
        service.restart().await.unwrap();
        pull_with_first_file(&world, role.name()).await;
    }
    world.quiet().await;
    let runs = records::runs(world.stack.pool()).await.unwrap();
    assert!(runs.iter().all(|run| run.stop_reason.as_deref() == Some("submitted")), "{runs:?}");
    assert_eq!(lapses(&world).await, 0);
    world.finish().await;
}

#[tokio::test]
async fn work_passes_from_a_full_runner_and_from_a_dead_one() {
    let (mut world, sandboxes) = start(toml! { sandbox = { capacity = 1 } }).await;
    let hang = write("lost.txt").and_call("run", json!({"argv": ["sleep", "600"]}));
    ask(&world, "hung", [write("first.txt"), hang, finish("hung")]);
    let sandbox = world.until("the command", async || sandboxes.sleeping()).await;

    ask(&world, "next", [write("first.txt"), finish("next")]);
    world.stack.service(Role::SandboxRunner).wait_for_log("runner-full").await.unwrap();
    world.stack.start(&[Role::SandboxRunner]).await.unwrap();
    pull_with_first_file(&world, "next").await;
    assert_eq!(sandboxes.sleeping(), Some(sandbox));

    world.stack.service(Role::SandboxRunner).kill().await;
    let is_gone = async || (!sandboxes.pids().contains(&sandbox)).then_some(());
    world.until("the sandbox to die", is_gone).await;
    let pull = pull_with_first_file(&world, "hung").await;
    assert!(world.repo.file(&pull.head, "lost.txt").is_err());
    assert!(world.model.requests().last().unwrap().mentions("The sandbox broke"));
    world.finish().await;
}

/// This takes the minute by which a sandbox outlasts its run's time.
#[tokio::test]
async fn a_sandbox_that_its_worker_keeps_open_dies_of_a_silent_gate_or_at_its_deadline() {
    let (mut world, sandboxes) = start(toml! { gate = { lease = "10m" } }).await;
    let worker = StandIn::take_over(&mut world).await;
    let (grant, grants) = worker.claim(&world).await;
    let out_of_time = worker.sign(&Grant { time_left: Duration::ZERO, ..grant.clone() });
    let mut overdue = worker.open(out_of_time).await.unwrap();
    world.stack.reconfigure(toml! { gate = { lease = "5s" } }).await.unwrap();
    let mut impatient = worker.open(grants.sandbox).await.unwrap();
    assert_eq!(sandboxes.pids().len(), 2);

    world.stack.service(Role::Gate).process().signal(Signal::STOP);
    let ending = world.within("the silence to tell", impatient.next()).await;
    assert_eq!(ending.unwrap_err().code(), ErrorCode::GateSilent);
    world.stack.service(Role::Gate).process().signal(Signal::CONT);
    let ending = world.within("the deadline", overdue.next()).await;
    assert_eq!(ending.unwrap_err().code(), ErrorCode::SandboxDeadline);
    assert_eq!(sandboxes.pids(), [0; 0]);
    worker.end(&grant, "answered").await;
    world.finish().await;
}
