//! Chooses what to show of long output: its start, its end, and the failures between them.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use airlock_domain::text;
use regex::bytes::Regex;

use crate::tools::LINE_CUT;

/// Of a line from the middle.
const MAX_LINE_BYTES: usize = 400;
const NOTE_BYTES: usize = 36;
const LINES_BEFORE: usize = 2;
const LINES_AFTER: usize = 4;
const VERDICTS: [&str; 6] = ["FAIL", "not ok", "panicked", "error[", "error TS", "● "];

/// As compilers and test runners word one. Whole words only, since `test_error PASSED` is none.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?mx-u)
        \b(?: FAIL(?:ED|URES?)? | ERRORS? | FATAL | [A-Za-z]*(?:Error|Exception) | Traceback
            | panicked | Segmentation\ fault | [Aa]ssertion\b.*\bfailed )\b
        | \b(?: error | fatal | panic | [Ff]ailed | [Ff]ailures? ) (?: [:\[] | \ TS[0-9] )
        | \b[1-9][0-9]*\ (?: failed | failing | errors? )\b
        | \.go:[0-9]+:[0-9]+:
        | ^\ *(?: E\ \ | not\ ok\  | \xE2\x9C[\x95-\x98] | \xE2\x97\x8F\x20 )";
    Regex::new(pattern).expect("the pattern is a constant")
});

/// A test that passes may have an error in its name, and Jest gives logs a title as it does failures.
static SUCCESS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?mx-u)
        \ (?: PASSED | XFAIL | \.\.\.\ ok ) (?: \ +\[[\ 0-9]+%\] )? \r?$
        | ^\ *\xE2\x97\x8F\ Console\r?$
        | ^\ *(?: PASSED\  | ok\  | ---\ PASS | \xE2\x9C[\x93\x94] )";
    Regex::new(pattern).expect("the pattern is a constant")
});

pub(super) fn tells_of_failure(line: &str) -> bool {
    failures(line.as_bytes()).next().is_some()
}

/// Where each line that tells of a failure lies.
pub(super) fn failures(output: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    let suspects = std::iter::from_fn(move || {
        let line = line_at(output, FAILURE.find_at(output, from)?.start());
        from = line.end;
        Some(line)
    });
    suspects.filter(|line| !SUCCESS.is_match(&output[line.clone()]))
}

/// With its ending.
fn line_at(output: &[u8], at: usize) -> Range<usize> {
    let start = output[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
    let length = output[at..].iter().position(|&byte| byte == b'\n');
    start..length.map_or(output.len(), |length| at + length + 1)
}

/// About `max` bytes of `output`, which is longer.
pub(super) fn of(output: &str, max: usize) -> String {
    let tail = text::tail(output, max * 2 / 5);
    let tail_lines = tail.split_once('\n').map(|(_, lines)| lines);
    let tail = tail_lines.filter(|lines| lines.len() > tail.len() / 2).unwrap_or(tail);
    let head = whole_lines(text::head(output, max / 5));
    let chosen = choose(&output[head.len()..output.len() - tail.len()], max * 2 / 5);
    // With no failure to show, the start gets that room.
    let head = if chosen.is_empty() { whole_lines(text::head(output, max * 3 / 5)) } else { head };

    let (mut shown, mut done) = (head.to_owned(), head.len());
    let lines = chosen.into_iter().map(|(start, end)| (head.len() + start..head.len() + end, true));
    for (range, may_cut) in lines.chain([(output.len() - tail.len()..output.len(), false)]) {
        if range.start > done {
            let gap = if shown.is_empty() || shown.ends_with('\n') { "" } else { "\n" };
            shown += &format!("{gap}[... {} bytes left out ...]\n", range.start - done);
        }
        done = range.end;
        match &output[range] {
            line if may_cut && line.len() > MAX_LINE_BYTES => {
                shown.extend([text::head(line, MAX_LINE_BYTES), LINE_CUT, "\n"]);
            }
            part => shown += part,
        }
    }
    shown
}

/// Without an unfinished last line, unless that is most of it.
fn whole_lines(head: &str) -> &str {
    head.rfind('\n').filter(|&end| end > head.len() / 2).map_or(head, |end| &head[..=end])
}

/// The start and the end of each line to show. Failures come first, each wording once before any
/// repeat, and then the lines around them.
fn choose(middle: &str, mut room: usize) -> BTreeMap<usize, usize> {
    let bytes = middle.as_bytes();
    let mut wordings = HashSet::new();
    let (mut new, repeats): (Vec<_>, Vec<_>) = failures(bytes).partition(|line| {
        wordings.insert(middle[line.clone()].replace(|c: char| c.is_ascii_digit(), ""))
    });
    // A verdict goes before an error that may be only logged.
    new.sort_by_cached_key(|line| !VERDICTS.iter().any(|word| middle[line.clone()].contains(word)));
    let around = |line: &Range<usize>| {
        let next = |it: &Range<usize>| (it.end < bytes.len()).then(|| line_at(bytes, it.end));
        let last = |it: &Range<usize>| it.start.checked_sub(1).map(|at| line_at(bytes, at));
        let after = std::iter::successors(next(line), next).take(LINES_AFTER);
        after.chain(std::iter::successors(last(line), last).take(LINES_BEFORE))
    };
    let mut chosen = BTreeMap::new();
    for line in new.iter().chain(&repeats).cloned().chain(new.iter().flat_map(around)) {
        let cost = line.len().min(MAX_LINE_BYTES + LINE_CUT.len()) + NOTE_BYTES;
        let Some(left) = room.checked_sub(cost) else { break };
        if chosen.insert(line.start, line.end).is_none() {
            room = left;
        }
    }
    chosen
}
