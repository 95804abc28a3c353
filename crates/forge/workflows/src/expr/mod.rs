//! Finding the `${{ }}` expressions in a workflow's text, and what they mention.

mod eval;
mod value;

pub(crate) use eval::{Scope, Status};
use github_actions_expressions::{Expr, SpannedExpr};
pub(crate) use value::{Value, Values};

/// The parser bounds nesting but not `a || b || c` or the arms of `case`, which we recurse over.
const MAX_OPERATOR_BYTES: usize = 400;

pub(crate) enum Piece<'a> {
    Text(&'a str),
    Expression(SpannedExpr<'a>),
}

/// Splits text into its literal parts and expressions, or `None` if an expression is malformed.
pub(crate) fn template(mut text: &str) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once("${{") {
        let mut quoted = false;
        let end = rest.as_bytes().windows(2).position(|pair| {
            quoted ^= pair[0] == b'\'';
            !quoted && pair == b"}}"
        })?;
        pieces.extend((!before.is_empty()).then_some(Piece::Text(before)));
        pieces.push(Piece::Expression(parse(&rest[..end])?));
        text = &rest[end + 2..];
    }
    pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
    Some(pieces)
}

/// As [`template`], for an `if:`, where the braces may be left out.
pub(crate) fn condition(text: &str) -> Option<Vec<Piece<'_>>> {
    if text.contains("${{") || text.is_empty() {
        template(text)
    } else {
        Some(vec![Piece::Expression(parse(text)?)])
    }
}

fn parse(source: &str) -> Option<SpannedExpr<'_>> {
    let operators = source.bytes().filter(|byte| b"&|=<>!,".contains(byte)).count();
    (operators <= MAX_OPERATOR_BYTES).then(|| Expr::parse(source.trim()).ok())?
}

fn expressions<'a>(pieces: &'a [Piece<'a>]) -> impl Iterator<Item = &'a SpannedExpr<'a>> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Expression(expression) => Some(expression),
        Piece::Text(_) => None,
    })
}

/// Every context that is read, as a lower-case dotted path with `*` for a computed part.
pub(crate) fn mentions(pieces: &[Piece]) -> Vec<String> {
    let contexts = expressions(pieces).flat_map(SpannedExpr::contexts);
    contexts.filter_map(|(context, _)| context.as_pattern()).collect()
}

/// The contexts whose text can end up in the result, as opposed to being only compared.
pub(crate) fn pasted(text: &str) -> Vec<String> {
    fn collect(expression: &SpannedExpr, paths: &mut Vec<String>) {
        for (context, _) in expression.dataflow_contexts() {
            match (context.as_pattern(), context.parts.first()) {
                (Some(path), _) => paths.push(path),
                (None, Some(head)) => collect(head, paths),
                (None, None) => {}
            }
        }
    }
    let mut paths = Vec::new();
    let pieces = template(text).unwrap_or_default();
    expressions(&pieces).for_each(|expression| collect(expression, &mut paths));
    paths
}

/// Whether reading one path can yield the other, or a part of it.
pub(crate) fn overlaps(a: &str, b: &str) -> bool {
    a.split('.').zip(b.split('.')).all(|(a, b)| a == b || a == "*" || b == "*")
}
