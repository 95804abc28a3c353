//! Where a text quotes something as code.

use std::ops::Range;

use comrak::nodes::NodeValue;

use crate::document;

/// The code spans and code blocks of `text`, in order. A fence that is never closed quotes nothing,
/// and neither does a text that is too large or too complex to parse.
pub fn code_ranges(text: &str) -> Vec<Range<usize>> {
    let ranges = document::read(text, |document| {
        let code = document.nodes().filter(|node| match &node.data().value {
            NodeValue::Code(_) => true,
            NodeValue::CodeBlock(block) => block.closed || !block.fenced,
            _ => false,
        });
        Some(code.map(|node| document.span(node)).collect())
    });
    ranges.unwrap_or_default()
}
