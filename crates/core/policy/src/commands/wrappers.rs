//! Finds every program that a command names, so that `env curl` is judged as `env` and as `curl`.

use airlock_domain::text;

use super::rule::{Call, file_name};

const MAX_CALLS: usize = 16;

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

fn wrapper(name: &str) -> Option<Preamble> {
    let (flags, with_value, operands): (&[_], &[_], _) = match name {
        "env" => (&["-i", "-0"], &["-u", "-C", "--unset", "--chdir"], 0),
        "timeout" => (
            &["-v", "--foreground", "--preserve-status"],
            &["-k", "-s", "--kill-after", "--signal"],
            1,
        ),
        "xargs" => (&["-0", "-r", "-t"], &["-n", "-I", "-L", "-P", "-d"], 0),
        "nice" => (&[], &["-n"], 0),
        "time" => (&["-p", "-v"], &["-f"], 0),
        "stdbuf" => (&[], &["-i", "-o", "-e"], 0),
        "setsid" => (&["-f", "-w"], &[], 0),
        "nohup" | "busybox" | "sudo" => (&[], &[], 0),
        _ => return None,
    };
    Some(Preamble { flags, with_value, operands })
}

/// The error says, to the model, what kept the command from being understood.
pub(super) fn calls(argv: &[String]) -> Result<Vec<Call<'_>>, String> {
    let (mut calls, mut pending) = (Vec::new(), vec![argv]);
    while let Some(argv) = pending.pop() {
        let [program, args @ ..] = argv else { continue };
        let mut call = Call { program, args };
        match file_name(program) {
            "git" if args != ["--version"] => call.args = GIT.skip("git", args)?,
            "find" => pending.extend(actions_of_find(args)),
            name => {
                if let Some(preamble) = wrapper(name) {
                    let rest = preamble.skip(name, args)?;
                    pending.push(if name == "env" { skip_variables(rest)? } else { rest });
                }
            }
        }
        calls.push(call);
        if calls.len() > MAX_CALLS {
            return Err("This command starts too many programs. Run one at a time.".to_owned());
        }
    }
    Ok(calls)
}

impl Preamble {
    /// An unknown option is refused, because it may take a value or be a command in itself.
    fn skip<'a>(&self, program: &str, mut args: &'a [String]) -> Result<&'a [String], String> {
        while let Some(option) = args.first().filter(|arg| arg.starts_with('-')) {
            let has_value_attached = |known: &&str| match option.strip_prefix(known) {
                Some(value) => !known.starts_with("--") || value.starts_with('='),
                None => false,
            };
            let length = match option.as_str() {
                "--" => return Ok(args.get(1 + self.operands..).unwrap_or_default()),
                option if self.with_value.contains(&option) => 2,
                option if self.flags.contains(&option) => 1,
                _ if self.with_value.iter().any(has_value_attached) => 1,
                option => {
                    return Err(format!(
                        "The option {} of `{program}` is not allowed, since it could hide what is \
                         run. Run the command without it.",
                        text::head(option, 80)
                    ));
                }
            };
            args = args.get(length..).unwrap_or_default();
        }
        Ok(args.get(self.operands..).unwrap_or_default())
    }
}

fn skip_variables(mut args: &[String]) -> Result<&[String], String> {
    while let [first, rest @ ..] = args
        && let Some((name, _)) = first.split_once('=')
    {
        if matches!(name, "PATH" | "LD_PRELOAD") || name.starts_with("GIT_") {
            return Err(format!(
                "Setting {} is not allowed, since it could change what is run. Other variables \
                 can be set.",
                text::head(name, 80)
            ));
        }
        args = rest;
    }
    Ok(args)
}

fn actions_of_find(mut args: &[String]) -> Vec<&[String]> {
    let starts_one = |arg: &String| matches!(&**arg, "-exec" | "-execdir" | "-ok" | "-okdir");
    let mut actions = Vec::new();
    while let Some(start) = args.iter().position(starts_one) {
        let rest = &args[start + 1..];
        let ends_it = |&at: &usize| rest[at] == ";" || rest[at] == "+" && rest[at - 1] == "{}";
        let (action, after) = rest.split_at((1..rest.len()).find(ends_it).unwrap_or(rest.len()));
        actions.push(action);
        args = after;
    }
    actions
}
