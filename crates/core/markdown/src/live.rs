//! Tells what the author of a comment says from what they only show, quote or hide.

use std::ops::Range;

use comrak::nodes::NodeValue;

use crate::{document::Document, edits::Regions, html, inbound};

const QUOTING_ELEMENTS: &[&str] =
    &["blockquote", "code", "kbd", "pre", "q", "samp", "script", "style", "textarea", "tt"];

pub(crate) struct Voice {
    silent: Regions,
    /// Where a quoted e-mail begins, or else the end of the text.
    pub(crate) end: usize,
}

impl Voice {
    pub(crate) fn of(document: &Document<'_>) -> Self {
        let mut silent: Vec<_> = inbound::hidden_markup(document).ranges().collect();
        silent.extend(raw_html(document));
        for node in document.nodes() {
            if let NodeValue::BlockQuote
            | NodeValue::Code(_)
            | NodeValue::CodeBlock(_)
            | NodeValue::Image(_)
            | NodeValue::LinkReferenceDefinition(_) = node.data().value
            {
                silent.push(document.span(node));
            }
        }

        let shown: Regions = silent.iter().cloned().collect();
        let mut end = document.source.len();
        for header in mail_headers(document.source).filter(|header| !shown.contains(header.start)) {
            // Where the quoted mail is marked line by line, the answer may stand below it.
            if !document.source[header.end..].trim_start().starts_with('>') {
                end = header.start;
                break;
            }
            silent.push(header);
        }
        Self { silent: silent.into_iter().collect(), end }
    }

    pub(crate) fn speaks_at(&self, offset: usize) -> bool {
        offset < self.end && !self.silent.contains(offset)
    }
}

/// All tags and comments, and the contents of the elements that quote.
fn raw_html(document: &Document<'_>) -> Vec<Range<usize>> {
    let mut silent = Vec::new();
    let mut open: Vec<(String, usize)> = Vec::new();
    for token in document.nodes().flat_map(|node| html::tokens(document, node)) {
        if let Some(tag) = token.tag.filter(|tag| QUOTING_ELEMENTS.contains(&tag.name.as_str())) {
            if !tag.closes {
                open.push((tag.name, token.span.start));
            } else if let Some((_, start)) = open.pop_if(|(name, _)| *name == tag.name) {
                silent.push(start..token.span.end);
            }
        }
        silent.push(token.span);
    }
    silent.extend(open.into_iter().map(|(_, start)| start..document.source.len()));
    silent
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
