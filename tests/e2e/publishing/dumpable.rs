//! No other process of the same user can read the secrets in a service's memory.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt as _;
use std::process::Stdio;

use airlock_config::Role;
use airlock_runtime::READY;
use tokio::process::{Child, Command};

use crate::world::World;

/// The kernel gives the files of an undumpable process to root, so it must not run in root's group.
fn start(command: &mut Command) -> Child {
    if rustix::process::getegid().is_root() {
        command.gid(65534);
    }
    command.stdin(Stdio::piped()).kill_on_drop(true).spawn().unwrap()
}

fn is_dumpable(child: &Child) -> bool {
    fs::metadata(format!("/proc/{}/mem", child.id().unwrap())).unwrap().gid() != 0
}

#[tokio::test]
async fn no_service_that_holds_a_key_is_dumpable() {
    let world = World::start([]).await;
    let control = start(&mut Command::new("cat"));
    world
        .until("an ordinary process to be dumpable", async || is_dumpable(&control).then_some(()))
        .await;

    for role in [Role::Ingest, Role::Gate, Role::AgentLoop, Role::Publisher] {
        let name = format!("airlock-{}", role.name());
        let path = world.folder().join(format!("{name}.log"));
        let log = File::create(&path).unwrap();
        let mut command = Command::new(airlock_local::programs_folder().unwrap().join(&name));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("AIRLOCK_CONFIG", world.stack.config_path());
        let mut service = start(command.stdout(log.try_clone().unwrap()).stderr(log));
        let is_ready = async || fs::read_to_string(&path).unwrap().contains(READY).then_some(());
        world.until(&name, is_ready).await;
        assert!(!is_dumpable(&service), "{name}");
        service.kill().await.unwrap();
    }
    world.finish().await;
}
