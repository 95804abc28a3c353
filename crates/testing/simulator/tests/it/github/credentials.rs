use airlock_simulator::github::{Access, Caller, NewRepo, Permissions};
use serde_json::json;

use super::world::{NO_BODY, World, each, sign};

#[tokio::test]
async fn a_jwt_needs_the_right_issuer_and_times() {
    let world = World::new().await;
    let (key, id) = (world.github.key(), world.github.app_id());
    assert!(key.pem().starts_with("-----BEGIN RSA PRIVATE KEY-----\n"));
    for (issuer, issued, expires, status, words) in [
        (json!(id), -60, 600, 200, "airlock"),
        (json!(id.to_string()), 0, 540, 200, "airlock"),
        (json!(world.github.client_id()), -60, 540, 200, "airlock"),
        (json!(id + 1), -60, 540, 401, "('iss')"),
        (json!(id), 120, 540, 401, "('iat')"),
        (json!(id), -60, -1, 401, "('exp')"),
        (json!(id), -60, 720, 401, "too far in the future"),
    ] {
        let jwt = sign(&key, issuer, issued, expires);
        world.send_as(&jwt, "GET /app", NO_BODY).await.says(status, words);
    }
    world.get("/app").await.says(401, "could not be decoded");
    world.as_app("GET issues").await.says(401, "Bad credentials");
}

#[tokio::test]
async fn keys_rotate_and_the_last_one_stays() {
    let world = World::new().await;
    let (old_jwt, old) = (world.jwt(), world.github.key());
    let new = world.github.add_key().unwrap();
    let new_jwt = sign(&new, json!(world.github.app_id()), -60, 540);
    world.send_as(&old_jwt, "GET /app", NO_BODY).await.is(200);
    world.send_as(&new_jwt, "GET /app", NO_BODY).await.is(200);
    world.github.remove_key(&old).unwrap();
    world.send_as(&old_jwt, "GET /app", NO_BODY).await.is(401);
    assert!(world.github.remove_key(&new).is_err());
    world.send_as(&new_jwt, "GET /app", NO_BODY).await.is(200);
}

#[tokio::test]
async fn a_token_reaches_only_its_repositories() {
    let world = World::new().await;
    world.github.create_repo(NewRepo::new("acme", "secrets")).unwrap();
    let foreign = world.github.create_repo(NewRepo::new("rival", "site").public()).unwrap();
    foreign.open_issue(&world.maintainer, "Open to all", "");
    let token = world.token(json!({"repository_ids": [world.repo.id()]})).await;
    assert!(token.starts_with("ghs_4242_ey") && token.len() > 400);
    for (line, body, status) in [
        ("GET /repos/acme/widgets", NO_BODY, 200),
        ("GET /repos/acme/secrets", NO_BODY, 404),
        ("GET /repos/rival/site/issues/1", NO_BODY, 200),
        ("POST /repos/rival/site/issues/1/comments", json!({"body": "Hi"}), 403),
    ] {
        world.send_as(&token, line, body).await.is(status);
    }
    world.get("/repos/acme/secrets").await.is(200);
    world.send_as("", "GET /repos/acme/widgets", NO_BODY).await.is(404);
    world.send_as("", "GET /repos/rival/site", NO_BODY).await.is(200);
    let reached = world.send_as(&token, "GET /installation/repositories", NO_BODY).await.is(200);
    assert_eq!(each(&reached["repositories"], "name"), json!(["widgets"]));
    world.mint(json!({"repository_ids": [foreign.id()]})).await.says(422, "not accessible");
    world.mint(json!({"repositories": ["site"]})).await.is(422);
    world.mint(json!({"repositories": ["secrets"]})).await.is(201);
}

#[tokio::test]
async fn a_token_has_only_its_permissions_and_never_more_than_the_grant() {
    let world = World::new().await;
    world.repo.open_issue(&world.maintainer, "Issue", "");
    world.push("topic", "a", "");
    world.repo.open_pull_request(&world.maintainer, "topic", "Pull", "").unwrap();
    let token = world.token(json!({"permissions": {"issues": "write"}})).await;
    let comment = || json!({"body": "Hi"});
    world.send_as(&token, "POST issues/1/comments", comment()).await.is(201);
    let refused = world.send_as(&token, "POST issues/2/comments", comment()).await;
    assert_eq!(refused.header("x-accepted-github-permissions"), "pull_requests=write");
    refused.says(403, "Resource not accessible by integration");
    for path in ["pulls", "branches/main", "environments", "commits/main/check-runs"] {
        world.send_as(&token, &format!("GET {path}"), NO_BODY).await.is(403);
        world.get(path).await.is(200);
    }
    world.send_as(&token, "GET rules/branches/main", NO_BODY).await.is(200);
    world.github.read(|state| {
        assert_eq!(state.requests.last().unwrap().caller, Caller::Token(1));
        assert!(state.tokens[0].can_write_contents() && !state.tokens[1].can_write_contents());
    });

    let workflows = || json!({"permissions": {"workflows": "write"}});
    world.mint(workflows()).await.says(422, "not granted");
    world.mint(json!({"permissions": {"checks": "write"}})).await.is(422);
    let more = Permissions::usual().with("workflows", Access::Write);
    world.github.set_permissions(world.repo.installation().unwrap(), more).unwrap();
    world.mint(workflows()).await.is(201);
}

#[tokio::test]
async fn a_token_ends_by_revocation_or_after_an_hour() {
    let world = World::new().await;
    let other = world.token(json!({})).await;
    world.send_as(&other, "DELETE /installation/token", NO_BODY).await.is(204);
    world.send_as(&other, "GET issues", NO_BODY).await.says(401, "Bad credentials");
    world.github.set_clock_offset(3300);
    world.get("issues").await.is(200);
    world.github.set_clock_offset(3600);
    world.get("issues").await.is(401);
    world.github.set_clock_offset(0);
    world.github.expire_tokens();
    world.get("issues").await.is(401);
}

#[tokio::test]
async fn only_the_side_that_suspended_can_resume() {
    let world = World::new().await;
    let id = world.repo.installation().unwrap();
    assert_eq!(world.as_app("GET installation").await.is(200)["id"], id.0);
    assert_eq!(each(&world.as_app("GET /app/installations").await.is(200), "id"), json!([id]));
    let url = format!("/app/installations/{id}");
    world.as_app(&format!("PUT {url}/suspended")).await.is(204);
    assert!(world.as_app(&format!("GET {url}")).await.is(200)["suspended_at"].is_string());
    world.get("issues").await.says(403, "suspended");
    world.mint(json!({})).await.is(403);
    world.as_app(&format!("DELETE {url}/suspended")).await.is(204);
    world.get("issues").await.is(200);

    world.github.set_suspended(id, true).unwrap();
    world.as_app(&format!("DELETE {url}/suspended")).await.is(204);
    assert!(world.github.is_suspended(id));
    world.github.uninstall(id).unwrap();
    world.as_app(&format!("POST {url}/access_tokens")).await.is(404);
    world.as_app("GET installation").await.is(404);
    world.get("issues").await.is(401);
}
