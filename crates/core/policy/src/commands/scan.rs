//! Finds every program that a command names, so that `env curl` is judged as `env` and as `curl`,
//! and a shell line as each command in it.

use std::collections::BTreeSet;

use airlock_domain::text;

use super::call::{Arg, Call, Kind, Rest, file_name};
use super::shell::Dialect;
use super::wrappers;

const MAX_CALLS: usize = 500;
const MAX_DEPTH: usize = 12;
const WORKSPACE: &str = "/workspace";

/// Why a command cannot be judged. Each text is worded for the model.
#[derive(Debug)]
pub(super) enum Unclear {
    /// It hides what it would run.
    Hidden(String),
    /// It has a mistake, or is too much to read.
    Unreadable(String),
}

pub(super) type Scanned<T = ()> = Result<T, Unclear>;

impl Unclear {
    pub(super) fn hidden(what: &str, advice: &str) -> Self {
        Self::Hidden(format!("{what} could hide what is run, so it is not allowed. {advice}"))
    }
}

/// What a command has on its stdin.
#[derive(Clone)]
pub(super) enum Input {
    Text(String),
    File(Arg),
    Unknown,
}

#[derive(Default, Clone)]
pub(super) struct Scan {
    pub(super) calls: Vec<Call>,
    pub(super) scope: Scope,
    /// The files that redirections have replaced so far.
    pub(super) written: BTreeSet<String>,
    /// The most steps that the shell's parser can have taken.
    pub(super) work: u64,
    pub(super) is_in_shell: bool,
    depth: usize,
}

/// What a subshell cannot change for its parent.
#[derive(Default, Clone)]
pub(super) struct Scope {
    /// Starts with `.` for the workspace. `None` if it is elsewhere, or not known.
    pub(super) folder: Option<String>,
    pub(super) functions: Vec<String>,
    pub(super) dialect: Dialect,
}

impl Scan {
    pub(super) fn starting_in(cwd: &str) -> Self {
        let mut scan = Self::default();
        scan.scope.folder = Some(".".to_owned());
        scan.scope.folder = scan.resolve(cwd);
        scan
    }

    /// A program that is started by name, with no shell to look at the name first.
    pub(super) fn command(&mut self, argv: &[Arg], input: &Input) -> Scanned {
        let [program, args @ ..] = argv else { return Ok(()) };
        let program = name_of(program)?;
        let name = file_name(program);
        let is_version = matches!(args, [only] if only.is("--version"));
        let judged = if name == "git" && !is_version { wrappers::past_git(args)? } else { args };
        self.add(Call::new(program, judged, Kind::Program))?;
        if is_version {
            return Ok(());
        }
        self.nested(|scan| match Dialect::of(name) {
            Some(dialect) => scan.shell(dialect, Call::new(program, args, Kind::Program), input),
            None => scan.wrapped(name, args, input),
        })
    }

    pub(super) fn add(&mut self, mut call: Call) -> Scanned {
        if self.calls.len() == MAX_CALLS {
            return Err(Unclear::Unreadable("This has too many commands. Split it up.".to_owned()));
        }
        let file = call.program.contains('/').then(|| self.resolve(&call.program));
        call.file = file.flatten().filter(|file| !self.written.contains(file));
        self.calls.push(call);
        Ok(())
    }

    /// Scans what runs in a process of its own.
    pub(super) fn nested(&mut self, scan: impl FnOnce(&mut Self) -> Scanned) -> Scanned {
        if self.depth == MAX_DEPTH {
            return Err(Unclear::hidden("Nesting this deep", "Run one command at a time."));
        }
        let scope = self.scope.clone();
        self.depth += 1;
        scan(self)?;
        (self.depth, self.scope) = (self.depth - 1, scope);
        Ok(())
    }

    /// Where `path` leads, if that is in the workspace.
    pub(super) fn resolve(&self, path: &str) -> Option<String> {
        let (start, rest) = match path.strip_prefix(WORKSPACE) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => (".", rest),
            _ if path.starts_with('/') => return None,
            _ => (self.scope.folder.as_deref()?, path),
        };
        let mut parts: Vec<_> = start.split('/').collect();
        for part in rest.split('/').filter(|part| !matches!(*part, "" | ".")) {
            match part {
                ".." => _ = parts.pop().filter(|_| !parts.is_empty())?,
                name => parts.push(name),
            }
        }
        Some(parts.join("/")).filter(|path| path.len() < 4096)
    }
}

pub(super) fn name_of(program: &Arg) -> Scanned<&str> {
    program.known().ok_or_else(|| {
        let what = "A variable, glob or substitution as the name of a command or script";
        Unclear::hidden(what, "Write the name out.")
    })
}

/// Refuses to set a variable that changes which program a name stands for.
pub(super) fn check_variable(assignment: &Arg) -> Scanned {
    let name = assignment.text.split(['=', '+', '[']).next().unwrap_or_default();
    if assignment.rest != Rest::Nothing && name == assignment.text {
        return Err(Unclear::hidden("An expansion as a variable's name", "Write the name out."));
    }
    let is_harmless = assignment.appends_to_path
        || assignment.is("GIT_PAGER=cat")
        || ["GIT_AUTHOR_", "GIT_COMMITTER_"].iter().any(|start| name.starts_with(start));
    let hides = matches!(name, "PATH" | "LD_PRELOAD" | "PS4")
        || ["GIT_", "BASH_"].iter().any(|start| name.starts_with(start));
    if hides && !is_harmless {
        let what = format!("Setting {}", text::head(name, 80));
        return Err(Unclear::hidden(&what, "Leave it out. Other variables can be set."));
    }
    Ok(())
}
