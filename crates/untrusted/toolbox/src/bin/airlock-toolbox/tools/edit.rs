//! Replaces exact text. It works on bytes, so everything around the match stays as it was.

use std::ops::Range;

use super::encoding::{Encoding, not_decoded};
use super::{Answer, Place, lookalike, marks, numbered, write};

const MAX_RESULT_BYTES: usize = 32 << 20;
const MAX_LINES_SHOWN: usize = 12;

pub(super) fn edit(place: &Place, old: &str, new: &str, replace_all: bool) -> Answer {
    let before = place.content()?;
    let encoding = Encoding::of(&before);
    let content = encoding.decode(&before).map_err(|name| not_decoded(place, name))?;
    let edited = apply(&content, old, new, replace_all)
        .map_err(|problem| format!("{place} is unchanged: {problem}"))?;
    let after = encoding.encode(&edited.content);
    write::refuse_marks(place, &before, &after)?;
    // If `old` has matched outside ASCII, that part of the file is UTF-8.
    if old.is_ascii() && !new.is_ascii() && str::from_utf8(&content).is_err() {
        return Err(format!(
            "{place} is unchanged: it is not UTF-8, so edit can put only ASCII into it. For other \
             characters, run a script that writes the file's own encoding."
        ));
    }
    write::store(place, &after)?;

    let line = line_at(&edited.content, edited.first);
    let around = excerpt(&edited.content, line.saturating_sub(2), new.lines().count() + 4);
    Ok(match edited.count {
        1 => format!("Edited {place}. It now reads:\n{around}"),
        count => format!("Edited {place} in {count} places. The first now reads:\n{around}"),
    })
}

#[derive(Debug)]
struct Edited {
    content: Vec<u8>,
    first: usize,
    count: usize,
}

fn apply(content: &[u8], old: &str, new: &str, replace_all: bool) -> Result<Edited, String> {
    if old.is_empty() {
        return Err("old is empty. Quote the text to replace, or use write.".to_owned());
    }
    if old == new {
        return Err("old and new are the same.".to_owned());
    }
    // The model never sees line endings, so its "\n" stands for either kind, unless it writes a "\r".
    let blind = !old.contains('\r') && !new.contains('\r');
    let mut matches = find(content, old, blind);
    let first = matches.next().ok_or_else(|| no_match(content, old))?;
    if !replace_all && let Some(second) = matches.next() {
        let some = [first, second].into_iter().chain(matches).take(MAX_LINES_SHOWN);
        let lines: Vec<_> = some.map(|at| (line_at(content, at.start) + 1).to_string()).collect();
        return Err(format!(
            "old matches in several places, at lines {}. Quote more around one, or set replace_all.",
            lines.join(", ")
        ));
    }

    let crlf = new.replace('\n', "\r\n");
    let spans_lines = blind && new.contains('\n');
    let mut edited = Edited { content: Vec::new(), first: first.start, count: 0 };
    let mut done = 0;
    for found in find(content, old, blind) {
        if found.start < done {
            continue;
        }
        edited.content.extend(&content[done..found.start]);
        let new = if spans_lines && uses_crlf(content, found.start) { &crlf } else { new };
        edited.content.extend(new.as_bytes());
        if edited.content.len() > MAX_RESULT_BYTES {
            return Err("the result would be too large.".to_owned());
        }
        (done, edited.count) = (found.end, edited.count + 1);
    }
    edited.content.extend(&content[done..]);
    Ok(edited)
}

/// Every match, overlapping ones too: they are just as ambiguous.
fn find(content: &[u8], old: &str, blind: bool) -> impl Iterator<Item = Range<usize>> {
    let is_crlf = move |at: usize| blind && content[at..].starts_with(b"\r\n");
    (0..content.len()).filter_map(move |start| {
        if start > 0 && is_crlf(start - 1) {
            return None;
        }
        let mut end = start;
        for byte in old.bytes() {
            end += usize::from(is_crlf(end));
            (content.get(end) == Some(&byte)).then(|| end += 1)?;
        }
        Some(start..end)
    })
}

/// Judges by the line that holds `at`, or by the one before if that has no ending.
fn uses_crlf(content: &[u8], at: usize) -> bool {
    let is_newline = |&index: &usize| content[index] == b'\n';
    let newline = (at..content.len()).find(is_newline).or_else(|| (0..at).rfind(is_newline));
    newline.is_some_and(|index| content[..index].ends_with(b"\r"))
}

fn no_match(content: &[u8], old: &str) -> String {
    if let Some(why) = marks::quoted(old, content) {
        return format!("old was not found. {why}");
    }
    let lines = String::from_utf8_lossy(content);
    if let Some(explanation) = lookalike::explain(&lines, old) {
        return explanation;
    }
    let Some(start) = nearest(content, old) else {
        return "old was not found, nor anything like it. Read the file again.".to_owned();
    };
    let mut pairs = old.lines().zip(lines.lines().skip(start)).enumerate();
    let (offset, detail) = match pairs.find(|(_, (wanted, found))| wanted != found) {
        Some((offset, (wanted, found))) if squeezed(wanted) == squeezed(found) => {
            (offset, " in white space")
        }
        Some((offset, _)) => (offset, ""),
        None => (old.lines().count() - 1, " in that the file ends"),
    };
    let differs = start + offset;
    format!(
        "old was not found. The nearest text starts at line {} and differs at line {}{detail}:\n{}\
         Copy it exactly, without the line numbers.",
        start + 1,
        differs + 1,
        excerpt(content, start.max(differs.saturating_sub(3)), old.lines().count())
    )
}

/// The line from which the file agrees best with the start of `old`, if half of that agrees.
fn nearest(content: &[u8], old: &str) -> Option<usize> {
    let wanted: Vec<_> = old.lines().take(MAX_LINES_SHOWN).map(squeezed).collect();
    let lines: Vec<_> = String::from_utf8_lossy(content).lines().map(squeezed).collect();
    let agreement = |(wanted, found): (&Vec<u8>, &Vec<u8>)| {
        let same = |(a, b): &(&u8, &u8)| a == b;
        let front = wanted.iter().zip(found).take_while(same).count();
        let back = wanted.iter().rev().zip(found.iter().rev()).take_while(same).count();
        (front + back).min(wanted.len())
    };
    let score = |start: usize| wanted.iter().zip(&lines[start..]).map(agreement).sum::<usize>();
    let best = (0..lines.len()).rev().max_by_key(|&start| score(start))?;
    (2 * score(best) > wanted.iter().map(Vec::len).sum()).then_some(best)
}

fn squeezed(line: &str) -> Vec<u8> {
    line.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

/// Counting from 0.
fn line_at(content: &[u8], offset: usize) -> usize {
    content[..offset].iter().filter(|&&byte| byte == b'\n').count()
}

fn excerpt(content: &[u8], skip: usize, count: usize) -> String {
    let lines = (1..).zip(content.split_inclusive(|&byte| byte == b'\n'));
    lines.skip(skip).take(count.min(MAX_LINES_SHOWN)).map(|(n, line)| numbered(n, line)).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[track_caller]
    fn check(before: &[u8], old: &str, new: &str, after: &[u8]) {
        assert_eq!(apply(before, old, new, false).unwrap().content, after);
    }

    #[track_caller]
    fn refused(content: &str, old: &str, expected: &str) {
        let problem = apply(content.as_bytes(), old, "new", false).unwrap_err();
        assert!(problem.contains(expected), "{problem}");
    }

    #[test]
    fn nothing_else_changes() {
        check(b"\xef\xbb\xbfa\n\xff\xfe b", "a", "c", b"\xef\xbb\xbfc\n\xff\xfe b");
        check(b"a\r\nb\r\nc\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\n");
        check(b"a\r\nb\r\n", "\nb", "\nc", b"a\r\nc\r\n");
        check(b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc");
        check(b"a\r\nb\n", "b", "b\nc", b"a\r\nb\nc\n");
        check(b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n");
    }

    #[test]
    fn a_refusal_says_where_to_look() {
        refused("x\ny\nx\n", "x", "at lines 1, 3.");
        refused("aaa", "aa", "several places");
        refused("a\nif x:\n\tgo()\n", "if x:\n    go()", "line 2 and differs at line 3 in white");
        refused("a\nlet count = 1;\n", "let cuont = 1;", "     2\tlet count = 1;");
        refused("last", "last\n", "the file ends");
        refused("alpha\n", "something else", "nor anything like it");
        refused("alpha\n", "", "old is empty");
    }

    #[test]
    fn a_character_that_looks_like_another_is_named() {
        let space = "Line 2 looks the same, but has U+00A0 (a no-break space) where old has U+0020";
        refused("x\r\nsay(10\u{a0}km);\r\nend", "10 km);\nend", space);
        refused("10 km", "10\u{a0}km", "U+0020 (a space) where old has U+00A0");
        refused("it\u{2019}s", "it's", "U+2019");
        refused(
            "zero\u{200b}width",
            "zerowidth",
            "U+200B (a zero-width space) where old has nothing",
        );
        refused("cafe\u{301} au lait", "caf\u{e9} au lait", "U+00E9");
        refused("\u{6f22}\u{5b57}\u{304b}", "abc", "nor anything like it");
    }

    #[test]
    fn each_match_gets_the_ending_of_its_own_line() {
        assert_eq!(apply(b"a\r\na\n", "a", "b\nc", true).unwrap().content, b"b\r\nc\r\nb\nc\n");
    }

    proptest! {
        #[test]
        fn replacing_all_agrees_with_the_standard_library(
            content in "[ab\n]{0,20}", old in "[ab\n]{1,3}", new in "[cé\n]{0,3}",
        ) {
            match apply(content.as_bytes(), &old, &new, true) {
                Ok(edited) => prop_assert_eq!(edited.content, content.replace(&old, &new).into_bytes()),
                Err(_) => prop_assert!(old == new || !content.contains(&old)),
            }
        }
    }
}
