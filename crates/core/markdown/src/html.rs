//! The tags and comments in raw HTML, cut much as a browser cuts them.

use std::ops::Range;

use comrak::{Node, nodes::NodeValue};

use crate::document::Document;

pub(crate) struct Token {
    pub(crate) span: Range<usize>,
    /// `None` for a comment, a declaration, or anything left unfinished.
    pub(crate) tag: Option<Tag>,
}

pub(crate) struct Tag {
    /// In lower case.
    pub(crate) name: String,
    pub(crate) closes: bool,
    /// Each with the space before it.
    pub(crate) attributes: Vec<Range<usize>>,
}

/// The tokens of `node`, if it is raw HTML. What is left unfinished takes the rest of the document.
pub(crate) fn tokens(document: &Document<'_>, node: Node<'_>) -> Vec<Token> {
    let html = match &node.data().value {
        NodeValue::HtmlBlock(block) => without_quote_marks(document.text(node), &block.literal),
        NodeValue::HtmlInline(literal) => without_quote_marks(document.text(node), literal),
        _ => return Vec::new(),
    };
    let pattern = regex!(
        r#"(?xs) <!--(?: -?> | .*?--!?> )
           | (?<open_comment> <!--.* )
           | <(?<closes>/)?(?<name>[[:alpha:]][^[:space:]/>]*)
             (?<attributes> (?: =[[:space:]]*(?:"[^"]*"?|'[^']*'?) | [^>] )* ) (?<end>>)?
           | <[!?/][^>]*>?"#
    );
    let base = document.span(node).start;
    let tokens = pattern.captures_iter(&html).map(|groups| {
        let whole = groups.get_match();
        let unfinished = !whole.as_str().ends_with('>')
            || groups.name("open_comment").is_some()
            || (groups.name("name").is_some() && groups.name("end").is_none());
        if unfinished {
            return Token { span: base + whole.start()..document.source.len(), tag: None };
        }
        let tag = groups.name("attributes").map(|list| Tag {
            name: groups["name"].to_ascii_lowercase(),
            closes: groups.name("closes").is_some(),
            attributes: attributes(list.as_str(), base + list.start()),
        });
        Token { span: base + whole.start()..base + whole.end(), tag }
    });
    tokens.collect()
}

fn attributes(list: &str, base: usize) -> Vec<Range<usize>> {
    let attribute = regex!(r#"\s*[^\s/][^\s/=]*(?:\s*=\s*(?:"[^"]*"|'[^']*'|\S*))?"#);
    attribute.find_iter(list).map(|found| base + found.start()..base + found.end()).collect()
}

/// `source` with a space for each `>` that belongs to a block quote around it, not to the HTML.
fn without_quote_marks(source: &str, literal: &str) -> String {
    let leading_marks = |line: &str| {
        line.chars().take_while(|c| matches!(c, '>' | ' ' | '\t')).filter(|&c| c == '>').count()
    };
    let mut literal_lines = regex!(r"\r\n?|\n").split(literal);
    let lines = regex!(r"[^\r\n]*(?:\r\n?|\n|\z)").find_iter(source).map(|line| {
        let own = literal_lines.next().map_or(0, leading_marks);
        line.as_str().replacen('>', " ", leading_marks(line.as_str()).saturating_sub(own))
    });
    lines.collect()
}
