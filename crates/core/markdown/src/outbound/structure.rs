//! Takes out raw HTML, images and footnotes, and keeps code within its bounds.

use comrak::{Node, nodes::NodeValue};

use crate::{
    code::{LONGEST_FENCE, is_drawn},
    code_block, code_span,
    document::Document,
    edits::Edits,
};

/// `None` where parsers would disagree on the end of a piece of code.
pub(super) fn edits(document: &Document<'_>) -> Option<Edits> {
    let mut edits = Edits::default();
    for node in document.nodes() {
        let span = document.span(node);
        match &node.data().value {
            NodeValue::HtmlBlock(_) | NodeValue::HtmlInline(_) => {
                raw_html(document, node, &mut edits)?;
            }
            NodeValue::Image(_) => edits.remove(span.start..after(document, node, '!')?),
            NodeValue::FootnoteDefinition(_) | NodeValue::FootnoteReference(_) => {
                edits.insert(after(document, node, '[')? - 1, "\\");
            }
            NodeValue::Code(code) if code.num_backticks > LONGEST_FENCE => return None,
            // On a line of its own, a part of it could pass for a command or a new block.
            NodeValue::Code(code) if document.text(node).contains('\n') => {
                edits.replace(span, code_span(&code.literal));
            }
            NodeValue::CodeBlock(block) if block.fence_length > LONGEST_FENCE => return None,
            NodeValue::CodeBlock(block) if is_drawn(&block.info) => {
                edits.replace(document.info_string(node), "text");
            }
            _ => {}
        }
    }
    if edits.is_empty() {
        stand_alone(document, &mut edits);
    }
    Some(edits)
}

/// The offset after the first `mark` in `node`.
fn after(document: &Document<'_>, node: Node<'_>, mark: char) -> Option<usize> {
    Some(document.span(node).start + document.text(node).find(mark)? + 1)
}

/// A comment goes. Other HTML is shown as text, which is what `Vec<String>` was meant to be.
fn raw_html(document: &Document<'_>, node: Node<'_>, edits: &mut Edits) -> Option<()> {
    let start = after(document, node, '<')? - 1;
    let html = &document.source[start..document.span(node).end];
    if let Some(comment) = regex!(r"(?s)^<!--.*?-->").find(html) {
        edits.remove(start..start + comment.end());
        return Some(());
    }
    // What follows a backtick or a tilde may turn out to be code once the block is a paragraph.
    for (offset, _) in html.split(['`', '~']).next()?.match_indices('<') {
        edits.replace(start + offset..start + offset + 1, "&lt;");
    }
    Some(())
}

/// Keeps the text from joining a list above it, and from swallowing what follows it.
fn stand_alone(document: &Document<'_>, edits: &mut Edits) {
    let source = document.source;
    if let Some(fence) = document.missing_fence() {
        edits.insert(source.len(), fence);
    }
    let Some(first) = document.nodes().nth(1) else { return };
    let start = source.len() - source.trim_start_matches([' ', '\t', '\n']).len();
    let indent = document.line_at(start).start..start;
    match &first.data().value {
        NodeValue::CodeBlock(block) if !block.fenced => {
            let end = document.span(first).start + document.text(first).trim_end().len();
            edits.replace(indent.start..document.line_at(end).end, code_block("", &block.literal));
        }
        _ if !indent.is_empty() => edits.remove(indent),
        _ => {}
    }
}
