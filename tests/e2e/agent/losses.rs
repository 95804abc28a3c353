//! Saved work, reports and briefings that are lost or deleted, and who hears of it.

use airlock_simulator::github::Change;
use sqlx::AssertSqlSafe;
use toml::{Table, toml};

use super::{Job, assert_has, echo, finish, mend, reply, world_with, write};
use crate::world::{World, widgets};

/// Runs end after two calls, and the chores come round every few seconds.
async fn hasty_world() -> World {
    let settings = toml! {
        policy = { run = { calls = 2 } }
        gate = { lease = "3s" }
    };
    world_with(widgets(), settings).await
}

async fn execute(world: &World, statement: String) {
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(world.stack.pool()).await.unwrap();
}

async fn count(world: &World, rows: &str) -> i64 {
    let query = sqlx::query_scalar(AssertSqlSafe(format!("select count(*) from {rows}")));
    query.fetch_one(world.stack.pool()).await.unwrap()
}

async fn audited(world: &World, what: &str, outcome: &str) -> i64 {
    count(world, &format!("audit where what = '{what}' and outcome = '{outcome}'")).await
}

#[tokio::test]
async fn a_damaged_checkpoint_or_report_is_never_passed_over() {
    let world = world_with(widgets(), toml! { policy = { run = { calls = 2 } } }).await;
    let job = Job::start(&world, [mend(), echo(1)]);
    job.ends(&world, "call-limit").await;
    execute(&world, "update checkpoints set state = 'damaged'".into()).await;
    world.model.script_for(&job.needle, [finish()]);
    job.order(&world, "continue");
    job.delivers(&world).await;
    world.bot_says("My saved conversation couldn't be read").await;
    assert_eq!(audited(&world, "run-restarted", "unreadable").await, 1);

    let (repo, thread) = (world.repo.id().qualified(), job.issue.number());
    let insert = "insert into reports (report, repository_id, thread)";
    execute(&world, format!("{insert} values ('{{}}', '{repo}', {thread})")).await;
    assert_eq!(world.bot_says("One of my messages").await.number, thread);
    assert_eq!(audited(&world, "report", "dropped").await, 1);
    world.finish().await;
}

#[tokio::test]
async fn continuing_on_a_moved_branch_keeps_the_conversation_and_says_what_is_lost() {
    let world = world_with(widgets(), Table::new()).await;
    let pull = Job::start(&world, [mend(), finish()]).delivers(&world).await;
    world.quiet().await;
    let thread = world.repo.thread(pull.number).unwrap();
    let steps = [write("first.txt", "1\n"), reply(), reply(), write("second.txt", "2\n"), finish()];
    world.model.script_for("Encore", steps);
    thread.comment(&world.requester, "@airlock Encore");
    world.bot_says("**Answered,**").await;

    world.repo.push(&world.requester, &pull.head, "Mine", &[Change::write("a.txt", "a")]).unwrap();
    thread.comment(&world.requester, "@airlock continue");
    world.bot_says("The branch has moved since my work was saved").await;
    let file = |path| world.repo.file(&pull.head, path).ok();
    world.until("the second file", async || file("second.txt")).await;
    assert!(file("a.txt").is_some() && file("first.txt").is_none());
    let last = world.model.requests().pop().unwrap();
    assert!(last.mentions("first.txt") && last.mentions("none of your changes above"));
    assert_eq!(audited(&world, "run-restarted", "branch-moved").await, 1);
    world.finish().await;
}

#[tokio::test]
async fn what_has_had_its_time_is_deleted_and_no_longer_offered() {
    let world = hasty_world().await;
    let [old, young] = [(); 2].map(|()| Job::start(&world, [mend(), echo(1), finish()]));
    let mut runs = Vec::new();
    for job in [&old, &young] {
        runs.push(job.ends(&world, "call-limit").await.id);
        job.says(&world, "`@airlock continue`").await;
    }
    let age = |run: i64, saved: &str, ended: &str| {
        format!(
            "update checkpoints set saved_at = now() - interval '{saved}' where run_id = {run};
             update runs set ended_at = now() - interval '{ended}' where id = {run};"
        )
    };
    execute(
        &world,
        age(runs[0], "169 hours", "721 hours") + &age(runs[1], "167 hours", "719 hours"),
    )
    .await;

    let status = old.says(&world, "My saved work is no longer kept").await;
    assert!(!status.contains("continue"), "{status}");
    let pruned =
        async || (audited(&world, "retention", "briefings-and-steps").await == 1).then_some(());
    world.until("the pruning", pruned).await;
    assert_eq!(audited(&world, "retention", "checkpoint").await, 1);
    assert_eq!((old.steps(&world).await.len(), young.steps(&world).await.len()), (0, 2));
    assert_eq!(count(&world, "runs where briefing <> ''").await, 1);

    old.order(&world, "retry");
    world.bot_says("more than 30 days ago").await;
    let retry = world.airlock(&["tasks", "retry", &old.task(&world).await]).await;
    assert_has(&retry.expect(1).stderr, "briefing was deleted");
    young.order(&world, "continue");
    young.delivers(&world).await;
    world.finish().await;
}
