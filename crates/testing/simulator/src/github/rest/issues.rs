//! Issues, their events and their labels.

use serde::Deserialize;
use serde_json::json;

use super::call::Call;
use super::{comments, paging};
use crate::github::Access::{Read, Write};
use crate::github::http::{Answer, Reply};
use crate::github::json::merged;
use crate::github::records::IssueEventKind;
use crate::github::{Comment, Issue};

pub(super) fn route(call: &mut Call, method: &str, path: &[&str]) -> Answer {
    let (number, rest) = match (method, path) {
        ("GET", []) => return list(call),
        ("GET", ["events"]) => return all_events(call),
        ("GET", ["comments"]) => return comments::in_repository(call),
        (_, ["comments", id]) => return comments::one(call, method, id),
        (_, [number, rest @ ..]) => (number, rest),
        (_, []) => return Err(Reply::not_found()),
    };
    let index = call.issue(number)?;
    call.need_for(index, if method == "GET" { Read } else { Write })?;
    let issue = &call.state.issues[index];
    match (method, rest) {
        ("GET", []) => Reply::ok(call.state.issue_json(issue)),
        ("GET", ["comments"]) => comments::on_issue(call, issue),
        ("POST", ["comments"]) => comments::create(call, index),
        ("GET", ["events"]) => {
            Ok(call.page(&issue.events, |it| call.state.event_json(call.repo, it)))
        }
        ("GET", ["timeline"]) => Ok(timeline(call, issue)),
        ("POST", ["labels"]) => add_labels(call, index),
        _ => Err(Reply::not_found()),
    }
}

/// The repository's issues and pull requests that the `state` parameter lets through.
pub(super) fn in_state<'a>(call: &'a Call) -> Result<Vec<&'a Issue>, Reply> {
    let wanted = call.incoming.param("state").unwrap_or_else(|| "open".to_owned());
    if !["open", "closed", "all"].contains(&wanted.as_str()) {
        return Err(Reply::invalid_field("Issue", "state"));
    }
    let here = call.state.issues.iter().filter(|issue| issue.repo == call.repo);
    Ok(here.filter(|issue| wanted == "all" || wanted == issue.state()).collect())
}

fn list(call: &Call) -> Answer {
    call.need(&["issues"], Read)?;
    let (since, labels) =
        (call.incoming.since()?, call.incoming.param("labels").unwrap_or_default());
    let mut issues = in_state(call)?;
    issues.retain(|issue| {
        let has = |label: &str| issue.labels.iter().any(|it| it.eq_ignore_ascii_case(label));
        issue.updated_at >= since && labels.split_terminator(',').all(has)
    });
    paging::sort(call.incoming, &mut issues, true, |it| (it.created_at, it.updated_at, it.id));
    Ok(call.page(&issues, |issue| call.state.issue_json(issue)))
}

fn all_events(call: &Call) -> Answer {
    call.need(&["issues", "pull_requests"], Read)?;
    let issues = call.state.issues.iter().filter(|issue| issue.repo == call.repo);
    let mut events: Vec<_> =
        issues.flat_map(|issue| issue.events.iter().map(move |event| (issue, event))).collect();
    events.sort_by_key(|(_, event)| std::cmp::Reverse((event.at, event.id)));
    Ok(call.page(&events, |(issue, event)| {
        let issue = json!({"issue": call.state.issue_json(issue)});
        merged(call.state.event_json(call.repo, event), issue)
    }))
}

fn timeline(call: &Call, issue: &Issue) -> Reply {
    let state = &call.state;
    let commented = |comment: &Comment| {
        let event = json!({"event": "commented", "actor": state.user_json(&comment.author)});
        (comment.created_at, comment.id, merged(state.comment_json(comment), event))
    };
    let events = issue.events.iter().map(|it| (it.at, it.id, state.event_json(call.repo, it)));
    let mut items: Vec<_> = events.chain(state.comments_on(issue).map(commented)).collect();
    items.sort_by_key(|(at, id, _)| (*at, *id));
    call.page(&items, |(_, _, item)| item.clone())
}

fn add_labels(call: &mut Call, issue: usize) -> Answer {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Labels {
        Bare(Vec<String>),
        Named { labels: Vec<String> },
    }
    let (Labels::Bare(labels) | Labels::Named { labels }) = call.incoming.json()?;
    if labels.is_empty() || labels.iter().any(|name| !(1..=50).contains(&name.chars().count())) {
        return Err(Reply::invalid_field("Label", "name"));
    }
    let bot = call.bot();
    for label in labels {
        call.state.apply_event(issue, &bot, IssueEventKind::Labeled(label));
    }
    Reply::ok(call.state.labels_json(&call.state.issues[issue]))
}
