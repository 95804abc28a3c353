//! The parts of raw HTML that GitHub does not show.

use std::ops::Range;

use comrak::Node;

use crate::{
    document::Document,
    edits::Edits,
    html::{self, Tag},
};

/// GitHub renders the first group and shows the second as text. It drops every other tag.
const SHOWN: &str = "a abbr b bdo blockquote br caption cite code dd del details dfn div dl dt em \
    figcaption figure h1 h2 h3 h4 h5 h6 hr i img ins kbd li mark ol p picture pre q rt ruby s samp \
    small source span strike strong sub summary sup table tbody td tfoot th thead time tr tt ul \
    var video wbr \
    iframe noembed noframes plaintext script style textarea title xmp";
const HIDDEN_WITH_CONTENTS: &[&str] = &["math", "noscript", "rp", "svg", "template"];
const MAX_CLOSING_TAGS: usize = 16;

pub(super) fn hidden(document: &Document<'_>, edits: &mut Edits) {
    let source = document.source;
    let tokens = document
        .nodes()
        .flat_map(|node| html::tokens(document, node).into_iter().map(move |token| (node, token)));
    let mut removed_to = 0;
    for (node, token) in tokens {
        match token.tag {
            Some(tag) if SHOWN.split(' ').any(|name| name == tag.name) => {
                for attribute in tag.attributes {
                    if tag.closes || !is_layout_or_address(&source[attribute.clone()]) {
                        edits.remove(attribute);
                    }
                }
            }
            Some(tag) if HIDDEN_WITH_CONTENTS.contains(&tag.name.as_str()) && !tag.closes => {
                if token.span.start >= removed_to {
                    removed_to = element_end(document, node, &tag, &token.span);
                    edits.remove(token.span.start..removed_to);
                }
            }
            Some(_) if is_type_argument(source, &token.span) => {}
            _ => edits.remove(token.span),
        }
    }
}

fn is_layout_or_address(attribute: &str) -> bool {
    let harmless = regex!(
        r#"(?xi) ^\s* (?: open(?:="")? | (?:href|src) = ["']?[^\s"']*["']?
           | (?:align|colspan|dir|height|rowspan|start|width) = ["']?[a-z0-9%]{1,8}["']? ) $"#
    );
    harmless.is_match(attribute)
}

/// GitHub swallows the `<String>` of `Vec<String>` too, but its author meant it to be read.
fn is_type_argument(source: &str, tag: &Range<usize>) -> bool {
    source[..tag.start].ends_with(|c: char| c.is_ascii_alphanumeric())
        && regex!(r"^<(?:[A-Z][[:alnum:]]{0,23}|[fiu][0-9]+|bool|int|str|string|usize)>$")
            .is_match(&source[tag.clone()])
}

/// The end of the closing tag or, without one, of whatever holds the element.
fn element_end(document: &Document<'_>, node: Node<'_>, tag: &Tag, start: &Range<usize>) -> usize {
    let closing = regex!(r"(?i-u)</(math|noscript|rp|svg|template)\s*>")
        .captures_iter(&document.source[start.end..])
        .take(MAX_CLOSING_TAGS)
        .find(|closing| closing[1].eq_ignore_ascii_case(&tag.name));
    match closing {
        Some(closing) => start.end + closing.get_match().end(),
        None => document.span(node.parent().unwrap_or(node)).end.max(start.end),
    }
}
