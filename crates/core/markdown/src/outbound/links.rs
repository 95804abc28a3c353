//! Leaves allowed links in their plainest form, and shows the address of any other as code.

use comrak::{Node, nodes::NodeValue};

use super::{destinations::Destinations, prose::show_as_code};
use crate::{code_span, document::Document, edits::Edits};

pub(super) fn edits(document: &Document<'_>, destinations: &Destinations) -> Edits {
    let mut edits = Edits::default();
    for node in document.nodes() {
        match &node.data().value {
            NodeValue::Link(link) => {
                rewrite(document, node, &link.url, destinations.allow(&link.url), &mut edits);
            }
            // Its uses are written out, and it must not define a name in the text around ours.
            NodeValue::LinkReferenceDefinition(_) => edits.remove(document.span(node)),
            _ => {}
        }
    }
    edits
}

fn rewrite(document: &Document<'_>, node: Node<'_>, url: &str, allowed: bool, edits: &mut Edits) {
    let (source, span, written) = (document.source, document.span(node), document.text(node));
    let Some(tail) = document.link_tail(node) else {
        let bracketed = format!("<{url}>");
        if !allowed {
            let address = written.strip_prefix('<').map_or(written, |it| it.trim_end_matches('>'));
            show_as_code(source, span, address, edits);
        } else if written != bracketed && !has_clear_ends(written, &source[span.end..]) {
            edits.replace(span, bracketed);
        }
        return;
    };

    let label = source[span.start + 1..tail.start].trim();
    let plain_tail = format!("]({})", url.replace('(', "%28").replace(')', "%29"));
    if label.is_empty() || (!allowed && label == url) {
        show_as_code(source, span, url, edits);
    } else if !allowed {
        edits.remove(span.start..span.start + 1);
        let address = code_span(&url.replace('|', "%7C"));
        edits.replace(tail, if url.is_empty() { String::new() } else { format!(" ({address})") });
    } else if source[tail.clone()] != plain_tail {
        edits.replace(tail, plain_tail);
    }
}

/// Whether every parser ends this bare address at the same place, and finds no other inside it.
fn has_clear_ends(address: &str, after: &str) -> bool {
    regex!(r"^https?://[[:word:]./#?=%&+-]+$").is_match(address)
        && !address.contains("_www.")
        && regex!(r"^[.,:;!?*_)]*(?:[ \t\n]|$)").is_match(after)
}
