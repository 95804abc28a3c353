//! A parsed text, within limits, whose nodes can be found again in the source.

use std::{cell::Cell, ops::Range};

use comrak::{
    Arena, Node, Options,
    arena_tree::NodeEdge,
    nodes::{LineColumn, NodeValue},
};

/// GitHub takes 65,536 characters of up to four bytes.
pub(crate) const MAX_BYTES: usize = 256 * 1024;
const MAX_DEPTH: usize = 48;
/// The parser checks its budget every 256 steps. Steps, unlike time, give the same answer on a busy machine.
const MAX_PROGRESS_CHECKS: usize = 2048;

pub(crate) struct Document<'a> {
    pub(crate) source: &'a str,
    root: Node<'a>,
    line_starts: Vec<usize>,
}

/// Parses `source` and hands it to `reader`. `None` if it is too large or too complex.
pub(crate) fn read<T>(source: &str, reader: impl FnOnce(&Document<'_>) -> Option<T>) -> Option<T> {
    if source.len() > MAX_BYTES {
        return None;
    }
    let body = source.trim_start_matches('\u{feff}');
    let checks = Cell::new(0);
    let out_of_steps = || checks.replace(checks.get() + 1) >= MAX_PROGRESS_CHECKS;
    let arena = Arena::new();
    let root = comrak::try_parse_document(&arena, body, &options(), &out_of_steps).ok()?;
    if depth(root) > MAX_DEPTH {
        return None;
    }
    let line_starts = [source.len() - body.len()]
        .into_iter()
        .chain(regex!(r"\r\n?|\n").find_iter(source).map(|ending| ending.end()))
        .collect();
    reader(&Document { source, root, line_starts })
}

fn options() -> Options<'static> {
    let mut options = Options::default();
    options.extension.autolink = true;
    options.extension.footnotes = true;
    options.extension.strikethrough = true;
    options.extension.table = true;
    options.extension.tasklist = true;
    options.parse.leave_footnote_definitions = true;
    options.parse.leave_link_reference_definitions = true;
    options
}

fn depth(root: Node<'_>) -> usize {
    let depths = root.traverse().scan(0, |depth, edge| {
        match edge {
            NodeEdge::Start(_) => *depth += 1,
            NodeEdge::End(_) => *depth -= 1,
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

impl<'a> Document<'a> {
    /// Every node, each before its children.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.root.descendants()
    }

    /// Where `node` is. The range is always valid for slicing the source.
    pub(crate) fn span(&self, node: Node<'_>) -> Range<usize> {
        let position = node.data().sourcepos;
        let start = self.source.floor_char_boundary(self.offset_after(position.start).max(1) - 1);
        let end = self.source.ceil_char_boundary(self.offset_after(position.end));
        // The parser leaves out the backslash of an escape that opens a text.
        let opens_with_escape = node.data().value.text().is_some()
            && self.source[..start].ends_with('\\')
            && self.source[start..].starts_with(|c: char| c.is_ascii_punctuation())
            && node
                .previous_sibling()
                .is_none_or(|previous| self.offset_after(previous.data().sourcepos.end) < start);
        start - usize::from(opens_with_escape)..end.max(start)
    }

    pub(crate) fn text(&self, node: Node<'_>) -> &'a str {
        &self.source[self.span(node)]
    }

    fn offset_after(&self, position: LineColumn) -> usize {
        let line = self.line_starts.get(position.line.saturating_sub(1));
        line.map_or(self.source.len(), |start| start + position.column)
    }

    /// The line that holds `offset`, without its ending.
    pub(crate) fn line_at(&self, offset: usize) -> Range<usize> {
        let next = self.line_starts.partition_point(|&start| start <= offset).max(1);
        let start = self.line_starts[next - 1];
        let end = self.line_starts.get(next).copied().unwrap_or(self.source.len());
        start..start + self.source[start..end].trim_end_matches(['\r', '\n']).len()
    }

    /// The `](destination "title")` or `][label]` of a link or image. `None` for an autolink.
    pub(crate) fn link_tail(&self, link: Node<'_>) -> Option<Range<usize>> {
        if !self.text(link).starts_with(['[', '!']) {
            return None;
        }
        let span = self.span(link);
        let label_end = link.last_child().map_or(span.start, |child| self.span(child).end);
        Some(label_end + self.source.get(label_end..span.end)?.find(']')?..span.end)
    }

    /// The info string of a fenced code block, trimmed.
    pub(crate) fn info_string(&self, block: Node<'_>) -> Range<usize> {
        let start = self.span(block).start;
        let line = &self.source[start..self.line_at(start).end.max(start)];
        let fence = if line.starts_with('~') { '~' } else { '`' };
        let info = line.trim_start_matches(fence).trim_start();
        let start = start + line.len() - info.len();
        start..start + info.trim_end().len()
    }

    /// What must be appended so that a code block left open does not swallow the text after it.
    pub(crate) fn missing_fence(&self) -> Option<String> {
        match &self.root.last_child()?.data().value {
            NodeValue::CodeBlock(block) if block.fenced && !block.closed => {
                let newline = if self.source.ends_with('\n') { "" } else { "\n" };
                let fence = char::from(block.fence_char).to_string().repeat(block.fence_length);
                Some(format!("{newline}{fence}"))
            }
            _ => None,
        }
    }
}
