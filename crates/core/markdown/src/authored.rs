//! The parts of a comment that are its author's own words: not code, a quote or hidden markup.

use std::ops::Range;

use comrak::nodes::NodeValue;

use crate::{document::Document, edits::Regions, html, inbound};

const QUOTING_ELEMENTS: &[&str] =
    &["blockquote", "code", "kbd", "pre", "q", "samp", "script", "style", "textarea", "tt"];

pub(crate) struct AuthoredText {
    excluded: Regions,
    /// Where a quoted e-mail begins, or else the end of the text.
    pub(crate) end: usize,
}

impl AuthoredText {
    /// Prose alone.
    pub(crate) fn of(document: &Document<'_>) -> Self {
        let tokens = document.nodes().flat_map(|node| html::tokens(document, node));
        let images = document.nodes().filter(|it| matches!(it.data().value, NodeValue::Image(_)));
        let markup = tokens.map(|token| token.span).chain(images.map(|node| document.span(node)));
        Self::without(document, markup.collect())
    }

    /// With the author's own tags and images.
    pub(crate) fn with_markup(document: &Document<'_>) -> Self {
        Self::without(document, Vec::new())
    }

    fn without(document: &Document<'_>, mut excluded: Vec<Range<usize>>) -> Self {
        excluded.extend(inbound::hidden_markup(document).ranges());
        excluded.extend(quoted_in_html(document));
        for node in document.nodes() {
            if let NodeValue::BlockQuote
            | NodeValue::Code(_)
            | NodeValue::CodeBlock(_)
            | NodeValue::LinkReferenceDefinition(_) = node.data().value
            {
                excluded.push(document.span(node));
            }
        }

        let shown: Regions = excluded.iter().cloned().collect();
        let mut end = document.source.len();
        for header in mail_headers(document.source).filter(|header| !shown.contains(header.start)) {
            // Where the quoted mail is marked line by line, the answer may stand below it.
            if !document.source[header.end..].trim_start().starts_with('>') {
                end = header.start;
                break;
            }
            excluded.push(header);
        }
        Self { excluded: excluded.into_iter().collect(), end }
    }

    pub(crate) fn contains(&self, offset: usize) -> bool {
        offset < self.end && !self.excluded.contains(offset)
    }
}

/// The elements that quote, with their contents.
fn quoted_in_html(document: &Document<'_>) -> Vec<Range<usize>> {
    let mut excluded = Vec::new();
    let mut open: Vec<(String, usize)> = Vec::new();
    for token in document.nodes().flat_map(|node| html::tokens(document, node)) {
        if let Some(tag) = token.tag.filter(|tag| QUOTING_ELEMENTS.contains(&tag.name.as_str())) {
            if !tag.closes {
                open.push((tag.name, token.span.start));
            } else if let Some((_, start)) = open.pop_if(|(name, _)| *name == tag.name) {
                excluded.push(start..token.span.end);
            }
        }
    }
    excluded.extend(open.into_iter().map(|(_, start)| start..document.source.len()));
    excluded
}

/// The lines with which mail programs introduce the message that is answered or forwarded.
fn mail_headers(text: &str) -> impl Iterator<Item = Range<usize>> {
    let headers = regex!(
        r"(?xmR) ^[\ \t]* (?:
            (?:On|Le|El|Em|Il)\ .*(?:\r?\n.*)??(?:wrote|écrit|escribió|escreveu|scritto)\s?:[\ \t]*$
          | (?:Am|Op)\ .*\ (?:schrieb|schreef)\ .*:[\ \t]*$
          | -{2,}\ ?(?i-u:original\ message|forwarded\ message)\ ?-{2,}
          | Begin\ forwarded\ message:
          | \**(?:From|Von|De)\ ?:.*\r?\n[\ \t]*\**(?:Sent|Date|To|Subject|Gesendet|Envoyé)\ ?:
        )"
    );
    headers.find_iter(text).map(|header| header.range())
}
