use aws_lc_rs::hmac;
use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use bytes::Bytes;
use serde_json::json;

use airlock_simulator::github::{Delivery, InlineComment, Permissions, ReviewState};

use super::world::{World, each};

/// Listens for webhooks, accepting only those signed with `secret`.
async fn receiver(secret: &'static str) -> String {
    let receive = move |headers: HeaderMap, body: Bytes| async move {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), &body);
        let genuine = headers["x-hub-signature-256"] == format!("sha256={}", hex::encode(tag));
        let named =
            headers.contains_key("x-github-event") && headers["x-github-delivery"].len() == 36;
        if genuine && named { StatusCode::ACCEPTED } else { StatusCode::UNAUTHORIZED }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(receive)).into_future());
    url
}

fn summary(delivery: &Delivery) -> String {
    let payload = delivery.payload();
    let [action, sender] =
        [&payload["action"], &payload["sender"]["login"]].map(|it| it.as_str().unwrap_or("-"));
    format!("{} {action} {sender}", delivery.event)
}

#[tokio::test]
async fn people_and_the_bot_alike_cause_signed_webhooks() {
    let world = World::new().await;
    let (maintainer, stranger) = (&world.maintainer, &world.github.user("stranger"));
    let issue = world.repo.open_issue(stranger, "Before there is a webhook", "");
    world.github.set_webhook(&receiver("secret").await, "secret");
    let comment = issue.silently().comment(stranger, "Unsent");
    issue.edit_comment(maintainer, &comment, "Edited").unwrap();
    issue.label(maintainer, "agent");
    world.send("POST issues/1/comments", json!({"body": "On it"})).await.is(201);
    let checkout = world.checkout().await;
    checkout.commit("README.md", "Hello\n").await;
    checkout.git("push origin HEAD:refs/heads/agent/1").await.unwrap();
    world
        .send("POST pulls", json!({"title": "Fix", "head": "agent/1", "base": "main"}))
        .await
        .is(201);
    world.push("agent/1", "more", "");
    let (pull, inline) =
        (world.repo.thread(2).unwrap(), [InlineComment::new("README.md", 1, "Yes")]);
    pull.review(maintainer, ReviewState::Approved, "", &inline).unwrap();
    pull.merge(maintainer).unwrap();

    let deliveries = world.github.deliveries().await;
    let expected = [
        "issue_comment edited maintainer",
        "issues labeled maintainer",
        "issue_comment created airlock[bot]",
        "push - airlock[bot]",
        "pull_request opened airlock[bot]",
        "push - maintainer",
        "pull_request synchronize maintainer",
        "pull_request_review submitted maintainer",
        "pull_request_review_comment created maintainer",
        "push - maintainer",
        "pull_request closed maintainer",
    ];
    assert_eq!(deliveries.iter().map(summary).collect::<Vec<_>>(), expected);
    assert!(deliveries.iter().all(Delivery::succeeded));
    let edited = deliveries[0].payload();
    assert_eq!(edited["comment"]["user"]["login"], "stranger");
    assert_eq!(edited["changes"]["body"]["from"], "Unsent");
    assert_eq!(edited["installation"]["id"], json!(world.repo.installation()));
    assert_eq!(deliveries[7].payload()["review"]["state"], "approved");
    assert_eq!(deliveries[10].payload()["pull_request"]["merged"], true);
}

#[tokio::test]
async fn an_installation_hears_only_what_it_may() {
    let world = World::new().await;
    let (id, maintainer) = (world.repo.installation().unwrap(), &world.maintainer);
    world.github.set_webhook(&receiver("secret").await, "secret");
    world.github.set_permissions(id, Permissions::usual().without("issues")).unwrap();
    world.repo.open_issue(maintainer, "Unheard", "");
    world.repo.rename(maintainer, "heard");
    world.github.set_suspended(id, true).unwrap();
    world.repo.rename(maintainer, "unheard");
    let heard: Vec<_> = world.github.deliveries().await.iter().map(summary).collect();
    let expected = [
        "installation new_permissions_accepted acme",
        "repository renamed maintainer",
        "installation suspend acme",
    ];
    assert_eq!(heard, expected);
}

#[tokio::test]
async fn a_failed_delivery_is_logged_and_sent_again_only_on_request() {
    let world = World::new().await;
    let url = receiver("secret").await;
    world.github.set_webhook(&url, "wrong");
    let failed = world.github.deliver("ping", r#"{ "zen": "As is" }"#).await.unwrap();
    assert_eq!(failed.status, Some(401));
    world.github.set_webhook(&url, "secret");
    world.github.deliver("ping", "{}").await.unwrap();

    let newest = world.as_app("GET /app/hook/deliveries?per_page=1").await;
    let older = world.as_app(&format!("GET {}", newest.next_page().unwrap())).await;
    assert_eq!(older.next_page(), None);
    assert_eq!(each(&newest.is(200), "status_code"), json!([202]));
    let failures = world.as_app("GET /app/hook/deliveries?status=failure").await.is(200);
    assert_eq!(older.is(200), failures);
    let path = format!("/app/hook/deliveries/{}", failed.id);
    assert_eq!(
        world.as_app(&format!("GET {path}")).await.is(200)["request"]["payload"]["zen"],
        "As is"
    );
    world.as_app(&format!("POST {path}/attempts")).await.is(202);
    let [_, _, again] = &world.github.deliveries().await[..] else { panic!("not three attempts") };
    assert!(again.succeeded() && again.redelivery);
    assert_eq!((&again.guid, &again.body), (&failed.guid, &failed.body));
}
