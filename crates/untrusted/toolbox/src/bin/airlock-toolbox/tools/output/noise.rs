//! Takes out what is meant for a terminal, and folds what is said again and again.

use std::borrow::Cow;

use super::excerpt::tells_of_failure;

const FOLD_FROM_LINES: usize = 5;
const WHOLE_WARNINGS: usize = 2;
const ESCAPE: char = '\x1b';

pub(crate) fn tidy(output: &str) -> String {
    let plain = without_escapes(output);
    let mut lines = plain.split_inclusive('\n').map(as_last_drawn).peekable();
    let mut tidied = String::new();
    while let Some(line) = lines.next() {
        if is_progress_bar(&line) && !tells_of_failure(&line) {
            continue;
        }
        let repeats = std::iter::from_fn(|| lines.next_if_eq(&line)).count();
        if repeats + 1 < FOLD_FROM_LINES {
            tidied += &line.repeat(repeats + 1);
        } else {
            tidied += &format!("{line}[... the line above, {repeats} more times ...]\n");
        }
    }
    with_short_warnings(&tidied)
}

/// Cargo repeats every old warning on each run, at a dozen lines each. After the first few, what
/// and where is enough.
fn with_short_warnings(output: &str) -> String {
    let mut count = 0;
    let shorten = |paragraph| {
        let mut lines = str::split_inclusive(paragraph, '\n');
        let (title, place) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
        let is_detail =
            |line: &str| line.starts_with(|c: char| " \n.".contains(c) || c.is_ascii_digit());
        let is_warning = title.starts_with("warning")
            && place.trim_start().starts_with("--> ")
            && lines.all(|line| {
                is_detail(line) || line.starts_with("help:") || line.starts_with("note:")
            });
        count += usize::from(is_warning);
        if is_warning && count > WHOLE_WARNINGS {
            &paragraph[..title.len() + place.len()]
        } else {
            paragraph
        }
    };
    output.split_inclusive("\n\n").map(shorten).collect()
}

fn without_escapes(text: &str) -> Cow<'_, str> {
    let Some((first, rest)) = text.split_once(ESCAPE) else { return text.into() };
    let parts = [first].into_iter().chain(rest.split(ESCAPE).map(after_sequence));
    parts.collect::<String>().into()
}

/// The text that follows the control sequence with which `part` starts.
fn after_sequence(part: &str) -> &str {
    let rest = match part.split_at_checked(1) {
        Some(("[", rest)) => rest.trim_start_matches(|c| (' '..='?').contains(&c)),
        // A title or a link, which a bell or the next escape ends.
        Some(("]", rest)) => {
            let end = rest.find(['\x07', '\n']).unwrap_or(rest.len());
            return rest[end..].trim_start_matches('\x07');
        }
        _ => part.trim_start_matches(|c| (' '..='/').contains(&c)),
    };
    rest.strip_prefix(|c| ('0'..='~').contains(&c)).unwrap_or(rest)
}

/// A carriage return lets a program draw over its line. Only a failure is worth seeing again.
fn as_last_drawn(line: &str) -> Cow<'_, str> {
    let text = line.trim_end_matches(['\r', '\n']);
    let Some((earlier, _)) = text.rsplit_once('\r') else { return line.into() };
    let mut failures: Vec<_> = earlier.split('\r').filter(|it| tells_of_failure(it)).collect();
    failures.dedup();
    failures.push(&line[earlier.len() + 1..]);
    failures.join("\n").into()
}

/// A bar, with a share or a count beside it.
fn is_progress_bar(line: &str) -> bool {
    let is_bracketed_bar = |part: &str| {
        part.split_once(']').is_some_and(|(bar, _)| {
            bar.len() >= 10
                && bar.starts_with(['=', '#', '>'])
                && bar.chars().all(|c| "=#>-. ".contains(c))
        })
    };
    let has_bar =
        || line.contains("━━━━") || line.contains("██") || line.split('[').any(is_bracketed_bar);
    let is_measure = |pair: &[u8]| pair[0].is_ascii_digit() && matches!(pair[1], b'%' | b'/');
    line.len() >= 12 && has_bar() && line.as_bytes().windows(2).any(is_measure)
}
