//! The forms of a line of a requirements file that are not a plain requirement.

use super::requirement::{self, is_url};

/// The option, which is empty if there is none, and its value.
pub(super) fn split_option(line: &str) -> (&str, &str) {
    let (option, value) = match line.as_bytes() {
        [b'-', b'-', ..] => line.split_once([' ', '\t', '=']).unwrap_or((line, "")),
        [b'-', letter, ..] if letter.is_ascii() => line.split_at(2),
        _ => ("", line),
    };
    (option, value.trim())
}

/// Puts the name of `URL#egg=NAME` in front.
pub(super) fn with_name(text: &str) -> String {
    match text.split_once("#egg=").filter(|(url, _)| is_url(url)) {
        Some((url, rest)) => match rest.split_once('&') {
            Some((name, more)) => format!("{name} @ {url}#{more}"),
            None => format!("{rest} @ {url}"),
        },
        None => text.to_owned(),
    }
}

/// The path and the extras in `./a[b]`, or in PDM's and Hatch's `a @ file:///${PROJECT_ROOT}/a`.
pub(super) fn local_path(text: &str) -> (&str, Vec<String>) {
    let text = text.split([';', '#']).next().unwrap_or_default().trim().trim_matches(['"', '\'']);
    let extras = text.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    let roots = ["${PROJECT_ROOT}/", "{root:uri}/", "file:"];
    let path = roots.iter().find_map(|root| text.split_once(root)).map_or(text, |(_, path)| path);
    (path.split('[').next().unwrap_or_default(), requirement::names(extras.unwrap_or_default().0))
}

pub(super) fn without_credentials(text: &str) -> String {
    match text.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.split_once('@')?))) {
        Some((scheme, (user, rest))) if !user.contains('/') => format!("{scheme}://{rest}"),
        _ => text.to_owned(),
    }
}
