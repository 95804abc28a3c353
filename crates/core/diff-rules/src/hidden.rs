//! Finds characters that hide or reorder text, and leaves those that a language or an emoji needs.

use crate::{Line, RepoPath, Rule, protected, unicode};

const ZERO_WIDTH_SPACE: char = '\u{200B}';
const NON_JOINER: char = '\u{200C}';
const JOINER: char = '\u{200D}';
const SOFT_HYPHEN: char = '\u{AD}';
const EMOJI_STYLE: char = '\u{FE0F}';
const TEXT_STYLE: char = '\u{FE0E}';
const KEYCAP: char = '\u{20E3}';

/// England, Scotland and Wales: the only emoji made of tag characters, which can spell anything.
const TAG_FLAGS: [&str; 3] = [
    "\u{1F3F4}\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "\u{1F3F4}\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "\u{1F3F4}\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];

/// The hidden characters of an added line.
pub(crate) fn in_line(line: &Line, prose: bool) -> Vec<char> {
    let mut text = line.text.strip_suffix('\r').unwrap_or(&line.text);
    if line.number == 1 {
        text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    }
    let mut found = in_text(text, prose);
    found.retain(|c| !matches!(c, '\t' | '\u{C}'));
    found
}

/// Whether a reader, or another operating system, would take the path for a different one.
pub(crate) fn is_deceptive_path(path: &RepoPath) -> bool {
    let Ok(text) = str::from_utf8(path.as_bytes()) else { return true };
    text.contains('\\')
        || text.split('/').any(|name| name.is_empty() || name.ends_with(['.', ' ']))
        || !in_text(text, false).is_empty()
}

pub(crate) fn is_prose(folded_path: &str) -> bool {
    let extension = folded_path.rsplit_once('.').map(|(_, extension)| extension);
    matches!(extension, Some("md" | "markdown" | "rst" | "adoc" | "txt" | "po"))
}

/// Whether the file records a program's output for a test. Source code in such a folder does not.
pub(crate) fn is_snapshot(folded_path: &str) -> bool {
    let is_for_output = |folder| {
        matches!(folder, "snapshots" | "__snapshots__" | "testdata" | "fixtures" | "golden")
    };
    match protected::extension(folded_path) {
        "snap" | "snapshot" | "ambr" | "golden" | "stdout" | "stderr" | "ansi" | "expected" => true,
        "txt" | "out" | "output" | "log" => folded_path.split('/').any(is_for_output),
        _ => false,
    }
}

/// Escape, and the bell, backspace and carriage return that come with it in a terminal's output.
pub(crate) fn is_terminal_code(c: char) -> bool {
    matches!(c, '\u{1B}' | '\u{7}' | '\u{8}' | '\r')
}

pub(crate) fn rule_for(c: char) -> Rule {
    if is_direction_mark(c) || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}') {
        Rule::BidiCharacter
    } else {
        Rule::InvisibleCharacter
    }
}

fn in_text(text: &str, prose: bool) -> Vec<char> {
    if !text.chars().any(unicode::is_unprintable) {
        return Vec::new();
    }
    let text = TAG_FLAGS.iter().fold(text.to_owned(), |text, flag| text.replace(flag, "\u{1F3F4}"));
    let padded: Vec<char> = format!(" {text} ").chars().collect();
    padded
        .array_windows()
        .filter(|&&[before, c, after]| {
            unicode::is_unprintable(c) && !is_needed(before, c, after, prose)
        })
        .map(|&[_, c, _]| c)
        .collect()
}

fn is_needed(before: char, c: char, after: char, prose: bool) -> bool {
    match c {
        EMOJI_STYLE | TEXT_STYLE => {
            is_pictograph(before) || (matches!(before, '0'..='9' | '#' | '*') && after == KEYCAP)
        }
        JOINER if is_pictograph(after) => is_pictograph(before) || before == EMOJI_STYLE,
        JOINER | NON_JOINER => is_joining(before) && (is_joining(after) || prose),
        ZERO_WIDTH_SPACE => is_unspaced(before) && is_unspaced(after),
        SOFT_HYPHEN => prose && before.is_alphabetic() && after.is_alphabetic(),
        '\u{FE00}'..='\u{FE02}' | '\u{E0100}'..='\u{E01EF}' => prose && is_ideograph(before),
        c if is_direction_mark(c) => prose && (is_right_to_left(before) || is_right_to_left(after)),
        _ => false,
    }
}

fn is_direction_mark(c: char) -> bool {
    matches!(c, '\u{61C}' | '\u{200E}' | '\u{200F}')
}

fn is_pictograph(c: char) -> bool {
    matches!(c,
        '©' | '®' | '‼' | '⁉' | '™' | 'ℹ' | '〰' | '〽' | '㊗' | '㊙'
        | '\u{2190}'..='\u{2BFF}' | '\u{1F000}'..='\u{1FAFF}')
}

/// Arabic and Indic scripts, whose spelling needs joiners.
fn is_joining(c: char) -> bool {
    matches!(c, '\u{620}'..='\u{DFF}')
}

/// Thai, Lao, Myanmar and Khmer, which put no spaces between words.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}')
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9FFF}' | '\u{20000}'..='\u{323AF}')
}

fn is_right_to_left(c: char) -> bool {
    matches!(c, '\u{590}'..='\u{8FF}') && !is_direction_mark(c)
}
