use airlock_simulator::github::Lag;
use serde_json::json;

use super::world::{Checkout, NO_BODY, World, assert_refused};

#[tokio::test]
async fn tokens_pushes_and_pull_requests_take_a_moment_to_be_visible() {
    let world = World::new().await;
    world.github.set_lag(Lag::default());
    let narrow = async || world.token(json!({"repository_ids": [world.repo.id()]})).await;
    for refusal in [404, 403] {
        let token = narrow().await;
        for status in [refusal, 200] {
            world.send_as(&token, "GET issues", NO_BODY).await.is(status);
        }
    }
    let (url, token) = (world.repo.clone_url(), narrow().await);
    assert_refused(Checkout::of(&url, &token).await, "not found");
    let checkout = Checkout::of(&url, &token).await.unwrap();

    checkout.commit("one", "").await;
    checkout.git("push origin HEAD:refs/heads/agent/1").await.unwrap();
    for (line, body, status) in [
        ("POST pulls", json!({"title": "One", "head": "agent/1", "base": "main"}), 201),
        ("POST issues/1/labels", json!({"labels": ["bot"]}), 200),
        ("POST pulls/1/requested_reviewers", json!({"reviewers": ["maintainer"]}), 201),
    ] {
        world.send(line, body.clone()).await.is(422);
        world.send(line, body).await.is(status);
    }
    world
        .send("POST pulls/1/requested_reviewers", json!({"team_reviewers": ["docs"]}))
        .await
        .is(422);
}
