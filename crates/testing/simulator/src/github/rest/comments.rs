//! Conversation comments, and reactions.

use serde::Deserialize;
use serde_json::json;

use super::call::Call;
use super::{number, paging, pulls};
use crate::github::Access::{Read, Write};
use crate::github::http::{Answer, Reply};
use crate::github::{Issue, Reaction, Subject};

const MAX_BODY_CHARS: usize = 65_536;
const REACTIONS: [&str; 8] = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"];

pub(super) fn on_issue(call: &Call, issue: &Issue) -> Answer {
    let since = call.incoming.since()?;
    let mut comments: Vec<_> =
        call.state.comments_on(issue).filter(|it| it.updated_at >= since).collect();
    comments.sort_by_key(|comment| comment.id);
    Ok(call.page(&comments, |comment| call.state.comment_json(comment)))
}

pub(super) fn in_repository(call: &Call) -> Answer {
    call.need(&["issues", "pull_requests"], Read)?;
    let (since, all) = (call.incoming.since()?, call.state.comments.iter());
    let mut comments: Vec<_> =
        all.filter(|it| it.repo == call.repo && it.updated_at >= since).collect();
    // Without `sort`, GitHub ignores `direction` here.
    if call.incoming.param("sort").is_some() {
        paging::sort(call.incoming, &mut comments, false, |it| {
            (it.created_at, it.updated_at, it.id)
        });
    } else {
        comments.sort_by_key(|comment| comment.id);
    }
    Ok(call.page(&comments, |comment| call.state.comment_json(comment)))
}

pub(super) fn create(call: &mut Call, issue: usize) -> Answer {
    let (body, bot) = (body(call)?, call.bot());
    let comment = call.state.add_comment(issue, &bot, &body);
    Reply::created(call.state.comment_json(&comment))
}

pub(super) fn one(call: &mut Call, method: &str, id: &str) -> Answer {
    let (index, bot) = (find(call, id)?, call.bot());
    let issue = call.state.issue_index(call.repo, call.state.comments[index].number);
    call.need_for(issue.ok_or_else(Reply::not_found)?, if method == "GET" { Read } else { Write })?;
    match method {
        "GET" => Reply::ok(call.state.comment_json(&call.state.comments[index])),
        "PATCH" => {
            let body = body(call)?;
            let comment = call.state.edit_comment(index, &bot, &body);
            Reply::ok(call.state.comment_json(&comment))
        }
        "DELETE" => {
            call.state.delete_comment(index, &bot);
            Reply::no_content()
        }
        _ => Err(Reply::not_found()),
    }
}

fn find(call: &Call, id: &str) -> Result<usize, Reply> {
    call.state.comment_index(call.repo, number(id)?).ok_or_else(Reply::not_found)
}

pub(super) fn body(call: &Call) -> Result<String, Reply> {
    #[derive(Deserialize)]
    struct Text {
        body: String,
    }
    let Text { body } = call.incoming.json()?;
    if body.trim().is_empty() {
        return Err(unprocessable("IssueComment", "Body cannot be blank"));
    }
    check_length("IssueComment", &body)?;
    Ok(body)
}

pub(super) fn check_length(resource: &str, body: &str) -> Result<(), Reply> {
    if body.chars().count() > MAX_BODY_CHARS {
        let message = format!("Body is too long (maximum is {MAX_BODY_CHARS} characters)");
        return Err(unprocessable(resource, &message));
    }
    Ok(())
}

fn unprocessable(resource: &str, message: &str) -> Reply {
    Reply::invalid(
        json!({"resource": resource, "code": "unprocessable", "field": "data", "message": message}),
    )
}

pub(super) fn react(call: &mut Call, kind: &str, path: &[&str]) -> Answer {
    #[derive(Deserialize)]
    struct Emoji {
        content: String,
    }
    call.need(&[if kind == "pulls" { "pull_requests" } else { "issues" }], Write)?;
    let subject = match (kind, path) {
        ("issues", ["comments", id]) => Subject::Comment(call.state.comments[find(call, id)?].id),
        ("issues", [number]) => Subject::Issue(call.state.issues[call.issue(number)?].number),
        ("pulls", ["comments", id]) => {
            Subject::ReviewComment(pulls::review_comment(call, id)?.1.id)
        }
        _ => return Err(Reply::not_found()),
    };
    let Emoji { content } = call.incoming.json()?;
    if !REACTIONS.contains(&content.as_str()) {
        return Err(Reply::invalid_field("Reaction", "content"));
    }
    let (repo, author, state) = (call.repo, call.bot(), &mut *call.state);
    let same = |it: &&Reaction| it.repo == repo && it.subject == subject && it.content == content;
    if let Some(existing) = state.reactions.iter().find(same) {
        return Reply::ok(state.reaction_json(existing));
    }
    let (id, created_at) = (state.next_id(), state.now());
    let reaction = Reaction { id, repo, subject, author, content, created_at };
    state.reactions.push(reaction.clone());
    Reply::created(state.reaction_json(&reaction))
}
