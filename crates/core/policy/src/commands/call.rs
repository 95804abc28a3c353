//! One program that a command would start, as far as that is known before it runs.

/// An argument: the text with which it surely starts, and what may follow.
#[derive(Debug, Clone, Default)]
pub(super) struct Arg {
    pub(super) text: String,
    pub(super) rest: Rest,
    /// As in `PATH="$PATH:bin"`, after which each installed name still means the same program.
    pub(super) appends_to_path: bool,
}

/// From the least uncertain to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rest {
    #[default]
    Nothing,
    /// Any text, as from `"$name"`.
    Text,
    /// Any text, and more arguments with the same start, as from a glob.
    Matches,
    /// Any text and any further arguments, as from `$name`.
    Words,
}

impl Arg {
    pub(super) fn new(text: &str, rest: Rest) -> Self {
        Self { text: text.to_owned(), rest, appends_to_path: false }
    }

    pub(super) fn known(&self) -> Option<&str> {
        (self.rest == Rest::Nothing).then_some(&self.text)
    }

    pub(super) fn is(&self, word: &str) -> bool {
        self.known() == Some(word)
    }

    pub(super) fn push(&mut self, text: &str) {
        if self.rest == Rest::Nothing {
            self.text += text;
        }
    }

    pub(super) fn push_unknown(&mut self, rest: Rest) {
        self.rest = self.rest.max(rest);
    }
}

#[derive(Debug, Clone)]
pub(super) struct Call {
    pub(super) program: String,
    pub(super) args: Vec<Arg>,
    pub(super) kind: Kind,
    /// Where the program lies if it is given by a path into the workspace, starting with `./`.
    pub(super) file: Option<String>,
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Program,
    /// A file that this call of a shell reads.
    Script(Box<Call>),
    /// It needs no `allow` rule: a shell's builtin or function, or what `uv run` and its like start.
    Implied,
}

impl Call {
    pub(super) fn new(program: &str, args: &[Arg], kind: Kind) -> Self {
        Self { program: program.to_owned(), args: args.to_vec(), kind, file: None }
    }

    pub(super) fn name(&self) -> &str {
        file_name(&self.program)
    }

    /// Whether it is `command`. `{files}` there stands for any arguments.
    pub(super) fn is(&self, command: &[String]) -> bool {
        let [program, words @ ..] = command else { return false };
        let fixed = words.iter().take_while(|word| *word != "{files}").count();
        *program == self.program
            && (self.args.len() == fixed || self.args.len() > fixed && fixed < words.len())
            && self.args.iter().zip(&words[..fixed]).all(|(arg, word)| arg.is(word))
    }
}

pub(super) fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}
