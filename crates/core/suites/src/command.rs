//! Sees through what starts a test runner: `env`, `sh -c`, `uv run` and their like.

use crate::paths;

/// A command, split where the program that matters begins.
pub(crate) struct Command {
    /// Where the program runs.
    pub(crate) directory: String,
    /// Up to and including the program.
    pub(crate) launcher: Vec<String>,
    /// Its file name, or its module's name.
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
}

/// Programs that run the rest of their arguments, after options of their own.
const WRAPPERS: [&str; 14] = [
    "uv",
    "poetry",
    "pdm",
    "hatch",
    "pipenv",
    "coverage",
    "python",
    "npx",
    "c8",
    "nyc",
    "cross-env",
    "xvfb-run",
    "nice",
    "timeout",
];

impl Command {
    /// `None` unless it ends up running one of `programs`, and nothing else.
    pub(crate) fn of(argv: &[String], programs: &[&str]) -> Option<Self> {
        let argv = without_shell(argv)?;
        let mut directory = String::new();
        let mut wrapper = None;
        for (index, word) in argv.iter().enumerate() {
            let name = program_name(word);
            let before = index.checked_sub(1).map_or("", |before| argv[before].as_str());
            match (wrapper, before) {
                (Some("env"), "-C" | "--chdir") | (Some("uv" | "poetry"), "-C" | "--directory") => {
                    directory = paths::join(&directory, word);
                }
                (_, "--with" | "--group" | "--extra" | "--python" | "--source") => {}
                // What follows a script or `-c` is that program's business.
                (Some("python"), _) if word == "-c" || word.ends_with(".py") => return None,
                _ if word.starts_with('-') || word.contains('=') => {}
                _ if programs.contains(&name) => {
                    let (launcher, arguments) = argv.split_at(index + 1);
                    let (launcher, arguments) = (launcher.to_vec(), arguments.to_vec());
                    return Some(Self { directory, launcher, program: name.to_owned(), arguments });
                }
                _ if name == "env" || WRAPPERS.contains(&name) => wrapper = Some(name),
                (None | Some("env" | "npx" | "cross-env"), _) | (Some("python"), "-m") => {
                    return None;
                }
                _ => {}
            }
        }
        None
    }
}

fn program_name(word: &str) -> &str {
    match paths::name(word) {
        name if name.starts_with("python") || name.starts_with("pypy") => "python",
        name => name,
    }
}

/// Turns `sh -c 'cd app && pytest'` into `env -C app pytest`.
fn without_shell(argv: &[String]) -> Option<Vec<String>> {
    let [shell, flag, line] = argv else { return Some(argv.to_vec()) };
    if !matches!(paths::name(shell), "sh" | "bash") || flag != "-c" {
        return Some(argv.to_vec());
    }
    if line.contains(['*', '?', '~']) {
        return None;
    }
    let env = ["env".to_owned()];
    match &split_line(line)?[..] {
        [only] => Some([&env[..], only].concat()),
        [cd, rest] if cd.len() == 2 && cd[0] == "cd" => {
            Some([&env[..], &["-C".to_owned(), cd[1].clone()], rest].concat())
        }
        _ => None,
    }
}

/// The words of each command in a line that has nothing but words, quotes and `&&`.
pub(crate) fn split_line(line: &str) -> Option<Vec<Vec<String>>> {
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    let (mut word, mut quote) = (None::<String>, None);
    let mut characters = line.trim().chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open), _) if character == open => quote = None,
            (Some('"') | None, '$' | '`' | '\\') => return None,
            (None, '\'' | '"') => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            (None, ' ' | '\t') => words.extend(word.take()),
            (None, '&') if characters.next() == Some('&') => {
                words.extend(word.take());
                commands.push(std::mem::take(&mut words));
            }
            (None, '&' | '|' | ';' | '<' | '>' | '(' | ')' | '#' | '\n') => return None,
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    commands.push(words);
    quote.is_none().then_some(commands)
}

/// Parts arguments into options with their values, and the rest, which say what to test.
pub(crate) fn options_and_targets(
    arguments: &[String],
    takes_value: impl Fn(&str) -> bool,
) -> (Vec<String>, Vec<String>) {
    let (mut options, mut targets) = (Vec::new(), Vec::new());
    let mut rest = arguments.iter().cloned().peekable();
    while let Some(word) = rest.next() {
        if word.starts_with('-') {
            let has_value = !word.contains('=') && takes_value(&word);
            options.push(word);
            options.extend(rest.next_if(|value| has_value && !value.starts_with('-')));
        } else {
            targets.push(word);
        }
    }
    (options, targets)
}

/// Takes out each of `flags`, and each of `valued` with its value.
pub(crate) fn without(arguments: &[String], flags: &[&str], valued: &[&str]) -> Vec<String> {
    let (mut kept, mut rest) = (Vec::new(), arguments.iter());
    while let Some(word) = rest.next() {
        let name = word.split('=').next().unwrap_or_default();
        if valued.contains(&word.as_str()) {
            rest.next();
        } else if !flags.contains(&name) && !valued.contains(&name) {
            kept.push(word.clone());
        }
    }
    kept
}

pub(crate) fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}
