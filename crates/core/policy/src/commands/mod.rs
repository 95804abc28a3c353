//! Which commands the model may run: deny, then ask, then allow, and deny what no rule names.
//!
//! These rules guide an honest model. They are not a security boundary, since any interpreter or
//! build tool runs whatever it is given.

mod defaults;
mod rule;
mod shell;
#[cfg(test)]
mod tests;
mod wrappers;

use std::collections::BTreeMap;

use airlock_domain::text;
use schemars::JsonSchema;
use serde::Deserialize;

use self::defaults::DEFAULTS;
use self::rule::Call;
pub use self::rule::Rule;

/// The longest command that a person is asked to read and approve.
const MAX_ASKED_BYTES: usize = 2000;

/// A `[profiles.<name>.commands]` table.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Commands {
    /// Whether the shipped rules apply besides these.
    pub defaults: bool,
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
}

impl Default for Commands {
    fn default() -> Self {
        Self { defaults: true, allow: Vec::new(), ask: Vec::new(), deny: Vec::new() }
    }
}

/// From the mildest to the strictest. Each text is worded for the model.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommandDecision {
    Allow,
    /// A person must approve it first.
    Ask,
    /// No rule allows it.
    Unlisted(String),
    /// A rule forbids it, or it hides what it would run.
    Denied(String),
    /// It is not a program with arguments, which is a mistake and does not count as a denial.
    Malformed(String),
}

impl Commands {
    pub fn decide(&self, argv: &[String]) -> CommandDecision {
        if let Some(advice) = shell::mistake(argv) {
            return CommandDecision::Malformed(advice);
        }
        let strictest = match wrappers::calls(argv) {
            Ok(calls) => calls.iter().map(|call| self.decide_one(call)).max(),
            Err(unclear) => Some(CommandDecision::Denied(unclear)),
        };
        let size: usize = argv.iter().map(|word| word.len() + 1).sum();
        match strictest {
            Some(CommandDecision::Ask) if size > MAX_ASKED_BYTES => {
                CommandDecision::Malformed(format!(
                    "This command needs a person's approval, and is too long to show them. Keep it \
                 under {MAX_ASKED_BYTES} bytes."
                ))
            }
            Some(decision) => decision,
            None => CommandDecision::Unlisted(self.summary()),
        }
    }

    /// What may be run, for the model.
    pub fn summary(&self) -> String {
        let lists = [
            ("Allowed commands", listing(self.rules(|set| &set.allow))),
            ("These wait for a person's approval", listing(self.rules(|set| &set.ask))),
            ("Never allowed", listing(self.rules(|set| &set.deny))),
        ];
        let sentences = lists.iter().filter(|(_, list)| !list.is_empty());
        let sentences = sentences.map(|(title, list)| format!("{title}: {list}. "));
        sentences.collect::<String>() + "Any command not listed as allowed is denied."
    }

    fn decide_one(&self, call: &Call) -> CommandDecision {
        if let Some(rule) = self.rules(|set| &set.deny).find(|rule| rule.might_cover(call)) {
            return CommandDecision::Denied(format!(
                "`{rule}` is never allowed. {}",
                self.instead(call)
            ));
        }
        if self.rules(|set| &set.ask).any(|rule| rule.might_cover(call)) {
            return CommandDecision::Ask;
        }
        if self.rules(|set| &set.allow).any(|rule| rule.surely_covers(call)) {
            return CommandDecision::Allow;
        }
        let program = text::head(call.program, 200);
        CommandDecision::Unlisted(format!(
            "No rule allows this use of `{program}`. {}",
            self.instead(call)
        ))
    }

    /// The allowed uses of the same program if it has only some, or else all that is allowed.
    fn instead(&self, call: &Call) -> String {
        let allowed = || self.rules(|set| &set.allow);
        let related = listing(allowed().filter(|rule| rule.is_one_use_of(call)));
        let list = if related.is_empty() { listing(allowed()) } else { related };
        let advice = if shell::is_shell(call.name()) { shell::ADVICE } else { "" };
        match list.as_str() {
            "" => "No command is allowed here: use the file tools.".to_owned(),
            list => format!("Allowed instead: {list}. {advice}").trim_end().to_owned(),
        }
    }

    fn rules(&self, list: fn(&Self) -> &Vec<Rule>) -> impl Iterator<Item = &Rule> {
        list(self).iter().chain(self.defaults.then(|| list(&DEFAULTS)).into_iter().flatten())
    }
}

/// Such as `cat, git (diff, log), ls`.
fn listing<'a>(rules: impl Iterator<Item = &'a Rule>) -> String {
    let mut uses = BTreeMap::<_, Vec<_>>::new();
    for rule in rules {
        uses.entry(rule.program()).or_default().push(rule.words().join(" "));
    }
    let entry = |(program, uses): (&str, Vec<String>)| match uses.iter().any(String::is_empty) {
        true => program.to_owned(),
        false => format!("{program} ({})", uses.join(", ")),
    };
    uses.into_iter().map(entry).collect::<Vec<_>>().join(", ")
}
