//! Recognises what Airlock added to a tool's output, when it comes back as a file's content.
//!
//! Each mark is also text that a file may hold for its own reasons. So one counts only if the file
//! gains it, and shows signs of having lost what it stands for.

use std::collections::HashSet;

use airlock_redact::REDACTED;

use super::encoding::{BYTE_ORDER_MARK, Encoding};
use super::{LINE_CUT, MAX_LINE_BYTES, MAX_MATCH_BYTES, read};

const REPLACEMENT: char = char::REPLACEMENT_CHARACTER;
/// A process also redacts its own keys, which have no known form.
const SHORTEST_KEY: usize = 12;

/// Each line that a tool adds to what it shows, without its digits.
const NOTES: [&str; 8] = [
    "[... the line above,  more times ...]",
    "[This output is condensed. All of it is in /tmp/.airlock/output/.log]",
    "[...  bytes left out ...]",
    "[The file has  bytes and goes on. Read on with start_line .]",
    read::UTF_16,
    read::NOT_UTF_8,
    "[There are more matches. Narrow the pattern, or give a path or a glob.]",
    "[The operator withholds this file from the sandbox.]",
];

pub(crate) const HIDES_A_VALUE: &str = "[redacted] is not in the file. Airlock shows it in place of \
    what looks like a credential, and the file has the real value. Use edit on the text before or \
    after it. To blank a value on purpose, use another placeholder.";
const HIDES_A_LINE_END: &str = "A line that is shown with [line cut] goes on in the file. Use edit \
    on a part of it that you have seen.";
const HIDES_THE_REST: &str = "This ends just where read stopped showing the file, which goes on. \
    Use edit, which leaves the rest alone.";
const IS_A_NOTE: &str = "A line in square brackets, such as one about bytes that are left out, is a \
    tool's note and no part of the file. Read the part that you need, and change it with edit.";
const IS_NUMBERED: &str =
    "The numbers and tabs at the start of the lines are added by read. Leave them out.";
const HIDES_BYTES: &str = "U+FFFD is shown in place of bytes that are not UTF-8, and is not in the \
    file. Use edit on the text before or after it.";
const IS_ESCAPED: &str = r"The lines are joined by a backslash and an n. Use real line breaks.";

/// Why `new` cannot be meant to replace `old`, if it cannot. Both are whole files.
pub(crate) fn written_back(old: &[u8], new: &[u8]) -> Option<&'static str> {
    let replacements = |bytes: &[u8]| -> usize {
        bytes.utf8_chunks().map(|chunk| chunk.valid().matches(REPLACEMENT).count()).sum()
    };
    let (raw_old, raw_new) = (decoded(old), decoded(new));
    if str::from_utf8(old).is_err() && replacements(&raw_new) > replacements(&raw_old) {
        return Some(HIDES_BYTES);
    }
    let (old, new) = (String::from_utf8_lossy(&raw_old), String::from_utf8_lossy(&raw_new));
    let (added, removed) = (lines_not_in(&new, &old), lines_not_in(&old, &new));
    let ends_as_a_command =
        |text: &str| text.lines().next_back().is_some_and(|line| line.ends_with("[exit status 0]"));

    if replaces_a_credential(&old, &new, &added, &removed) {
        Some(HIDES_A_VALUE)
    } else if added.iter().any(|line| is_cut(line, &removed)) {
        Some(HIDES_A_LINE_END)
    } else if !removed.is_empty() && gained(&old, &new) == Some(IS_A_NOTE) {
        Some(IS_A_NOTE)
    } else if numbers_old_lines(&added, &removed) {
        Some(IS_NUMBERED)
    } else if !old.is_empty() && ends_as_a_command(&new) && !old.contains("[exit status 0]") {
        Some(IS_A_NOTE)
    } else if ends_with_the_page(&old, &new) {
        Some(HIDES_THE_REST)
    } else if let [line] = added[..]
        && new.lines().count() == 1
        && line.split(r"\n").filter(|part| !part.is_empty() && removed.contains(part)).count() > 1
    {
        Some(IS_ESCAPED)
    } else {
        None
    }
}

/// What `new` gains that looks like a mark, whether or not `old` lost anything to it.
pub(crate) fn gained(old: &str, new: &str) -> Option<&'static str> {
    let gains = |is_mark: fn(&str) -> bool| new.lines().any(is_mark) && !old.lines().any(is_mark);
    gains(is_note).then_some(IS_A_NOTE).or_else(|| gains(is_numbered).then_some(IS_NUMBERED))
}

/// Whether lines that are otherwise as they were end differently, or the byte order mark is gone.
pub(crate) fn changes_form(old: &str, new: &str) -> bool {
    let [before, after]: [HashSet<_>; 2] =
        [old, new].map(|text| text.split_inclusive('\n').collect());
    let ended = |line: &&str| Some(line.strip_suffix('\n')?.trim_end_matches('\r').to_owned());
    let gone: HashSet<_> = before.difference(&after).filter_map(ended).collect();
    after.difference(&before).filter_map(ended).any(|line| gone.contains(&line))
        || old.starts_with(BYTE_ORDER_MARK) && !new.starts_with(BYTE_ORDER_MARK)
}

/// Why a file lacks text that was copied from a tool's output, if a mark in it is the reason.
pub(super) fn quoted(text: &str, file: &[u8]) -> Option<&'static str> {
    let is_lossy = str::from_utf8(file).is_err();
    let file = String::from_utf8_lossy(file);
    let only_quoted = |mark: &str| text.contains(mark) && !file.contains(mark);
    let has_credential = || airlock_redact::find(&file).next().is_some();
    [
        (is_lossy && text.contains(REPLACEMENT), HIDES_BYTES),
        (only_quoted(REDACTED) || text.contains(REDACTED) && has_credential(), HIDES_A_VALUE),
        (only_quoted(LINE_CUT), HIDES_A_LINE_END),
    ]
    .into_iter()
    .find_map(|(applies, why)| applies.then_some(why))
    .or_else(|| gained(&file, text))
}

pub(crate) fn lines_not_in<'a>(text: &'a str, other: &str) -> Vec<&'a str> {
    let others: HashSet<_> = other.lines().collect();
    text.lines().filter(|line| !others.contains(line)).collect()
}

/// Whether the line starts as `read` starts one.
fn is_numbered(line: &str) -> bool {
    line.split_once('\t').is_some_and(|(number, _)| {
        number.len() == 6 && number.starts_with(' ') && number.trim_start().parse::<u32>().is_ok()
    })
}

fn decoded(content: &[u8]) -> std::borrow::Cow<'_, [u8]> {
    Encoding::of(content).decode(content).unwrap_or(content.into())
}

fn is_note(line: &str) -> bool {
    fn wording(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|c| !c.is_ascii_digit())
    }
    line.starts_with('[') && NOTES.iter().any(|note| wording(note).eq(wording(line)))
}

fn replaces_a_credential(old: &str, new: &str, added: &[&str], removed: &[&str]) -> bool {
    let hides_a_key = |line: &&str| {
        let Some((before, _)) = line.split_once(REDACTED) else { return false };
        let after = line.rsplit(REDACTED).next().unwrap_or_default();
        let mut gaps = removed.iter().filter_map(|it| it.strip_prefix(before)?.strip_suffix(after));
        let is_of_a_key = |c: &char| c.is_ascii_alphanumeric() || "-_./+=".contains(*c);
        gaps.any(|gap| gap.chars().take_while(is_of_a_key).count() >= SHORTEST_KEY)
    };
    let credentials = |text| airlock_redact::find(text).count();
    new.matches(REDACTED).count() > old.matches(REDACTED).count()
        && (credentials(new) < credentials(old) || added.iter().any(hides_a_key))
}

fn numbers_old_lines(added: &[&str], removed: &[&str]) -> bool {
    let removed: HashSet<_> = removed.iter().copied().filter(|line| !line.is_empty()).collect();
    let mut numbered = added.iter().filter(|line| is_numbered(line));
    numbered.any(|line| line.split_once('\t').is_some_and(|(_, text)| removed.contains(text)))
}

/// Whether `new` ends as the first page of `old` does, and not as `old` itself.
fn ends_with_the_page(old: &str, new: &str) -> bool {
    fn end(text: &str) -> Vec<&str> {
        text.lines().rev().take(3).collect()
    }
    let page: String = old.split_inclusive('\n').take(read::first_page_lines(old)).collect();
    page.len() < old.len() && end(new) == end(&page) && end(new) != end(old)
}

/// With its mark, or ending just where `read` stops showing a removed line.
fn is_cut(line: &str, removed: &[&str]) -> bool {
    let is_start_of = |whole: &&str| whole.len() > MAX_LINE_BYTES && whole.starts_with(line);
    line.strip_suffix(LINE_CUT).is_some_and(|start| start.len() > MAX_MATCH_BYTES / 2)
        || (MAX_LINE_BYTES - 3..=MAX_LINE_BYTES).contains(&line.len())
            && removed.iter().any(is_start_of)
}
