//! Names the character on which an edit missed, when the two texts look the same.

/// More differences than this, and it is other text.
const MAX_DIFFERENCES: usize = 32;

#[derive(Clone, Copy)]
struct Difference {
    /// In the file, in bytes.
    at: usize,
    found: Option<char>,
    wanted: Option<char>,
}

/// Looks for `old` but for characters outside ASCII, and says where the best match first differs.
pub(super) fn explain(file: &str, old: &str) -> Option<String> {
    let matches = file.char_indices().filter_map(|(start, _)| compare(file, start, old));
    let (_, Difference { at, found, wanted }) = matches.min_by_key(|(count, _)| *count)?;
    let line = file[..at].matches('\n').count() + 1;
    let [found, wanted] = [found, wanted].map(|c| c.map_or_else(|| "nothing".to_owned(), name));
    Some(format!(
        "old was not found. Line {line} looks the same, but has {found} where old has {wanted}. \
         Put the file's character in old, or quote only the text before or after it."
    ))
}

/// How many characters differ from `start` on, and the first of them.
fn compare(file: &str, start: usize, old: &str) -> Option<(usize, Difference)> {
    let mut theirs = file[start..].char_indices().filter(|(_, c)| *c != '\r').peekable();
    let mut ours = old.chars().filter(|c| *c != '\r').peekable();
    let (mut first, mut same, mut different) = (None, 0, 0);
    while let Some(&wanted) = ours.peek() {
        let &(offset, found) = theirs.peek()?;
        let (found, wanted) = match (found, wanted) {
            _ if found == wanted => (Some(found), Some(wanted)),
            _ if takes_no_room(found) => (Some(found), None),
            _ if takes_no_room(wanted) => (None, Some(wanted)),
            _ if found.is_ascii() && wanted.is_ascii() => return None,
            _ => (Some(found), Some(wanted)),
        };
        theirs.next_if(|_| found.is_some());
        ours.next_if(|_| wanted.is_some());
        if found == wanted {
            same += 1;
        } else if different == MAX_DIFFERENCES {
            return None;
        } else {
            different += 1;
            first.get_or_insert(Difference { at: start + offset, found, wanted });
        }
    }
    Some((different, first?)).filter(|_| same >= different)
}

/// Combining accents, and the characters that are drawn as nothing.
fn takes_no_room(c: char) -> bool {
    c.is_control() && !matches!(c, '\n' | '\t')
        || matches!(c,
            '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

fn name(c: char) -> String {
    let words = match c {
        ' ' => "a space",
        '\t' => "a tab",
        '\n' => "a line break",
        '\u{a0}' => "a no-break space",
        '\u{202f}' => "a narrow no-break space",
        '\u{ad}' => "a soft hyphen",
        '\u{200b}' => "a zero-width space",
        '\u{feff}' => "a byte order mark",
        '\u{300}'..='\u{36f}' => "a combining accent",
        _ if takes_no_room(c) => "an invisible character",
        _ if c.is_whitespace() => "an unusual space",
        _ => &c.to_string(),
    };
    format!("U+{:04X} ({words})", u32::from(c))
}
