//! Applies the rules to each program that a command would start. The strictest answer counts.

use std::collections::BTreeSet;

use airlock_domain::text;

use super::call::{Arg, Call, Kind, Rest};
use super::scan::{Input, Scan, Unclear};
use super::{
    CommandDecision, Commands, Facts, Invocation, LookUp, NONE_ALLOWED, Origin, listing, mistakes,
};

/// The longest command, with its input, that a person is asked to read and approve.
const MAX_ASKED_BYTES: usize = 2000;
const MAX_EDITED_SCRIPTS: usize = 4;
const MAX_LOOK_UPS: usize = 32;

struct Judge<'a> {
    commands: &'a Commands,
    facts: &'a Facts,
    wanted: BTreeSet<String>,
    /// The edited scripts that have been read.
    scripts: BTreeSet<String>,
}

impl Commands {
    /// After a [`LookUp`], add the answers to `facts` and ask again.
    pub fn decide(
        &self,
        command: Invocation<'_>,
        facts: &Facts,
    ) -> Result<CommandDecision, LookUp> {
        let Invocation { argv, stdin, cwd } = command;
        let is_check = facts.checks.iter().any(|check| check == argv);
        if let Some(advice) = mistakes::mistake(argv).filter(|_| !is_check) {
            return Ok(CommandDecision::Malformed(advice));
        }
        let mut judge =
            Judge { commands: self, facts, wanted: BTreeSet::new(), scripts: BTreeSet::new() };
        let decision = judge.command(argv.iter().map(String::as_str), stdin, cwd, is_check);
        let size = stdin.len() + argv.iter().map(|word| word.len() + 1).sum::<usize>();
        let may_look_up = (1..=MAX_LOOK_UPS).contains(&judge.wanted.len())
            && judge.wanted.len() + facts.programs.len() <= MAX_LOOK_UPS;
        match decision {
            CommandDecision::Unlisted(_) if may_look_up => {
                Err(LookUp(Vec::from_iter(judge.wanted)))
            }
            CommandDecision::Ask if size > MAX_ASKED_BYTES => {
                Ok(CommandDecision::Malformed(format!(
                    "This command needs a person's approval, and is too long to show them. Keep it \
                 under {MAX_ASKED_BYTES} bytes, with its stdin."
                )))
            }
            decision => Ok(decision),
        }
    }

    fn restriction(&self, call: &Call) -> Option<CommandDecision> {
        if let Some(rule) = self.rules(|set| &set.deny).find(|rule| rule.might_cover(call)) {
            let written = call.args.iter().take_while(|arg| arg.rest == Rest::Nothing).cloned();
            let why = match rule.might_cover(&Call { args: written.collect(), ..call.clone() }) {
                true => format!("`{rule}` is never allowed. {}", self.instead(call)),
                false => format!(
                    "What is filled in could make this `{rule}`, which is never allowed. Write \
                     the arguments out."
                ),
            };
            return Some(CommandDecision::Denied(why));
        }
        self.rules(|set| &set.ask)
            .any(|rule| rule.might_cover(call))
            .then_some(CommandDecision::Ask)
    }

    fn allows(&self, call: &Call) -> bool {
        self.rules(|set| &set.allow).any(|rule| rule.surely_covers(call))
            || match &call.kind {
                Kind::Program => false,
                Kind::Implied => true,
                // An operator who names a shell trusts it with any file.
                Kind::Script(shell) => self.allow.iter().any(|rule| rule.surely_covers(shell)),
            }
    }

    fn unlisted(&self, call: &Call) -> CommandDecision {
        let program = text::head(&call.program, 200);
        let is_a_file = matches!(call.kind, Kind::Script(_)) || program.starts_with('.');
        CommandDecision::Unlisted(match self.defaults && is_a_file {
            true => format!(
                "`{program}` is not a script that the repository came with, as far as this line \
                 shows. Give its path from /workspace, or your own script's text as stdin."
            ),
            false => format!("No rule allows this use of `{program}`. {}", self.instead(call)),
        })
    }

    /// The allowed uses of the same program if it has only some, or else all that is allowed.
    fn instead(&self, call: &Call) -> String {
        let allowed = || self.rules(|set| &set.allow);
        let related = listing(allowed().filter(|rule| rule.is_one_use_of(call)));
        match if related.is_empty() { listing(allowed()) } else { related }.as_str() {
            "" => NONE_ALLOWED.to_owned(),
            list => format!("Allowed instead: {list}."),
        }
    }
}

impl Judge<'_> {
    /// A check is the operator's or the project's, and the model has to make it pass. Only `deny`
    /// and `ask` apply to it.
    fn command<'a>(
        &mut self,
        argv: impl Iterator<Item = &'a str>,
        stdin: &str,
        cwd: &str,
        is_check: bool,
    ) -> CommandDecision {
        let argv: Vec<_> = argv.map(|word| Arg::new(word, Rest::Nothing)).collect();
        let mut scan = Scan::starting_in(cwd);
        let unclear = match scan.command(&argv, &Input::Text(stdin.to_owned())) {
            Err(Unclear::Hidden(why)) if !is_check => CommandDecision::Denied(why),
            Err(Unclear::Unreadable(why)) if !is_check => return CommandDecision::Malformed(why),
            _ => CommandDecision::Allow,
        };
        let decide = |call: &Call| match self.commands.restriction(call) {
            Some(restriction) => restriction,
            None if is_check => CommandDecision::Allow,
            None => self.unrestricted(call, cwd),
        };
        scan.calls.iter().map(decide).fold(unclear, Ord::max)
    }

    fn unrestricted(&mut self, call: &Call, cwd: &str) -> CommandDecision {
        let (commands, facts) = (self.commands, self.facts);
        if commands.allows(call) || facts.checks.iter().any(|check| call.is(check)) {
            return CommandDecision::Allow;
        }
        // Where the rules name some uses of a program, they mean to leave out the others.
        if !commands.defaults || commands.rules(|set| &set.allow).any(|it| it.is_one_use_of(call)) {
            return commands.unlisted(call);
        }
        let is_environments = |path: &str| {
            !path.contains("/../") && facts.environment.iter().any(|it| path.starts_with(it))
        };
        let name =
            if call.program.contains('/') { call.file.as_ref() } else { Some(&call.program) };
        match name.map(|name| (name, facts.programs.get(name))) {
            None if is_environments(&call.program) => CommandDecision::Allow,
            Some((_, Some(Origin::Installed(path)))) if is_environments(path) => {
                CommandDecision::Allow
            }
            Some((_, Some(Origin::Base))) => CommandDecision::Allow,
            Some((name, Some(Origin::Edited(text)))) => self.edited(call, name, text, cwd),
            Some((name, None)) => {
                self.wanted.insert(name.clone());
                commands.unlisted(call)
            }
            _ => commands.unlisted(call),
        }
    }

    /// Mending a script may be the task, so an edited one is judged by what it says now.
    fn edited(&mut self, call: &Call, name: &str, script: &str, cwd: &str) -> CommandDecision {
        if !self.scripts.insert(name.to_owned()) {
            return CommandDecision::Allow;
        } else if self.scripts.len() > MAX_EDITED_SCRIPTS {
            return self.commands.unlisted(call);
        }
        let first_line = script.lines().next().and_then(|line| line.strip_prefix("#!"));
        let interpreter = match &call.kind {
            Kind::Script(shell) => shell.name(),
            _ => first_line.unwrap_or("sh"),
        };
        let about =
            |why: &str| format!("You have edited {name}, so each command in it counts. {why}");
        match self.command(interpreter.split_whitespace(), script, cwd, false) {
            CommandDecision::Allow => CommandDecision::Allow,
            CommandDecision::Ask => {
                CommandDecision::Denied(about("One needs approval: run that one by itself."))
            }
            CommandDecision::Unlisted(why) => CommandDecision::Unlisted(about(&why)),
            CommandDecision::Denied(why) => CommandDecision::Denied(about(&why)),
            CommandDecision::Malformed(why) => CommandDecision::Malformed(about(&why)),
        }
    }
}
