//! Which handler answers which path, and the permission that it takes.

use airlock_domain::RepoId;
use serde_json::json;

use super::call::Call;
use super::{
    actions, app, checks, comments, git_objects, git_refs, issues, number, protection, pulls,
};
use crate::github::Access::{Read, Write};
use crate::github::http::{Answer, Incoming, Reply};
use crate::github::json::merged;
use crate::github::{Caller, Role, State};

pub(super) fn route(state: &mut State, incoming: &Incoming, caller: Caller) -> Answer {
    let segments = incoming.segments();
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    match (incoming.method.as_str(), &path[..]) {
        (_, [.., ""]) if !path.contains(&"matching-refs") => Err(Reply::not_found()),
        (method, ["app", rest @ ..]) => {
            state.authenticate_app(incoming)?;
            app::route(state, incoming, method, rest)
        }
        ("POST", ["app-manifests", code, "conversions"]) => state.convert_manifest(code),
        ("POST", ["graphql"]) => super::graphql::answer(state, incoming, caller),
        ("DELETE", ["installation", "token"]) => app::revoke(state, caller),
        ("GET", ["installation", "repositories"]) => app::repositories(state, incoming, caller),
        ("GET", ["users", login]) => {
            state.authenticate(caller)?;
            Reply::ok(state.profile_json(state.user(login).ok_or_else(Reply::not_found)?))
        }
        ("GET", ["user", id]) => {
            state.authenticate(caller)?;
            let id: i64 = number(id)?;
            let user = state.users.iter().find(|user| user.id.number() == id);
            Reply::ok(state.profile_json(user.ok_or_else(Reply::not_found)?))
        }
        (_, ["repos", owner, name, rest @ ..]) => {
            let found = state.repo_named(owner, name);
            enter(state, incoming, caller, found, rest)
        }
        (_, ["repositories", id, rest @ ..]) => {
            let id = RepoId::github(number(id)?);
            let found = state.repos.contains_key(&id).then_some((id, false));
            enter(state, incoming, caller, found, rest)
        }
        _ => Err(Reply::not_found()),
    }
}

/// Authenticates, hides what is private, and redirects a former name.
fn enter(
    state: &mut State,
    incoming: &Incoming,
    caller: Caller,
    found: Option<(RepoId, bool)>,
    rest: &[&str],
) -> Answer {
    let as_app = incoming.method == "GET" && rest == ["installation"];
    let token = match as_app {
        true => state.authenticate_app(incoming).map(|()| None),
        false => state.authenticate(caller),
    }?;
    let (repo, moved) = found.ok_or_else(Reply::not_found)?;
    let grant = token.and_then(|token| state.grant(token, repo));
    if !as_app && grant.is_none() && state.repo(repo).private {
        return Err(Reply::not_found());
    }
    let raw: Vec<&str> = incoming.path.split('/').collect();
    let root = format!("{}/repositories/{repo}", state.api_url);
    let url = [&[root.as_str()], &raw[raw.len() - rest.len()..]].concat().join("/");
    if moved {
        let location = incoming.with_query(&url);
        let status = if incoming.method == "GET" { 301 } else { 307 };
        let body = json!({"message": "Moved Permanently", "url": location});
        return Ok(Reply::json(status, body).header("location", location));
    }
    if as_app {
        let installation = state.installation_for(repo).ok_or_else(Reply::not_found)?;
        return Reply::ok(state.installation_json(installation));
    }
    let permissions = token.map(|_| grant.unwrap_or_default());
    in_repository(&mut Call { state, incoming, repo, permissions, url }, rest)
}

fn in_repository(call: &mut Call, path: &[&str]) -> Answer {
    let method = call.incoming.method.as_str();
    let access = if method == "GET" { Read } else { Write };
    match (method, path) {
        ("GET", []) => Reply::ok(call.state.repo_json(call.repo)),
        ("GET", ["collaborators", login, "permission"]) => permission(call, login),
        ("GET", ["rules", "branches", branch @ ..]) => protection::rules(call, &branch.join("/")),
        ("GET", ["rulesets", id]) => protection::ruleset(call, number(id)?),
        ("GET", ["branches", branch @ .., "protection"]) => {
            call.need_even_if_public(&["administration"], Read)?;
            protection::classic(call, &branch.join("/"))
        }
        ("GET", ["environments", rest @ ..]) => {
            call.need(&["actions"], Read)?;
            protection::environments(call, rest)
        }
        ("GET", ["actions", rest @ ..]) => actions::route(call, rest),
        ("POST", ["statuses", commit]) => checks::create_status(call, commit),
        ("GET", ["commits", name @ .., "status"]) => checks::status(call, &name.join("/")),
        ("GET", ["commits", name @ .., "check-runs"]) => checks::runs(call, &name.join("/")),
        ("GET", ["commits", name @ .., "check-suites"]) => checks::suites(call, &name.join("/")),
        ("POST", [kind @ ("issues" | "pulls"), rest @ .., "reactions"]) => {
            comments::react(call, kind, rest)
        }
        (_, ["issues", rest @ ..]) => issues::route(call, method, rest),
        (_, ["pulls", rest @ ..]) => {
            call.need(&["pull_requests"], access)?;
            pulls::route(call, method, rest)
        }
        (_, ["git", "blobs" | "trees" | "commits", ..]) => {
            call.need(&["contents"], access)?;
            git_objects::route(call, method, &path[1..])
        }
        (_, ["git" | "activity" | "branches" | "commits" | "compare", ..]) => {
            call.need(&["contents"], access)?;
            git_refs::route(call, method, path)
        }
        _ => Err(Reply::not_found()),
    }
}

fn permission(call: &Call, login: &str) -> Answer {
    call.need_even_if_public(&["metadata"], Read)?;
    let user = call.state.user(login);
    let user = user.ok_or_else(|| Reply::error(404, &format!("{login} is not a user")))?;
    let role = call.repository().role(user);
    let name = json!({"role_name": if role == Role::None { json!("") } else { json!(role) }});
    let user = merged(call.state.user_json(user), name.clone());
    Reply::ok(merged(json!({"permission": role.folded(), "user": user}), name))
}
