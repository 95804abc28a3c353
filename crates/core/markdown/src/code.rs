//! Shows untrusted text as code, which it cannot break out of.

use std::collections::HashSet;

use crate::invisible;

/// Parsers stop counting backticks at different lengths, none of them below this.
pub(crate) const LONGEST_FENCE: usize = 64;

/// `text` as inline code. Line breaks and hidden characters are spelled out as escapes.
///
/// Keep backticks and backslashes away from its ends. In a table cell, also escape each `|`.
pub fn code_span(text: &str) -> String {
    let text = invisible::reveal(text).replace('\n', "\\n").replace('\r', "\\r");
    let text = break_long_runs(&text);
    let runs: HashSet<usize> = backtick_runs(&text).collect();
    let fence = "`".repeat((1..LONGEST_FENCE).find(|n| !runs.contains(n)).unwrap_or(LONGEST_FENCE));
    let loses_spaces = text.starts_with(' ') && text.ends_with(' ') && !text.trim().is_empty();
    let needs_padding =
        text.is_empty() || text.starts_with('`') || text.ends_with('`') || loses_spaces;
    let pad = if needs_padding { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// `text` as a fenced block with no final line break. Hidden characters are spelled out.
///
/// Put it on lines of its own, outside any list or quote. An `info` that is not a plain language
/// name, or that GitHub would draw rather than show, becomes `text`.
pub fn code_block(info: &str, text: &str) -> String {
    let is_plain = regex!(r"^[[:alnum:]+#._-]{0,32}$").is_match(info) && !is_drawn(info);
    let info = if is_plain { info } else { "text" };
    let text = invisible::reveal(text).replace("\r\n", "\n").replace('\r', "\\r");
    let text = break_long_runs(&text);
    let fence = "`".repeat(backtick_runs(&text).max().unwrap_or(0).max(2) + 1);
    let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    format!("{fence}{info}\n{text}{newline}{fence}")
}

/// Whether GitHub turns a block with this info string into something other than code.
pub(crate) fn is_drawn(info: &str) -> bool {
    regex!(r"(?i)^(?:mermaid|geojson|topojson|stl|math|suggestion)(?:\s|$)").is_match(info)
}

fn backtick_runs(text: &str) -> impl Iterator<Item = usize> {
    text.split(|c| c != '`').map(str::len)
}

fn break_long_runs(text: &str) -> String {
    let longest_run = "`".repeat(LONGEST_FENCE - 1);
    text.replace(&longest_run, &format!("{longest_run} "))
}
