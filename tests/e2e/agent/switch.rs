//! `stop`, `pause`, `halt` and `resume`, by comment and from the command line.

use airlock_simulator::github;
use airlock_simulator::model::{Fault, Progress, Step};
use toml::Table;

use super::{Hang, Job, assert_has, finish, mend, reply, world_with};
use crate::world::{World, widgets};

async fn call_is(world: &World, job: &Job, progress: Progress) {
    let call = world.model.wait_for(|it| it.mentions(&job.needle) && it.progress == progress);
    world.within("the model call", call).await.unwrap();
}

#[tokio::test]
async fn a_stop_ends_one_run_whatever_it_is_stuck_in() {
    let world = world_with(widgets(), Table::new()).await;
    let hang = Hang::new();
    let in_command = Job::start(&world, [mend(), hang.step(), finish()]);
    let in_call = Job::start(&world, [mend(), Step::fault(Fault::Stall), finish()]);
    hang.begins(&world).await;
    call_is(&world, &in_call, Progress::Stalled).await;
    assert_has(&in_call.says(&world, "**Working on it.**").await, "`@airlock stop`");

    in_call.order(&world, "stop");
    call_is(&world, &in_call, Progress::HungUp).await;
    // The call that was cut short counts too.
    assert_has(&in_call.says(&world, "2 model calls").await, "I was told to stop.");
    assert!(hang.is_running());

    let task = in_command.task(&world).await;
    world.airlock(&["tasks", "retry", &task]).await.expect(1);
    let follow = ["tasks", "follow", &task];
    let stop = async {
        let stopped = world.airlock(&["tasks", "stop", &task, "--json"]).await.expect(0).json();
        assert_eq!(stopped["stopped"], 1);
        hang.is_killed(&world).await;
    };
    let (followed, ()) = tokio::join!(world.airlock(&follow), stop);
    assert_has(&followed.stdout, "greeting.txt");
    assert_has(&followed.stdout, "stopped");
    world.airlock(&["tasks", "diff", &task]).await.expect(1);

    world.airlock(&["tasks", "retry", &task, "--resume"]).await.expect(0);
    assert_has(&world.airlock(&follow).await.expect(0).stdout, "finish");
    let pull = in_command.delivers(&world).await;
    assert_has(&world.airlock(&["tasks", "diff", &task]).await.expect(0).stdout, "+Hello, world");
    let shown = world.airlock(&["tasks", "show", &task, "--json"]).await.expect(0).json();
    assert_eq!(shown["runs"][0]["stop_reason"], "stopped");
    assert_eq!(shown["pull_request"], pull.number);
    let listed = world.airlock(&["tasks", "list"]).await.expect(0).stdout;
    assert!(listed.contains(&task) && listed.contains(&in_call.needle), "{listed}");

    in_call.order(&world, "retry");
    in_call.delivers(&world).await;
    assert_eq!(in_call.requests(&world)[2].turn(), 0);
    world.finish().await;
}

#[tokio::test]
async fn closing_an_issue_or_a_pull_request_stops_its_work() {
    let world = world_with(widgets(), Table::new()).await;
    let (on_issue, on_pull) = (Hang::new(), Hang::new());
    let (stuck, done) = (
        Job::start(&world, [on_issue.step()]),
        Job::start(&world, [mend(), finish(), on_pull.step()]),
    );
    let pull = world.repo.thread(done.delivers(&world).await.number).unwrap();
    done.says(&world, "**Done.**").await;
    world.model.script_for("once more", [on_pull.step()]);
    pull.comment(&world.requester, "@airlock once more");
    on_issue.begins(&world).await;
    on_pull.begins(&world).await;

    stuck.issue.close(&world.requester);
    on_issue.is_killed(&world).await;
    stuck.ends(&world, "closed").await;
    stuck.says(&world, "was closed").await;
    assert!(on_pull.is_running());
    pull.close(&world.requester);
    on_pull.is_killed(&world).await;
    done.run_ends(&world, 1, "closed").await;
    world.finish().await;
}

#[tokio::test]
async fn a_pause_lets_work_go_on_and_a_halt_does_not() {
    let world = world_with(widgets(), Table::new()).await;
    for by_comment in [true, false] {
        let set = async |order: &str| {
            if by_comment {
                world.verdict_on(&world.alice_comments(&format!("@airlock {order}"))).await;
            } else {
                world.airlock(&[order]).await.expect(0);
            }
        };
        let hang = Hang::new();
        let busy = Job::start(&world, [mend(), hang.step(), finish()]);
        hang.begins(&world).await;
        let stranger = world.repo.add_user("bob", github::Role::Write);
        world.verdict_on(&world.issue.comment(&stranger, "@airlock halt")).await;

        set("pause").await;
        let waiting = Job::start(&world, [reply()]);
        waiting.says(&world, "**Queued.** I'm paused").await;
        assert!(hang.is_running());

        set("halt").await;
        hang.is_killed(&world).await;
        busy.ends(&world, "halted").await;
        busy.says(&world, "Once an operator has resumed me").await;
        set("pause").await;
        world.verdict_on(&world.alice_comments("@airlock resume")).await;
        waiting.says(&world, "**Queued.** I'm halted").await;
        world.quiet().await;
        assert!(waiting.requests(&world).is_empty());

        world.airlock(&["resume"]).await.expect(0);
        waiting.ends(&world, "answered").await;
        busy.order(&world, "continue");
        busy.delivers(&world).await;
    }
    for notice in ["**Paused.**", "**Halted.**", "A comment can't resume me"] {
        world.bot_says(notice).await;
    }
    world.finish().await;
}
