//! Invisible characters in a document, written out or as entities.

use comrak::nodes::NodeValue;

use crate::{
    decode::Decoded,
    document::Document,
    edits::{Edits, Regions},
    invisible,
};

/// One of these alone in a code sample carries no message, and may be the very bug reported.
const SAMPLE_CHARACTERS: &[char] =
    &['\u{C}', '\u{1B}', '\u{AD}', '\u{200B}', '\u{200C}', '\u{200D}', '\u{2060}', '\u{FEFF}'];

pub(super) fn hidden(document: &Document<'_>) -> Edits {
    let source = document.source;
    let mut code: Vec<_> = document
        .nodes()
        .filter(|node| matches!(node.data().value, NodeValue::Code(_) | NodeValue::CodeBlock(_)))
        .map(|node| document.span(node))
        .collect();
    code.sort_by_key(|span| span.start);

    let mut decoded = Decoded::default();
    let mut done = 0;
    for span in &code {
        if span.start >= done {
            decoded.push_html(source, done..span.start);
            decoded.push_verbatim(source, span.clone());
            done = span.end;
        }
    }
    decoded.push_html(source, done..source.len());

    let code: Regions = code.into_iter().collect();
    let mut edits = Edits::default();
    for run in invisible::find(&decoded.text).chunk_by(|a, b| a.end == b.start) {
        let is_sample = matches!(run, [only]
            if decoded.text[only.clone()].starts_with(SAMPLE_CHARACTERS)
                && code.contains(decoded.origin(only.clone()).start));
        if !is_sample {
            run.iter().for_each(|character| edits.remove(decoded.origin(character.clone())));
        }
    }
    edits
}
