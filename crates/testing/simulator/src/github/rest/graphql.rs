//! What only GraphQL can do: take a pull request out of draft, and tell who edited a text and
//! which review threads are resolved.

use serde_json::{Value, json};

use crate::github::Access::{Read, Write};
use crate::github::http::{Answer, Incoming, Reply};
use crate::github::{Caller, Issue, State, Token, User, UserKind};

const MUTATION: &str = "markPullRequestReadyForReview";

pub(super) fn answer(state: &mut State, incoming: &Incoming, caller: Caller) -> Answer {
    let token =
        state.authenticate(caller)?.ok_or_else(|| Reply::error(401, "Requires authentication"))?;
    let request: Value = incoming.json()?;
    if let Some(query) = request["query"].as_str().filter(|it| it.starts_with("query")) {
        return nodes(state, token, query, &request["variables"]["ids"]);
    }
    let error = |kind: &str, message: &str| {
        Reply::ok(json!({"data": {MUTATION: null}, "errors": [{"type": kind, "message": message}]}))
    };
    if !request["query"]
        .as_str()
        .is_some_and(|it| it.starts_with("mutation") && it.contains(MUTATION))
    {
        return error("UNPROCESSABLE", "The simulator knows no such query.");
    }
    let is_named = |issue: &Issue| {
        issue
            .pull
            .as_ref()
            .is_some_and(|pull| request["variables"]["id"] == format!("PR_{}", pull.id))
    };
    let Some(index) = state.issues.iter().position(is_named) else {
        return error("NOT_FOUND", "Could not resolve to a node with that global id");
    };
    // Users report that it takes both, though the documentation names neither.
    let held = state.grant(token, state.issues[index].repo).unwrap_or_default();
    if !held.allows("pull_requests", Write) || !held.allows("contents", Write) {
        return error("FORBIDDEN", "Resource not accessible by integration");
    }
    state.pull_mut(index)?.draft = false;
    Reply::ok(json!({"data": {MUTATION: {"pullRequest": {"isDraft": false}}}}))
}

fn nodes(state: &State, token: &Token, query: &str, ids: &Value) -> Answer {
    let is_known = ["userContentEdits", "reviewThreads"].iter().any(|name| query.contains(name));
    let Some(ids) = ids.as_array().filter(|ids| is_known && ids.len() <= 100) else {
        return Reply::ok(json!({"errors": [{"message": "The simulator knows no such query."}]}));
    };
    let node = |id: &Value| {
        let id = id.as_str()?;
        let issue = state.issues.iter().find(|issue| has_node(state, issue, id))?;
        let needs = if issue.pull.is_some() { "pull_requests" } else { "issues" };
        state.grant(token, issue.repo).filter(|held| held.allows(needs, Read))?;
        Some(if query.contains("reviewThreads") { threads(state, issue) } else { edits(issue, id) })
    };
    let nodes: Vec<_> = ids.iter().map(node).collect();
    let missing = json!({"type": "NOT_FOUND", "message": "Could not resolve to a node"});
    Reply::ok(match nodes.contains(&None) {
        true => json!({"data": {"nodes": nodes}, "errors": [missing]}),
        false => json!({"data": {"nodes": nodes}}),
    })
}

fn has_node(state: &State, issue: &Issue, node_id: &str) -> bool {
    let is = |kind: &str, id: i64| node_id == format!("{kind}_{id}");
    issue.node_id() == node_id
        || state.comments_on(issue).any(|comment| is("IC", comment.id))
        || state.reviews_of(issue).any(|review| {
            is("PRR", review.id) || review.comments.iter().any(|comment| is("PRRC", comment.id))
        })
}

fn edits(issue: &Issue, node_id: &str) -> Value {
    let of = |title| {
        issue.edits.iter().filter(move |edit| edit.node_id == node_id && edit.of_title == title)
    };
    let history = |title| page(of(title).rev().map(|it| json!({"editor": actor(&it.editor)})));
    let last = of(false).next_back();
    let mut node = json!({
        "lastEditedAt": last.map(|edit| edit.at), "editor": last.map(|edit| actor(&edit.editor)),
        "userContentEdits": history(false),
    });
    if issue.node_id() == node_id {
        node["timelineItems"] = history(true);
    }
    node
}

fn actor(user: &User) -> Value {
    match user.kind {
        _ if *user == User::ghost() => Value::Null,
        UserKind::User => json!({"databaseId": user.id}),
        _ => json!({}),
    }
}

fn threads(state: &State, pull: &Issue) -> Value {
    let comments = state.reviews_of(pull).flat_map(|review| &review.comments);
    let threads = comments.filter(|comment| comment.in_reply_to.is_none()).map(|first| {
        json!({
            "isResolved": pull.resolved_threads.contains(&first.id),
            "comments": {"nodes": [{"id": format!("PRRC_{}", first.id)}]},
        })
    });
    json!({"reviewThreads": page(threads)})
}

fn page(nodes: impl Iterator<Item = Value>) -> Value {
    json!({"pageInfo": {"hasNextPage": false, "endCursor": null}, "nodes": Vec::from_iter(nodes)})
}
