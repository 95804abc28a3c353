//! The one thing that only GraphQL can do: take a pull request out of draft.

use serde_json::{Value, json};

use crate::github::Access::Write;
use crate::github::http::{Answer, Incoming, Reply};
use crate::github::{Caller, State};

const MUTATION: &str = "markPullRequestReadyForReview";

pub(super) fn answer(state: &mut State, incoming: &Incoming, caller: Caller) -> Answer {
    let token =
        state.authenticate(caller)?.ok_or_else(|| Reply::error(401, "Requires authentication"))?;
    let asked: Value = incoming.json()?;
    let error = |kind: &str, message: &str| {
        Reply::ok(json!({"data": {MUTATION: null}, "errors": [{"type": kind, "message": message}]}))
    };
    if !asked["query"]
        .as_str()
        .is_some_and(|it| it.starts_with("mutation") && it.contains(MUTATION))
    {
        return error("UNPROCESSABLE", "The simulator knows no such query.");
    }
    let is_named = |issue: &crate::github::Issue| {
        issue
            .pull
            .as_ref()
            .is_some_and(|pull| asked["variables"]["id"] == format!("PR_{}", pull.id))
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
