//! However a sandbox ends, its commands go with it. The tests watch from the host's `/proc`, so
//! they expect a local Docker engine.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use airlock_sandbox::{Backend, Error, Spec, Tool, testing};
use airlock_toolbox::{Frame, Request};

use crate::support::{host, open_folder, shell, spec, until};

on_every_backend!(
    kill_ends_a_command,
    so_does_dropping_it,
    so_does_the_deadline,
    a_killed_runner_takes_its_sandbox_along,
);

/// A command that can be told from every other on the machine by its length.
#[derive(Clone, Copy)]
struct Sleeper(u64);

impl Sleeper {
    fn new() -> Self {
        Self(rand::random_range(1 << 20..1 << 30))
    }

    fn tool(self) -> Tool {
        let argv = vec!["sleep".to_owned(), self.0.to_string()];
        Tool::run(argv, Tool::DEFAULT_TIMEOUT)
    }

    fn is_running(self) -> bool {
        self.user().is_some()
    }

    /// Who the host takes its user to be.
    fn user(self) -> Option<u32> {
        let wanted = format!("sleep\0{}\0", self.0).into_bytes();
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        let found = processes
            .find(|entry| fs::read(entry.path().join("cmdline")).is_ok_and(|is| is == wanted))?;
        Some(found.metadata().ok()?.uid())
    }
}

async fn kill_ends_a_command(backend: Backend) {
    let (sandbox, sleeper) = (backend.start(&spec()).await.unwrap(), Sleeper::new());
    let kill = async {
        until(|| sleeper.is_running()).await;
        assert_ne!(sleeper.user().unwrap(), 0, "it is root outside");
        sandbox.kill().await;
    };
    let tool = sleeper.tool();
    assert!(matches!(tokio::join!(sandbox.tool(&tool), kill).0, Err(Error::Killed)));
    until(|| !sleeper.is_running()).await;
}

async fn so_does_dropping_it(backend: Backend) {
    let (sandbox, sleeper) = (backend.start(&spec()).await.unwrap(), Sleeper::new());
    let task = tokio::spawn(async move { sandbox.tool(&sleeper.tool()).await });
    until(|| sleeper.is_running()).await;
    task.abort();
    until(|| !sleeper.is_running()).await;
}

async fn so_does_the_deadline(backend: Backend) {
    let (spec, sleeper) = (Spec { deadline: Duration::from_secs(2), ..spec() }, Sleeper::new());
    let ended = async { backend.start(&spec).await?.tool(&sleeper.tool()).await };
    assert!(matches!(ended.await, Err(Error::Deadline)));
    until(|| !sleeper.is_running()).await;
}

/// The test starts itself again to play the runner.
async fn a_killed_runner_takes_its_sandbox_along(backend: Backend) {
    if let Ok(seconds) = env::var("AIRLOCK_TEST_SLEEPER") {
        let sandbox = backend.start(&spec()).await.unwrap();
        sandbox.tool(&Sleeper(seconds.parse().unwrap()).tool()).await.unwrap();
        return;
    }
    let (sleeper, thread) = (Sleeper::new(), std::thread::current());
    let mut runner = Command::new(env::current_exe().unwrap());
    runner.args(["--exact", thread.name().unwrap()]).stdout(Stdio::null());
    let mut runner = runner.env("AIRLOCK_TEST_SLEEPER", sleeper.0.to_string()).spawn().unwrap();
    until(|| sleeper.is_running()).await;
    runner.kill().unwrap();
    runner.wait().unwrap();
    until(|| !sleeper.is_running()).await;
}

/// With no host to kill it, the toolbox still keeps both of its promises.
#[tokio::test]
async fn the_toolbox_exits_by_itself() {
    let Some(_) = testing::bubblewrap().await else { return };
    let built = env::current_exe().unwrap().with_file_name("../airlock-toolbox");
    let folder = open_folder();
    for (seconds, closes_stdin, status) in [("300", true, 0), ("1", false, 1)] {
        let mut command = Command::new("bwrap");
        command.args(["--unshare-all", "--as-pid-1", "--die-with-parent", "--proc", "/proc"]);
        command.args(["--dev", "/dev", "--tmpfs", "/tmp", "--ro-bind"]).arg(&built).arg("/toolbox");
        command.arg("--bind").arg(folder.path()).arg("/workspace");
        command
            .args(["/usr", "/bin", "/lib", "/lib64"].iter().flat_map(|p| ["--ro-bind-try", p, p]));
        command.args(["/toolbox", "--deadline-seconds", seconds]).stderr(Stdio::null());
        let mut toolbox = command.stdin(Stdio::piped()).spawn().unwrap();

        let (sleeper, mut stdin) = (Sleeper::new(), toolbox.stdin.take().unwrap());
        stdin.write_all(&Frame::Message(Request::Tool(sleeper.tool())).encode().unwrap()).unwrap();
        if closes_stdin {
            until(|| sleeper.is_running()).await;
            drop(stdin);
        }
        assert_eq!(toolbox.wait().unwrap().code(), Some(status));
        assert!(!sleeper.is_running());
    }
}

#[tokio::test]
async fn docker_removes_only_the_owners_leftovers() {
    let Some(backend) = testing::docker().await else { return };
    let (own, other) = (spec(), spec());
    let exists = |spec: &Spec| {
        let filter = format!("label=airlock.owner={}", spec.owner);
        !host("docker", &["ps", "--all", "--quiet", "--filter", &filter]).stdout.is_empty()
    };
    let _left = backend.start(&own).await.unwrap();
    let bystander = backend.start(&other).await.unwrap();
    assert!(exists(&own));
    assert!(backend.remove_leftovers(&own.owner).await.unwrap() >= 1);
    assert!(!exists(&own));

    shell(&bystander, "true").await;
    drop(bystander);
    until(|| !exists(&other)).await;
}
