//! The profile's servers and the model's, which outlive requests. Each runs under a keeper, a second
//! toolbox that adopts its orphans, so that a server's processes can be told from a command's by their ancestry.

use std::fs::{self, File};
use std::io::{self, Read as _};
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use airlock_toolbox::{Service, Tool, WORKSPACE};
use anyhow::{Context as _, Result, bail};
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper, test_kill_process, wait};

use crate::{both_ends, processes, tools};

/// Makes the toolbox a keeper. See [`keep`].
pub(crate) const KEEP: &str = "--keep-service";
pub(crate) const LOGS: &str = "/tmp/.airlock/services";
const MAX_LOG_BYTES: u64 = 4 << 20;
const READY_WITHIN: Duration = Duration::from_secs(90);
const TRY_EVERY: Duration = Duration::from_millis(50);

static KEEPERS: Mutex<Vec<(String, Pid)>> = Mutex::new(Vec::new());

pub(crate) fn start(Service { name, run, ready }: &Service) -> Result<()> {
    let keeper = spawn(name, run, Path::new(WORKSPACE), Stdio::null())?;
    if ready.is_empty() {
        return Ok(());
    }
    let check = Tool::run(ready.clone(), Duration::from_secs(10));
    let started = Instant::now();
    let why = loop {
        let outcome = tools::call(Path::new(WORKSPACE), &check);
        processes::kill_and_reap_all();
        if outcome.ok {
            return Ok(());
        } else if !is_alive(keeper) {
            break "It exited.".to_owned();
        } else if started.elapsed() > READY_WITHIN {
            break format!("It was not ready in {} s: {}", READY_WITHIN.as_secs(), outcome.output);
        }
        thread::sleep(TRY_EVERY);
    };
    bail!("{why}\n{}", both_ends::read(File::open(log(name))?, 4096))
}

/// Starts a server, and returns its keeper.
pub(crate) fn spawn(name: &str, argv: &[String], cwd: &Path, input: Stdio) -> io::Result<Pid> {
    fs::create_dir_all(LOGS)?;
    let mut command = Command::new(env::current_exe()?);
    crate::variables::apply(&mut command);
    command.args([KEEP, name]).args(argv).current_dir(cwd).env("PWD", cwd).process_group(0);
    command.stdin(input).stdout(Stdio::null()).stderr(File::create(log(name))?);
    let keeper = Pid::from_child(&command.spawn()?);
    kept().push((name.to_owned(), keeper));
    Ok(keeper)
}

/// Without a keeper its processes are strays, and are killed as such.
pub(crate) fn stop(name: &str) {
    kept().retain(|(known, _)| known != name);
    processes::kill_and_reap_all();
}

pub(crate) fn is_known(name: &str) -> bool {
    kept().iter().any(|(known, _)| known == name)
}

/// The keepers that are still there.
pub(crate) fn keepers() -> Vec<Pid> {
    kept().iter().map(|&(_, keeper)| keeper).filter(|&keeper| is_alive(keeper)).collect()
}

/// For a model whose command failed: a line for each service that is gone.
pub(crate) fn stopped() -> String {
    let line = |(name, _): &(String, Pid)| {
        format!("\n[the service {name} has stopped; its log is {}]", log(name).display())
    };
    kept().iter().filter(|(_, keeper)| !is_alive(*keeper)).map(line).collect()
}

/// Runs a server, and stays until the last of its processes has gone.
pub(crate) fn keep(name: &str, argv: &[String]) -> Result<()> {
    let (program, args) = argv.split_first().context("a service needs a program")?;
    // Without this, only a server that stays in the foreground survives.
    _ = set_child_subreaper(Some(getpid()));
    let (mut output, writer) = io::pipe()?;
    let started =
        Command::new(program).args(args).stdout(writer.try_clone()?).stderr(writer).spawn();
    drop(started.with_context(|| format!("cannot start {program:?} for {name}"))?);
    let logger = thread::Builder::new().spawn(move || {
        _ = io::copy(&mut (&mut output).take(MAX_LOG_BYTES), &mut io::stderr());
        _ = io::copy(&mut output, &mut io::sink());
    })?;
    while matches!(wait(WaitOptions::empty()), Ok(_) | Err(Errno::INTR)) {}
    _ = logger.join();
    Ok(())
}

pub(crate) fn is_alive(keeper: Pid) -> bool {
    test_kill_process(keeper).is_ok()
}

pub(crate) fn log(name: &str) -> PathBuf {
    Path::new(LOGS).join(format!("{name}.log"))
}

fn kept() -> MutexGuard<'static, Vec<(String, Pid)>> {
    KEEPERS.lock().unwrap_or_else(PoisonError::into_inner)
}
