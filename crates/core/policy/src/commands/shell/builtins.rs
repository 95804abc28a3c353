//! The commands that a shell carries out itself.

use crate::commands::call::{Arg, Call, Kind};
use crate::commands::scan::{Input, Scan, Scanned, Unclear, check_variable, name_of};
use crate::commands::wrappers;

/// They start no program. Those that also exist as one, such as `echo`, are left to the rules.
const HARMLESS: [&str; 17] = [
    ":", "[", "[[", "break", "continue", "disown", "exit", "jobs", "kill", "return", "set",
    "shift", "shopt", "type", "ulimit", "umask", "wait",
];
const SET_VARIABLES: [&str; 7] =
    ["declare", "export", "getopts", "local", "read", "readonly", "typeset"];
/// They run text, or give a name another meaning.
const HIDE_COMMANDS: [&str; 9] =
    ["alias", "bind", "compgen", "complete", "enable", "eval", "fc", "hash", "let"];

impl Scan {
    pub(super) fn builtin_or_command(&mut self, argv: &[Arg], input: &Input) -> Scanned {
        let [name, args @ ..] = argv else { return Ok(()) };
        let name = name_of(name)?;
        let has = |option| args.iter().any(|arg| arg.is(option));
        match name {
            _ if HIDE_COMMANDS.contains(&name) => {
                return Err(Unclear::hidden(&format!("`{name}`"), "Write the commands out."));
            }
            "source" | "." => {
                let [file, args @ ..] = args else { return Ok(()) };
                if file.text.ends_with("bin/activate") {
                    return Err(Unclear::Unreadable(
                        "Nothing was run. Leave out `activate`: the project's programs are in \
                         PATH already, as far as they are installed."
                            .to_owned(),
                    ));
                }
                return self.script_file(file, args, Kind::Program);
            }
            "command" if args.first().is_some_and(|arg| arg.is("-v") || arg.is("-V")) => {}
            "command" | "builtin" | "exec" => {
                let inner = wrappers::past(name, args)?;
                self.nested(|scan| {
                    scan.scope.functions.clear();
                    scan.builtin_or_command(inner, input)
                })?;
            }
            "trap" => self.trap(args)?,
            "cd" | "pushd" | "popd" => {
                let folder = args.last().and_then(Arg::known).filter(|it| !it.starts_with('-'));
                self.scope.folder = folder.and_then(|folder| self.resolve(folder));
            }
            "unset" => {
                self.scope.functions.retain(|it| !args.iter().any(|arg| it.starts_with(&arg.text)))
            }
            "declare" | "local" | "typeset" if has("-n") => {
                return Err(Unclear::hidden("A reference to a variable", "Use its own name."));
            }
            "mapfile" | "readarray" if args.iter().all(|arg| !arg.text.contains('C')) => {}
            "printf" if has("-v") => args.iter().take(2).try_for_each(check_variable)?,
            _ if SET_VARIABLES.contains(&name) => args.iter().try_for_each(check_variable)?,
            _ if HARMLESS.contains(&name) => {}
            _ if self.scope.functions.iter().any(|function| function == name) => {}
            _ => return self.command(argv, input),
        }
        self.add(Call::new(name, args, Kind::Implied))
    }

    /// Its action is a shell line that runs later, in whichever folder the shell is in by then.
    fn trap(&mut self, args: &[Arg]) -> Scanned {
        let Some(action) = args.iter().find(|arg| !arg.is("--")) else { return Ok(()) };
        match action.known() {
            Some("-" | "-l" | "-p") => Ok(()),
            Some(line) => self.nested(|scan| {
                scan.scope.folder = None;
                scan.parse(line)
            }),
            None => Err(Unclear::hidden(
                "An expansion in the action of `trap`",
                "Put the action in single quotes.",
            )),
        }
    }
}
