//! What the App does as itself: installations, tokens and the log of deliveries.

use airlock_domain::{InstallationId, RepoId};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{number, paging};
use crate::github::accounts::Installation;
use crate::github::http::{Answer, Incoming, Reply};
use crate::github::json::merged;
use crate::github::state::App;
use crate::github::{Access, Caller, Delivery, Permissions, State, Token, auth, keys};

const KEEP_DELIVERIES: TimeDelta = TimeDelta::days(3);

pub(super) fn route(state: &mut State, incoming: &Incoming, method: &str, path: &[&str]) -> Answer {
    match (method, path) {
        ("GET", []) => {
            let App { id, slug, client_id, .. } = &state.app;
            let own =
                json!({"client_id": client_id, "installations_count": state.installations.len()});
            Reply::ok(merged(state.app_json(*id, slug), own))
        }
        ("GET", ["installations"]) => {
            let all: Vec<_> = state.installations.values().collect();
            let url = format!("{}/app/installations", state.api_url);
            Ok(paging::page(&url, incoming, &all, |it| state.installation_json(it)))
        }
        ("GET", ["installations", id]) => {
            Reply::ok(state.installation_json(installation(state, id)?))
        }
        ("POST", ["installations", id, "access_tokens"]) => mint(state, incoming, id),
        ("PUT" | "DELETE", ["installations", id, "suspended"]) => {
            suspend(state, id, method == "PUT")
        }
        ("GET", ["hook", "config"]) => {
            let url = &state.hook.as_ref().ok_or_else(Reply::not_found)?.url;
            Reply::ok(
                json!({"url": url, "content_type": "json", "secret": "********", "insecure_ssl": "0"}),
            )
        }
        ("GET", ["hook", "deliveries"]) => deliveries(state, incoming),
        ("GET", ["hook", "deliveries", id]) => {
            Reply::ok(full_delivery(state, delivery(state, id)?))
        }
        ("POST", ["hook", "deliveries", id, "attempts"]) => {
            let id = delivery(state, id)?.id;
            state.redeliver(id);
            Ok(Reply::json(202, json!({})))
        }
        _ => Err(Reply::not_found()),
    }
}

fn installation<'a>(state: &'a State, id: &str) -> Result<&'a Installation, Reply> {
    state.installations.get(&InstallationId(number(id)?)).ok_or_else(Reply::not_found)
}

fn suspend(state: &mut State, id: &str, suspended: bool) -> Answer {
    let (installation, bot) = (installation(state, id)?, state.app.bot.clone());
    // Only the side that suspended can undo it.
    if installation.suspended.as_ref().is_none_or(|(by, _)| *by == bot) {
        state.set_suspended(installation.id, Some(&bot), suspended)?;
    }
    Reply::no_content()
}

#[derive(Deserialize)]
struct TokenRequest {
    #[serde(default)]
    repository_ids: Vec<RepoId>,
    #[serde(default)]
    repositories: Vec<String>,
    #[serde(default)]
    permissions: Permissions,
}

fn mint(state: &mut State, incoming: &Incoming, id: &str) -> Answer {
    let installation = installation(state, id)?;
    if installation.suspended.is_some() {
        return Err(auth::suspended());
    }
    let request: TokenRequest = incoming.json()?;
    let repositories = narrowed(state, installation, &request)?;
    if request.permissions.within(&installation.permissions) != request.permissions {
        let message = "The permissions requested are not granted to this installation.";
        return Err(Reply::error(422, message));
    }
    let permissions = match request.permissions == Permissions::default() {
        true => installation.permissions.clone(),
        false => request.permissions,
    };
    let token = Token {
        secret: secret(state.app.id),
        installation: installation.id,
        repositories,
        permissions: permissions.with("metadata", Access::Read),
        expires_at: state.now() + TimeDelta::hours(1),
        revoked: false,
    };
    let mut answer = json!({
        "token": token.secret, "expires_at": token.expires_at, "permissions": token.permissions,
        "repository_selection": "selected",
    });
    if let Some(repositories) = &token.repositories {
        answer["repositories"] = repositories.iter().map(|id| state.repo_json(*id)).collect();
    }
    state.tokens.push(token);
    Reply::created(answer)
}

fn narrowed(
    state: &State,
    installation: &Installation,
    request: &TokenRequest,
) -> Result<Option<Vec<RepoId>>, Reply> {
    let by_name = |name: &String| match state.repo_named(&installation.account.login, name) {
        Some((id, false)) => Some(id),
        _ => None,
    };
    let included =
        |id: &RepoId| state.installation_for(*id).is_some_and(|it| it.id == installation.id);
    let by_id = request.repository_ids.iter().copied().map(Some);
    let all = by_id.chain(request.repositories.iter().map(by_name));
    let ids: Option<Vec<_>> = all.map(|id| id.filter(included)).collect();
    let message = "There is at least one repository that does not exist or is not accessible \
        to the parent installation.";
    let ids = ids.ok_or_else(|| Reply::error(422, message))?;
    Ok(Some(ids).filter(|ids| !ids.is_empty()))
}

/// `ghs_<app id>_<JWT>`, about 520 characters long.
fn secret(app: i64) -> String {
    let claims = json!({"iss": "github", "jti": hex::encode(keys::random::<32>())}).to_string();
    let parts = [br#"{"alg":"RS256","typ":"JWT"}"#, claims.as_bytes(), &keys::random::<256>()];
    format!("ghs_{app}_{}", parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join("."))
}

fn token(state: &State, caller: Caller) -> Result<&Token, Reply> {
    state.authenticate(caller)?.ok_or_else(|| Reply::error(401, "Requires authentication"))
}

pub(super) fn revoke(state: &mut State, caller: Caller) -> Answer {
    token(state, caller)?;
    if let Caller::Token(index) = caller {
        state.tokens[index].revoked = true;
    }
    Reply::no_content()
}

pub(super) fn repositories(state: &State, incoming: &Incoming, caller: Caller) -> Answer {
    let token = token(state, caller)?;
    let ids: Vec<_> = state.repos.keys().filter(|id| state.grant(token, **id).is_some()).collect();
    let url = format!("{}/installation/repositories", state.api_url);
    let page = paging::page(&url, incoming, &ids, |id| state.repo_json(**id));
    Ok(paging::wrapped(page, "repositories", ids.len()))
}

/// The finished attempts that GitHub still keeps, newest first.
fn logged(state: &State) -> impl Iterator<Item = &Delivery> {
    let oldest = state.now() - KEEP_DELIVERIES;
    state.deliveries.iter().rev().filter(move |it| it.status.is_some() && it.at >= oldest)
}

fn delivery<'a>(state: &'a State, id: &str) -> Result<&'a Delivery, Reply> {
    let id: i64 = number(id)?;
    logged(state).find(|delivery| delivery.id == id).ok_or_else(Reply::not_found)
}

fn deliveries(state: &State, incoming: &Incoming) -> Answer {
    let from = match incoming.param("cursor") {
        Some(cursor) => cursor.strip_prefix("v1_").and_then(|id| id.parse().ok()),
        None => Some(i64::MAX),
    };
    let from = from.ok_or_else(|| Reply::error(400, "Invalid cursor"))?;
    let success = incoming.param("status").map(|status| status == "success");
    let mut wanted = logged(state)
        .filter(|it| it.id <= from && success.is_none_or(|success| it.succeeded() == success));
    let page = wanted.by_ref().take(paging::per_page(incoming)).map(delivery_item).collect();
    let reply = Reply::json(200, page);
    let Some(next) = wanted.next() else { return Ok(reply) };
    let (url, cursor) =
        (format!("{}/app/hook/deliveries", state.api_url), format!("v1_{}", next.id));
    Ok(reply.header("link", paging::link(&url, incoming, "cursor", &cursor, "next")))
}

fn delivery_item(delivery: &Delivery) -> Value {
    let (payload, code) = (delivery.payload(), delivery.status.unwrap_or_default());
    let status = match code {
        0 => "failed to connect to host".to_owned(),
        200..400 => "OK".to_owned(),
        _ => format!("Invalid HTTP Response: {code}"),
    };
    json!({
        "id": delivery.id, "guid": delivery.guid, "delivered_at": delivery.at, "duration": 0.01,
        "redelivery": delivery.redelivery, "status": status, "status_code": code,
        "event": delivery.event, "action": payload["action"], "throttled_at": null,
        "installation_id": payload["installation"]["id"],
        "repository_id": payload["repository"]["id"],
    })
}

fn full_delivery(state: &State, delivery: &Delivery) -> Value {
    let headers: Value = state.delivery_headers(delivery).into_iter().collect();
    let exchange = json!({
        "request": {"headers": headers, "payload": delivery.payload()},
        "response": {"headers": {}, "payload": null},
    });
    merged(delivery_item(delivery), exchange)
}
