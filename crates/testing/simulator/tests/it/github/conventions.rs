use std::time::Duration;

use airlock_simulator::github::{Fault, Latch, NewRepo, Options};
use serde_json::json;

use super::world::{Answer, NO_BODY, World, each};

#[tokio::test]
async fn a_request_needs_a_user_agent_a_known_version_and_an_exact_path() {
    let world = World::new().await;
    let url = format!("{}/repos/acme/widgets", world.github.api_url());
    Answer::to(world.client.get(url).bearer_auth(&world.token)).await.is(403);
    for (version, status) in [("2022-11-28", 200), ("2022-11-29", 400)] {
        let request = world.request(&world.token, "GET issues", NO_BODY);
        Answer::to(request.header("x-github-api-version", version)).await.is(status);
    }
    world.get("issues/").await.is(404);
}

#[tokio::test]
async fn lists_are_paged_with_links_by_repository_id_under_the_prefix() {
    let world = World::with(Options { api_prefix: "/api/v3".into(), ..Options::default() }).await;
    for _ in 0..3 {
        world.repo.open_issue(&world.maintainer, "Issue", "");
    }
    let first = world.get("issues?per_page=2&direction=asc").await;
    let next = first.next_page().unwrap();
    assert!(next.contains(&format!("/api/v3/repositories/{}/issues?", world.repo.id())), "{next}");
    assert_eq!(each(&first.is(200), "number"), json!([1, 2]));
    let second = world.get(&next).await;
    assert_eq!(second.next_page(), None);
    assert_eq!(each(&second.is(200), "number"), json!([3]));
    assert!(!world.get("issues").await.headers.contains_key("link"));
}

#[tokio::test]
async fn a_former_name_redirects_until_it_is_reused() {
    let world = World::new().await;
    world.repo.open_issue(&world.maintainer, "Issue", "");
    world.repo.rename(&world.maintainer, "gadgets");
    let moved = world.get("/repos/acme/widgets").await;
    assert_eq!(world.get(moved.header("location")).await.is(200)["full_name"], "acme/gadgets");
    moved.is(301);
    world.send("POST issues/1/comments", json!({"body": "Hi"})).await.is(307);
    world.github.create_repo(NewRepo::new("acme", "widgets")).unwrap();
    world.get("issues/1").await.is(404);

    world.get("/repos/acme/gadgets").await.is(200);
    world.repo.transfer(&world.maintainer, "rival");
    world.get("/repos/rival/gadgets").await.is(404);
}

#[tokio::test]
async fn an_unchanged_answer_is_free_and_the_hourly_limit_binds() {
    let world = World::new().await;
    world.github.set_rate_limit(2);
    let tag = world.get("issues").await.header("etag").to_owned();
    let again = || world.request(&world.token, "GET issues", NO_BODY).header("if-none-match", &tag);
    let unchanged = Answer::to(again()).await;
    assert_eq!((unchanged.status, unchanged.header("x-ratelimit-remaining")), (304, "1"));
    world.repo.open_issue(&world.maintainer, "Issue", "");
    Answer::to(again()).await.is(200);
    world.get("issues").await.says(403, "rate limit exceeded");
}

#[tokio::test]
async fn a_fault_strikes_matching_requests_as_often_as_ordered() {
    let world = World::new().await;
    world.github.inject("GET", "*/pulls", 2, Fault::Status(502));
    world.github.inject("*", "*/pulls", 1, Fault::PrimaryRateLimit { reset_in: 5 });
    world.github.inject("*", "*/pulls", 1, Fault::SecondaryRateLimit { retry_after: Some(7) });
    world.get("issues").await.is(200);
    world.get("pulls").await.is(502);
    world.get("pulls?state=all").await.is(502);
    assert_eq!(world.get("pulls").await.header("x-ratelimit-remaining"), "0");
    assert_eq!(world.get("pulls").await.header("retry-after"), "7");
    world.get("pulls").await.is(200);
}

#[tokio::test]
async fn a_write_takes_effect_though_its_answer_is_lost_or_its_client_left() {
    let world = World::new().await;
    let issue = world.repo.open_issue(&world.maintainer, "Issue", "");
    let post =
        || world.request(&world.token, "POST issues/1/comments", json!({"body": "Hi"})).send();
    world.github.inject("POST", "*/comments", 1, Fault::DropAnswer);
    post().await.unwrap_err();
    assert_eq!(issue.comments().len(), 1);

    let latch = Latch::default();
    world.github.inject("POST", "*/comments", 1, Fault::Stall(latch.clone()));
    let client = tokio::spawn(post());
    world.github.wait_for(|state| state.requests.iter().position(|it| it.status.is_none())).await;
    client.abort();
    assert!(client.await.unwrap_err().is_cancelled());
    assert_eq!(issue.comments().len(), 1);
    latch.release();
    assert_eq!(world.github.wait_for(|state| state.requests.last()?.status).await, 201);
    assert_eq!(issue.comments().len(), 2);
}

#[tokio::test]
async fn a_wait_that_runs_out_reports_the_state() {
    let world = World::new().await;
    world.repo.open_issue(&world.maintainer, "Typo", "").comment(&world.maintainer, "Anyone?");
    let waited =
        world.github.try_wait_for(Duration::ZERO, |state| state.pull_requests().pop()).await;
    let report = waited.unwrap_err().to_string();
    assert!(report.contains("comment on #1 by maintainer: \"Anyone?\""), "{report}");
}
