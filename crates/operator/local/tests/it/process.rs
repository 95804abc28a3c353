use std::{env, os::unix::process::ExitStatusExt, path::Path, thread, time::Duration};

use airlock_local::{Durability, Error, Postgres, Process, Program, Signal};
use rustix::{
    event::{PollFd, PollFlags, poll},
    io::retry_on_intr,
    process::{Pid, PidfdFlags, getpgid, pidfd_open},
};
use tempfile::tempdir;

const LIMIT: Duration = Duration::from_secs(120);

fn shell(dir: &Path, script: &str) -> Program {
    Program::new("script", "/bin/sh", dir.join("log")).args(["-c", script])
}

async fn next_line(process: &mut Process) -> String {
    process.wait_for_line(LIMIT, |_| true).await.unwrap()
}

fn pid(id: impl ToString) -> Pid {
    Pid::from_raw(id.to_string().parse().unwrap()).unwrap()
}

/// Call while the process lives. The closure returns when it has died.
fn death_of(pid: Pid) -> impl FnOnce() {
    let process = pidfd_open(pid, PidfdFlags::empty()).unwrap();
    move || {
        let mut watched = [PollFd::new(&process, PollFlags::IN)];
        let limit = LIMIT.try_into().unwrap();
        assert_eq!(retry_on_intr(|| poll(&mut watched, Some(&limit))), Ok(1), "it is still alive");
    }
}

#[tokio::test]
async fn a_child_has_only_the_given_environment_and_its_own_group() {
    let dir = tempdir().unwrap();
    let program = Program::new("env", "/usr/bin/env", dir.path().join("env.log"));
    let process = program.env("ONLY", "this").spawn().unwrap();
    assert!(process.exited().await.success());
    assert_eq!(process.log_tail(), "ONLY=this");

    let process = shell(dir.path(), "exec sleep 600").spawn().unwrap();
    assert_eq!(getpgid(Some(pid(process.id()))).unwrap(), pid(process.id()));
}

#[tokio::test]
async fn lines_come_in_order_from_both_outputs_and_only_from_this_run() {
    let dir = tempdir().unwrap();
    shell(dir.path(), "echo earlier").spawn().unwrap().exited().await;
    let mut process = shell(dir.path(), "echo one; echo two >&2; printf last").spawn().unwrap();
    for expected in ["one", "two", "last"] {
        assert_eq!(next_line(&mut process).await, expected);
    }
}

#[tokio::test]
async fn a_child_that_never_gets_ready_is_an_error_that_says_why() {
    let dir = tempdir().unwrap();
    let mut process = shell(dir.path(), "seq 9999; echo no disk >&2; exit 3").spawn().unwrap();
    let error = process.wait_for_line(LIMIT, |line| line == "ready").await.unwrap_err().to_string();
    assert!(error.contains("exit status: 3") && error.ends_with("9999\nno disk"), "{error}");
    assert!(error.len() < 5000);

    let mut process = shell(dir.path(), "exec sleep 600").spawn().unwrap();
    let outcome = process.wait_for_line(Duration::from_millis(10), |_| true).await;
    assert!(matches!(outcome, Err(Error::TimedOut { .. })));

    let absent = Program::new("absent", dir.path().join("absent"), dir.path().join("log"));
    assert!(matches!(absent.spawn(), Err(Error::Spawn { .. })));
}

#[tokio::test]
async fn stop_asks_first_and_then_kills() {
    let dir = tempdir().unwrap();
    for (trap, grace, expected) in [
        ("exit 7", LIMIT, (Some(7), None)),
        ("", Duration::from_millis(10), (None, Some(Signal::KILL.as_raw()))),
    ] {
        let script = format!("trap '{trap}' TERM; sleep 600 & echo ready; wait");
        let mut process = shell(dir.path(), &script).spawn().unwrap();
        next_line(&mut process).await;
        let status = process.stop(grace).await;
        assert_eq!((status.code(), status.signal()), expected);
    }
}

#[tokio::test]
async fn dropping_kills_the_child_and_its_group() {
    let dir = tempdir().unwrap();
    let mut process = shell(dir.path(), "sleep 600 & echo $!; wait").spawn().unwrap();
    let deaths = [pid(process.id()), pid(next_line(&mut process).await)].map(death_of);
    drop(process);
    for death in deaths {
        death();
    }
}

#[tokio::test]
async fn a_child_outlives_the_thread_that_started_it() {
    let dir = tempdir().unwrap();
    let program = shell(dir.path(), "trap 'exit 7' TERM; sleep 600 & echo ready; wait");
    let mut process = thread::spawn(move || program.spawn()).join().unwrap().unwrap();
    next_line(&mut process).await;
    assert_eq!(process.stop(LIMIT).await.code(), Some(7));
}

/// Runs itself again as the parent. Under root, Postgres is a child that has changed its user.
#[tokio::test]
async fn children_die_with_a_parent_that_is_killed() {
    const PARENT_DIR: &str = "AIRLOCK_TEST_PARENT_DIR";
    if let Some(dir) = env::var_os(PARENT_DIR) {
        let plain = shell(dir.as_ref(), "exec sleep 600").spawn().unwrap();
        let postgres = Postgres::start_with(dir.as_ref(), Durability::Off).await.unwrap();
        println!("\nchildren {} {}", plain.id(), postgres.process().id());
        std::future::pending::<()>().await;
    }

    let dir = tempdir().unwrap();
    let mut parent = Program::new("parent", env::current_exe().unwrap(), dir.path().join("parent"))
        .args(["--exact", "--nocapture", "process::children_die_with_a_parent_that_is_killed"])
        .env(PARENT_DIR, dir.path())
        .env("PATH", env::var_os("PATH").unwrap())
        .spawn()
        .unwrap();
    let line = parent.wait_for_line(LIMIT, |line| line.starts_with("children ")).await.unwrap();
    let deaths: Vec<_> = line.split(' ').skip(1).map(pid).map(death_of).collect();
    assert_eq!(deaths.len(), 2);
    parent.kill().await;
    for death in deaths {
        death();
    }
}
