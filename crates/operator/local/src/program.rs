//! How a child process is set up.

use std::{
    ffi::OsString,
    io::{self, PipeWriter},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
};

use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

use crate::{Error, Process, host::User};

/// A program to run as a [`Process`]. Its environment holds only what is given here.
#[derive(Clone)]
pub struct Program {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    pub(crate) log: PathBuf,
    pub(crate) stop_signal: Signal,
    pub(crate) abort_signal: Signal,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    current_dir: Option<PathBuf>,
    user: Option<User>,
}

impl Program {
    /// `name` is for errors. Standard output and standard error are both appended to `log`.
    pub fn new(name: impl Into<String>, path: impl Into<PathBuf>, log: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            path: path.into(),
            log: log.into(),
            stop_signal: Signal::TERM,
            abort_signal: Signal::KILL,
            args: Vec::new(),
            env: Vec::new(),
            current_dir: None,
            user: None,
        }
    }

    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.current_dir = Some(folder.into());
        self
    }

    /// The signal that asks for a graceful stop, in place of `SIGTERM`.
    pub fn stop_signal(mut self, signal: Signal) -> Self {
        self.stop_signal = signal;
        self
    }

    /// The signal sent when the process is dropped or its parent dies, in place of `SIGKILL`.
    pub(crate) fn abort_signal(mut self, signal: Signal) -> Self {
        self.abort_signal = signal;
        self
    }

    pub(crate) fn user(mut self, user: Option<User>) -> Self {
        self.user = user;
        self
    }

    /// Starts the program. It may be started again, and then adds to the same log.
    pub fn spawn(&self) -> Result<Process, Error> {
        Process::spawn(self)
    }

    pub(crate) fn command(&self, output: PipeWriter) -> io::Result<Command> {
        let mut command = Command::new(&self.path);
        command.args(&self.args).env_clear().envs(self.env.iter().cloned());
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        // In a group of its own, Ctrl-C reaches only the parent, which can stop things in order.
        command.process_group(0);
        if let Some(folder) = &self.current_dir {
            command.current_dir(folder);
        }
        if let Some(user) = self.user {
            command.uid(user.uid).gid(user.gid);
        }
        die_with_parent(&mut command, self.abort_signal);
        Ok(command)
    }
}

/// A change of user clears the death signal, but the standard library runs this hook after that.
#[expect(unsafe_code, reason = "the death signal can only be set between fork and exec")]
fn die_with_parent(command: &mut Command, signal: Signal) {
    let parent = getpid();
    let hook = move || {
        set_parent_process_death_signal(Some(signal))?;
        // A parent that died before that call sends no signal.
        if getppid() == Some(parent) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: the hook makes two system calls, and neither allocates nor takes a lock.
    unsafe { command.pre_exec(hook) };
}
