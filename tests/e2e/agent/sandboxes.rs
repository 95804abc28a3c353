//! A sandbox ends when its run does, whatever has become of agent-loop and gate.

use airlock_config::Role;
use rustix::process::Signal;
use toml::{Table, toml};

use super::{Hang, Job, world_with};
use crate::world::widgets;

#[tokio::test]
async fn a_stop_needs_no_help_from_agent_loop_and_silence_counts_as_one() {
    let mut world = world_with(widgets(), Table::new()).await;
    let hang = Hang::new();
    let task = Job::start(&world, [hang.step()]).task(&world).await;
    hang.begins(&world).await;
    world.stack.service(Role::Gate).kill().await;
    world.stack.service(Role::Gate).restart().await.unwrap();
    assert!(hang.is_running(), "a restart of gate is no reason to end a sandbox");

    world.stack.service(Role::AgentLoop).process().signal(Signal::STOP);
    world.airlock(&["tasks", "stop", &task]).await.expect(0);
    hang.is_killed(&world).await;
    world.stack.service(Role::AgentLoop).process().signal(Signal::CONT);

    world.stack.reconfigure(toml! { gate = { lease = "6s" } }).await.unwrap();
    let task = Job::start(&world, [hang.step()]).task(&world).await;
    hang.begins(&world).await;
    world.stack.service(Role::Gate).kill().await;
    hang.is_killed(&world).await;
    world.stack.service(Role::Gate).restart().await.unwrap();
    world.airlock(&["tasks", "stop", &task]).await.expect(0);
    world.finish().await;
}
