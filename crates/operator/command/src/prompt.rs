//! Plain questions, on stderr, with answers from stdin.

use std::fmt::Display;
use std::io::{self, BufRead as _, Read as _};
use std::str::FromStr;

use crate::exit::Failure;
use crate::output::Output;

const MAX_ANSWER_BYTES: u64 = 8 << 10;

/// Asks until the answer reads as a `T`. An empty one is `None`.
pub fn ask<T: FromStr<Err: Display>>(
    output: &Output,
    question: &str,
) -> Result<Option<T>, Failure> {
    loop {
        output.question(question);
        let mut answer = String::new();
        if io::stdin().lock().take(MAX_ANSWER_BYTES).read_line(&mut answer)? == 0 {
            return Err(Failure::bad_input(format!("the input ended at: {question}")));
        }
        match answer.trim() {
            "" => return Ok(None),
            text => match text.parse() {
                Ok(value) => return Ok(Some(value)),
                Err(error) => output.warning(error),
            },
        }
    }
}

/// Asks until there is an answer.
pub fn require<T: FromStr<Err: Display>>(output: &Output, question: &str) -> Result<T, Failure> {
    loop {
        if let Some(answer) = ask(output, question)? {
            return Ok(answer);
        }
    }
}

/// An empty answer takes the first choice.
pub fn choose<'c>(
    output: &Output,
    question: &str,
    choices: &[&'c str],
) -> Result<&'c str, Failure> {
    let listed = choices.join(", ");
    loop {
        let answer: String = ask(output, &format!("{question} ({listed}) [{}]", choices[0]))?
            .unwrap_or_else(|| choices[0].to_owned());
        let mut meant = choices.iter().filter(|it| it.starts_with(&answer.to_lowercase()));
        match (meant.next(), meant.next()) {
            (Some(choice), None) => return Ok(choice),
            _ => output.warning(format!("answer one of {listed}")),
        }
    }
}

/// Defaults to no.
pub fn confirm(output: &Output, question: &str) -> Result<bool, Failure> {
    Ok(choose(output, question, &["no", "yes"])? == "yes")
}
