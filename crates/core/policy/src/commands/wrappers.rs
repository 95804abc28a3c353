//! Programs that start others.

use airlock_domain::text;

use super::call::{Arg, Call, Kind, Rest, file_name};
use super::scan::{Input, Scan, Scanned, Unclear, check_variable, name_of};
use super::shell::Dialect;

/// What a program accepts ahead of the part that the rules are about.
struct Preamble {
    flags: &'static [&'static str],
    with_value: &'static [&'static str],
    operands: usize,
}

const GIT: Preamble = Preamble {
    flags: &["--no-pager", "-P", "--no-optional-locks", "--literal-pathspecs"],
    with_value: &["-C"],
    operands: 0,
};

/// Options of `uv run`, `npx` and their like that take no value.
const LAUNCHER_FLAGS: &[&str] = &[
    "--",
    "--active",
    "--all-extras",
    "--all-groups",
    "--all-packages",
    "--dev",
    "--frozen",
    "--isolated",
    "--locked",
    "--no-dev",
    "--no-install",
    "--no-project",
    "--no-sync",
    "--offline",
    "--quiet",
    "--yes",
    "-q",
    "-y",
];

fn wrapper(name: &str) -> Option<Preamble> {
    let (flags, with_value, operands): (&[_], &[_], _) = match name {
        "env" => (&["-i", "-0"], &["-u", "-C", "--unset", "--chdir"], 0),
        "timeout" => (
            &["-v", "--foreground", "--preserve-status"],
            &["-k", "-s", "--kill-after", "--signal"],
            1,
        ),
        "xargs" => {
            (&["-0", "-r", "-t", "--null", "--no-run-if-empty"], &["-n", "-I", "-L", "-P", "-d"], 0)
        }
        "nice" => (&[], &["-n"], 0),
        "time" => (&["-p", "-v"], &["-f"], 0),
        "stdbuf" => (&[], &["-i", "-o", "-e"], 0),
        "setsid" => (&["-f", "-w"], &[], 0),
        "nohup" | "busybox" | "sudo" | "exec" | "command" | "builtin" => (&[], &[], 0),
        _ => return None,
    };
    Some(Preamble { flags, with_value, operands })
}

pub(super) fn past_git(args: &[Arg]) -> Scanned<&[Arg]> {
    GIT.skip("git", args)
}

/// The command in the arguments of `name`, if that is a plain wrapper.
pub(super) fn past<'a>(name: &str, args: &'a [Arg]) -> Scanned<&'a [Arg]> {
    wrapper(name).map_or(Ok(&[][..]), |preamble| preamble.skip(name, args))
}

impl Scan {
    pub(super) fn wrapped(&mut self, name: &str, args: &[Arg], input: &Input) -> Scanned {
        let mut inner = past(name, args)?;
        let options = &args[..args.len() - inner.len()];
        match (name, args) {
            ("find", _) => self.actions_of_find(args),
            ("xargs", _) => {
                let argv = match value_of("-I", options) {
                    Some(mark) => filled(inner, name_of(&mark)?, &Arg::new("", Rest::Text)),
                    None if inner.is_empty() => Vec::new(),
                    None => [inner, &[Arg::new("", Rest::Words)]].concat(),
                };
                self.command(&argv, &Input::Unknown)
            }
            ("env", _) => {
                if let Some(folder) = value_of("-C", options).or(value_of("--chdir", options)) {
                    self.scope.folder = folder.known().and_then(|folder| self.resolve(folder));
                }
                while let [first, rest @ ..] = inner
                    && first.text.contains('=')
                {
                    check_variable(one_word("env", first)?)?;
                    inner = rest;
                }
                self.command(inner, input)
            }
            ("npx" | "uvx", _) => self.launched(args, input),
            ("uv" | "poetry", [verb, rest @ ..]) if verb.is("run") => self.launched(rest, input),
            ("npm" | "pnpm" | "yarn", [verb, rest @ ..]) if verb.is("exec") => {
                self.launched(rest, input)
            }
            _ => self.command(inner, input),
        }
    }

    /// A package manager starts the project's own programs, so only `deny` and `ask` apply to them.
    /// A word that follows an unknown option may be its value or the program.
    fn launched(&mut self, args: &[Arg], input: &Input) -> Scanned {
        let mut follows_option = false;
        for (at, arg) in args.iter().enumerate() {
            if !arg.text.starts_with('-') {
                let (program, rest) = (name_of(arg)?, &args[at + 1..]);
                match file_name(program) {
                    name if wrapper(name).is_some() || Dialect::of(name).is_some() => {
                        return self.command(&args[at..], input);
                    }
                    _ => self.add(Call::new(program, rest, Kind::Implied))?,
                }
                if !follows_option || matches!(program, "python" | "pytest") {
                    break;
                }
            }
            let is_flag = LAUNCHER_FLAGS.iter().any(|flag| arg.is(flag));
            follows_option = arg.text.starts_with('-') && !arg.text.contains('=') && !is_flag;
        }
        Ok(())
    }

    fn actions_of_find(&mut self, mut args: &[Arg]) -> Scanned {
        if args.iter().any(|arg| arg.rest == Rest::Words) {
            return Err(unquoted("find"));
        }
        // Each path that it finds starts with the folder in which it looks.
        let start = match args {
            [only, next, ..] if !only.text.starts_with('-') && next.text.starts_with('-') => {
                &*only.text
            }
            _ => "",
        };
        let path = Arg::new(start, Rest::Matches);
        let is_action =
            |arg: &Arg| matches!(arg.known(), Some("-exec" | "-execdir" | "-ok" | "-okdir"));
        while let [first, rest @ ..] = args {
            let ends_it =
                |&at: &usize| rest[at].is(";") || rest[at].is("+") && rest[at - 1].is("{}");
            let end = || (1..rest.len()).find(ends_it);
            let starts_one = match first.known() {
                Some(_) => is_action(first),
                None => {
                    let is_a_name = |next: &Arg| !next.text.starts_with(['-', '(', ')', '!']);
                    first.text.chars().next().is_none_or(|c| c == '-')
                        && rest.first().is_some_and(is_a_name)
                        && end().is_some_and(|end| !rest[..end].iter().any(is_action))
                }
            };
            let (action, after) =
                rest.split_at(if starts_one { end().unwrap_or(rest.len()) } else { 0 });
            if first.text.ends_with("dir") && starts_one {
                self.scope.folder = None;
            }
            self.command(&filled(action, "{}", &path), &Input::Unknown)?;
            args = after;
        }
        Ok(())
    }
}

impl Preamble {
    /// An unknown option is refused, because it may take a value or be a command in itself.
    fn skip<'a>(&self, program: &str, args: &'a [Arg]) -> Scanned<&'a [Arg]> {
        let mut at = 0;
        while let Some(option) = args.get(at).filter(|arg| arg.text.starts_with('-')) {
            let has_value_attached = |known: &&str| match option.text.strip_prefix(known) {
                Some(value) => !known.starts_with("--") || value.starts_with('='),
                None => false,
            };
            at += match option.known() {
                Some("--") => {
                    at += 1;
                    break;
                }
                Some(option) if self.with_value.contains(&option) => 2,
                Some(option) if self.flags.contains(&option) => 1,
                _ if self.with_value.iter().any(has_value_attached) => 1,
                _ => return Err(unknown_option(program, option)),
            };
        }
        let (preamble, rest) = args.split_at(args.len().min(at + self.operands));
        preamble.iter().try_for_each(|arg| one_word(program, arg).map(drop))?;
        Ok(rest)
    }
}

pub(super) fn unknown_option(program: &str, option: &Arg) -> Unclear {
    let what = format!("The option {} of `{program}`", text::head(&option.text, 80));
    Unclear::hidden(&what, "Run the command without it.")
}

fn one_word<'a>(program: &str, arg: &'a Arg) -> Scanned<&'a Arg> {
    if arg.rest > Rest::Text { Err(unquoted(program)) } else { Ok(arg) }
}

fn unquoted(program: &str) -> Unclear {
    let what = format!("An unquoted expansion in the arguments of `{program}`");
    Unclear::hidden(&what, "Put it in double quotes.")
}

fn value_of(option: &str, options: &[Arg]) -> Option<Arg> {
    let at = options.iter().rposition(|arg| arg.text.starts_with(option))?;
    match &options[at] {
        arg if arg.is(option) => options.get(at + 1).cloned(),
        arg => Some(Arg::new(arg.text[option.len()..].trim_start_matches('='), arg.rest)),
    }
}

/// `argv` with `value` in place of `mark`.
fn filled(argv: &[Arg], mark: &str, value: &Arg) -> Vec<Arg> {
    let fill = |arg: &Arg| match arg.text.split_once(mark) {
        Some(("", "")) if arg.rest == Rest::Nothing => value.clone(),
        Some((before, _)) => Arg::new(before, arg.rest.max(Rest::Text)),
        None => arg.clone(),
    };
    argv.iter().map(fill).collect()
}
