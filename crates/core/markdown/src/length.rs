//! Measures text, and cuts Markdown without changing what the rest of it means.

use airlock_domain::text::head;
use comrak::nodes::NodeValue;

use crate::document::{self, Document, MAX_BYTES};

pub(crate) const ELLIPSIS: &str = "…";
const GAP: &str = "\n\n";

/// How many words `text` has. Marks alone, such as a bullet, are no word.
///
/// In Chinese and Japanese two characters count as a word; in Thai and its neighbours, five.
pub fn word_count(text: &str) -> usize {
    let unspaced = regex!(
        r"[\p{Han}\p{Hiragana}\p{Katakana}ー]{1,2}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{1,5}"
    );
    let spaced = unspaced.replace_all(text, " w ");
    spaced.split_whitespace().filter(|word| word.contains(char::is_alphanumeric)).count()
}

/// `markdown` in at most `max_chars` characters, ending in a paragraph `…` if it had to be cut.
///
/// The cut never falls inside a word, a link or inline code, and a code block is closed again.
pub fn fit(markdown: &str, max_chars: usize) -> String {
    if markdown.chars().nth(max_chars).is_none() {
        return markdown.to_owned();
    }
    let shortened = document::read(head(markdown, MAX_BYTES), |document| {
        let mut room = max_chars.checked_sub(GAP.len() + 1)?;
        loop {
            let kept = markdown[..cut_point(document, room)].trim_end();
            let fence = document::read(kept, |kept| Some(kept.missing_fence()))?;
            let shortened = format!("{kept}{}{GAP}{ELLIPSIS}", fence.unwrap_or_default());
            match shortened.chars().count().saturating_sub(max_chars) {
                0 => return Some(shortened.trim_start_matches('\n').to_owned()),
                excess => room = kept.chars().count().checked_sub(excess)?,
            }
        }
    });
    shortened.unwrap_or_else(|| ELLIPSIS.chars().take(max_chars).collect())
}

fn cut_point(document: &Document<'_>, max_chars: usize) -> usize {
    let cut = whole_words(document.source, max_chars).len();
    let unbreakable = document.nodes().filter(|node| {
        matches!(
            node.data().value,
            NodeValue::Code(_)
                | NodeValue::Link(_)
                | NodeValue::Image(_)
                | NodeValue::HtmlInline(_)
                | NodeValue::HtmlBlock(_)
        )
    });
    let mut spans = unbreakable.map(|node| document.span(node));
    spans.find(|span| span.contains(&cut)).map_or(cut, |span| span.start)
}

/// The first `max_chars` characters of `text`, less a run of ASCII that the cut would split.
pub(crate) fn whole_words(text: &str, max_chars: usize) -> &str {
    match text.char_indices().nth(max_chars) {
        None => text,
        Some((end, next)) if next.is_whitespace() => head(text, end),
        Some((end, _)) => head(text, end).trim_end_matches(|c: char| c.is_ascii_graphic()),
    }
}
