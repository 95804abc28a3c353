//! One rule, and the two ways to read it: narrowly to allow, and broadly to restrict.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use super::call::{Arg, Call, Rest, file_name};

/// Folders that no command can write, so that a program in them is what its name says.
const SYSTEM_FOLDERS: [&str; 7] =
    ["/usr/", "/bin/", "/sbin/", "/opt/", "/nix/", "/home/", "/root/"];

/// A program and some of its arguments, such as `git status`. A word may end in `*`.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(rename = "CommandRule")]
pub struct Rule {
    program: String,
    words: Vec<String>,
}

impl Rule {
    pub(super) fn program(&self) -> &str {
        &self.program
    }

    pub(super) fn words(&self) -> &[String] {
        &self.words
    }

    /// The call starts with the rule's words, and its program is not a namesake in the workspace.
    pub(super) fn surely_covers(&self, call: &Call) -> bool {
        let path = &call.program;
        let is_program = if path.split('/').any(|part| part == "..") {
            false
        } else if self.program.contains('/') {
            path.contains('/') && fits(without_dot(&self.program), without_dot(path))
        } else {
            let is_installed = SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
            self.program == "*"
                || (is_installed || !path.contains('/')) && fits(&self.program, call.name())
        };
        is_program
            && self.words.len() <= call.args.len()
            && self
                .words
                .iter()
                .zip(&call.args)
                .all(|(word, arg)| arg.known().is_some_and(|arg| fits(word, arg)))
    }

    /// The program has the rule's name, wherever it lies; the rule's options appear anywhere; and
    /// its other words could be the first operands, whichever options take a value and whatever an
    /// expansion gives.
    pub(super) fn might_cover(&self, call: &Call) -> bool {
        let mut paths = call.file.iter().chain([&call.program]);
        let is_program = match self.program.strip_suffix("/*") {
            Some(folder) => paths.any(|path| path.contains(&format!("{}/", without_dot(folder)))),
            None => fits(file_name(&self.program), call.name()),
        };
        let (options, operands): (Vec<_>, Vec<_>) =
            self.words.iter().map(String::as_str).partition(|word| is_option(word));
        is_program
            && options.iter().all(|option| call.args.iter().any(|arg| might_set(option, arg)))
            && might_lead(&operands, &call.args)
    }

    pub(super) fn is_one_use_of(&self, call: &Call) -> bool {
        !self.words.is_empty() && fits(&self.program, call.name())
    }
}

fn might_lead(mut operands: &[&str], args: &[Arg]) -> bool {
    let mut follows_option = false;
    for Arg { text, rest, .. } in args {
        let [next, later @ ..] = operands else { break };
        let is_open = *rest != Rest::Nothing && next.trim_end_matches('*').starts_with(text);
        if *rest == Rest::Words || is_open {
            return true;
        }
        if !is_option(text) {
            if fits(next, text) {
                operands = later;
            } else if !follows_option {
                return false;
            }
        }
        follows_option = text.starts_with('-') && !text.contains('=');
    }
    operands.is_empty()
}

fn might_set(option: &str, Arg { text, rest, .. }: &Arg) -> bool {
    let is_open = text.is_empty() || is_option(text) && !text.contains('=');
    *rest == Rest::Words || *rest != Rest::Nothing && is_open || sets(option, text)
}

/// Whether `arg` is `option`, also as `--option=value` or in a cluster such as `-rf`.
fn sets(option: &str, arg: &str) -> bool {
    let name = arg.split('=').next().unwrap_or(arg);
    let in_cluster = match (option.as_bytes(), name.as_bytes()) {
        ([b'-', letter], [b'-', letters @ ..]) => {
            !letters.starts_with(b"-") && letters.contains(letter)
        }
        _ => false,
    };
    fits(option, arg) || fits(option, name) || in_cluster
}

/// The plus is for `cargo +nightly`.
fn is_option(word: &str) -> bool {
    word.starts_with(['-', '+'])
}

fn fits(pattern: &str, word: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == word, |start| word.starts_with(start))
}

fn without_dot(path: &str) -> &str {
    path.trim_start_matches("./")
}

impl TryFrom<String> for Rule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut words = text.split_whitespace().map(str::to_owned);
        let Some(program) = words.next() else {
            return Err("a rule needs a program, as in \"git status\"".to_owned());
        };
        let has_inner_star = |word: &str| word.strip_suffix('*').unwrap_or(word).contains('*');
        if text.split_whitespace().any(has_inner_star) || text.contains(['"', '\'']) {
            return Err(format!(
                "{text:?} is not a rule: write plain words without quotes, with * only at the end \
                 of a word"
            ));
        }
        Ok(Self { program, words: words.collect() })
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.program)?;
        self.words.iter().try_for_each(|word| write!(f, " {word}"))
    }
}
