//! Lists, a page at a time.

use serde_json::{Value, json};

use crate::github::Time;
use crate::github::http::{Content, Incoming, Reply};

pub(super) fn per_page(incoming: &Incoming) -> usize {
    positive(incoming, "per_page").unwrap_or(30).min(100)
}

fn positive(incoming: &Incoming, name: &str) -> Option<usize> {
    incoming.param(name)?.parse().ok().filter(|number| *number > 0)
}

/// An entry of the `Link` header: `url` with the request's query, and one parameter replaced.
pub(super) fn link(url: &str, incoming: &Incoming, name: &str, value: &str, rel: &str) -> String {
    let kept = form_urlencoded::parse(incoming.query.as_bytes()).filter(|(key, _)| key != name);
    let mut query = form_urlencoded::Serializer::new(String::new());
    format!("<{url}?{}>; rel=\"{rel}\"", query.extend_pairs(kept).append_pair(name, value).finish())
}

/// The requested page of `items`, with links under `url`.
pub(super) fn page<T>(
    url: &str,
    incoming: &Incoming,
    items: &[T],
    render: impl Fn(&T) -> Value,
) -> Reply {
    let (size, current) = (per_page(incoming), positive(incoming, "page").unwrap_or(1));
    let last = items.len().div_ceil(size).max(1);
    let shown = items.chunks(size).nth(current - 1).unwrap_or_default();
    let reply = Reply::json(200, shown.iter().map(render).collect());
    let (earlier, later) = (current > 1, current < last);
    let next = current.saturating_add(1);
    let links: Vec<_> = [
        ("prev", current - 1, earlier),
        ("next", next, later),
        ("last", last, later),
        ("first", 1, earlier),
    ]
    .into_iter()
    .filter(|(_, _, exists)| *exists)
    .map(|(rel, page, _)| link(url, incoming, "page", &page.to_string(), rel))
    .collect();
    if links.is_empty() { reply } else { reply.header("link", links.join(", ")) }
}

/// Puts a page under `key`, beside `total_count`.
pub(super) fn wrapped(mut page: Reply, key: &str, total: usize) -> Reply {
    if let Content::Json(items) = &mut page.content {
        *items = json!({"total_count": total, key: items.take()});
    }
    page
}

/// Orders by `sort` and `direction`. `keys` gives the times of creation and update, and the id.
pub(super) fn sort<T>(
    incoming: &Incoming,
    items: &mut [T],
    newest_first: bool,
    keys: impl Fn(&T) -> (Time, Time, i64),
) {
    let by_update = incoming.param("sort").is_some_and(|sort| sort == "updated");
    items.sort_by_key(|item| {
        let (created, updated, id) = keys(item);
        (if by_update { updated } else { created }, id)
    });
    if incoming.param("direction").map_or(newest_first, |direction| direction == "desc") {
        items.reverse();
    }
}
