//! Finds where a comment addresses the bot, and what it links to.

use comrak::nodes::NodeValue;

use crate::{authored::AuthoredText, document, edits::Regions};

const COMMAND: &str = "/airlock";
const BOT_SUFFIX: &str = "[bot]";

/// A mention of the bot, or `/airlock`, in the author's own words. Its text is as written, not yet sanitised.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// Only white space stands before it on its line.
    pub opens_line: bool,
    /// What follows it on its line, trimmed, without a `:` or `,` straight after the name.
    pub rest_of_line: String,
    /// The same, continued to the end of the comment or the start of a quoted e-mail.
    pub rest: String,
}

/// The first request that opens a line, or else the first of all.
///
/// A text that is too large or too deeply nested to parse holds no request.
pub fn find_request(text: &str, bot_slug: &str) -> Option<Request> {
    let mention = format!("@{bot_slug}");
    document::read(text, |document| {
        let authored = AuthoredText::of(document);
        let links = document.nodes().filter(|node| matches!(node.data().value, NodeValue::Link(_)));
        let urls = regex!(r"://[!-~]+").find_iter(text).map(|url| url.range());
        let links: Regions = links.map(|link| document.span(link)).chain(urls).collect();

        let live = text.match_indices(['@', '/']).filter_map(|(start, _)| {
            let (before, from) = text.split_at(start);
            let mentioned = after_mention(before, from, &mention);
            let after = mentioned.or_else(|| after_command(from))?;
            let line = document.line_at(start);
            let opens_line = text[line.start..start].trim_end().is_empty();
            let is_authored = authored.contains(start) && !links.contains(start);
            (is_authored && (opens_line || mentioned.is_some())).then_some((opens_line, after))
        });
        let (opens_line, after) = live.min_by_key(|&(opens_line, _)| !opens_line)?;

        let rest = text.get(text.len() - after.len()..authored.end)?;
        let rest = rest.strip_prefix([':', ',']).unwrap_or(rest);
        let rest_of_line = rest.split(['\r', '\n']).next()?.trim().to_owned();
        Some(Request { opens_line, rest_of_line, rest: rest.trim().to_owned() })
    })
}

fn after_mention<'a>(before: &str, from: &'a str, mention: &str) -> Option<&'a str> {
    let after = strip_prefix_in_any_case(from, mention)?;
    let after = strip_prefix_in_any_case(after, BOT_SUFFIX).unwrap_or(after);
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    let continues_a_word = before.trim_end_matches('_').ends_with(is_alphanumeric)
        || before.ends_with(['/', '\\', '`', '@']);
    let name_goes_on = after.trim_start_matches(['_', '.']).starts_with(is_alphanumeric)
        || after.starts_with(['-', '/', '@'])
        || (after.starts_with('_') && !before.ends_with('_'));
    (!continues_a_word && !name_goes_on).then_some(after)
}

fn after_command(from: &str) -> Option<&str> {
    strip_prefix_in_any_case(from, COMMAND).filter(|after| {
        after.chars().next().is_none_or(|c| c.is_whitespace() || matches!(c, ':' | ','))
    })
}

fn strip_prefix_in_any_case<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

/// The destinations of the Markdown links and autolinks that the author wrote, in order.
///
/// Those in code, quotes, comments and quoted e-mail are left out, and so are images.
pub fn links(text: &str) -> Vec<String> {
    let found = document::read(text, |document| {
        let authored = AuthoredText::of(document);
        let urls = document.nodes().filter_map(|node| match &node.data().value {
            NodeValue::Link(link) if authored.contains(document.span(node).start) => {
                Some(link.url.clone())
            }
            _ => None,
        });
        Some(urls.collect())
    });
    found.unwrap_or_default()
}
