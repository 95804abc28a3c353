use airlock_config::{Role, Secret};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::net::TcpStream;

use crate::harness::{Harness, SECRET, sign};

const SIGNATURE: &str = "x-hub-signature-256";

#[tokio::test]
async fn only_a_signed_and_well_formed_delivery_is_stored() {
    let harness = Harness::start().await;
    // GitHub's published example passes the signature check, and only then turns out not to be JSON.
    let published = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    assert_eq!(harness.post("a", "Hello, World!", &[(SIGNATURE, published)]).await, 400);
    assert_eq!(harness.post("a", "Hello, World?", &[(SIGNATURE, published)]).await, 401);

    let good = sign(SECRET, "{}");
    for (header, value, status) in [
        (SIGNATURE, "", 401),
        (SIGNATURE, "sha256=", 401),
        (SIGNATURE, &good[..good.len() - 2], 401),
        (SIGNATURE, &good.replace("sha256", "sha1"), 401),
        (SIGNATURE, &sign("", "{}"), 401),
        ("x-github-delivery", "", 400),
        ("x-github-delivery", &"a".repeat(129), 400),
        ("x-github-event", "", 400),
        ("x-github-event", "issue comment", 400),
        ("content-type", "text/plain", 415),
        ("content-type", "application/x-www-form-urlencoded", 400),
    ] {
        assert_eq!(harness.post("a", "{}", &[(header, value)]).await, status, "{header}: {value}");
    }
    assert_eq!(harness.stored().await, []);
    assert_eq!(
        harness.post("a", "{}", &[("content-type", "Application/JSON; charset=utf-8")]).await,
        202
    );
}

#[tokio::test]
async fn the_previous_secret_holds_until_it_is_removed_and_no_secret_means_no_start() {
    let mut harness = Harness::start().await;
    let secrets = harness.stack.config().secrets(Role::Ingest);
    secrets.write(Secret::PreviousWebhook, &SECRET.into()).unwrap();
    secrets.write(Secret::Webhook, &"new".into()).unwrap();
    assert_eq!(harness.post("old", "{}", &[]).await, 202);
    assert_eq!(harness.post("new", "{}", &[(SIGNATURE, &sign("new", "{}"))]).await, 202);
    secrets.write(Secret::PreviousWebhook, &"".into()).unwrap();
    assert_eq!(harness.post("late", "{}", &[]).await, 401);

    secrets.write(Secret::Webhook, &"".into()).unwrap();
    assert_eq!(harness.post("blank", "{}", &[(SIGNATURE, &sign("", "{}"))]).await, 503);
    harness.stack.postgres.stop().await;
    let error = harness.stack.service(Role::Ingest).restart().await.unwrap_err().to_string();
    assert!(error.contains("webhook.secret is missing or empty"), "{error}");
}

#[tokio::test]
async fn large_and_slow_senders_are_cut_off_and_keep_nobody_out() {
    let mut harness = Harness::start().await;
    let address = harness.stack.service(Role::Ingest).address().unwrap();
    let begin = async |text: String| {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    };
    let announce = |length: usize| {
        let signature = sign("a guess", "");
        format!("POST / HTTP/1.1\r\n{SIGNATURE}: {signature}\r\ncontent-length: {length}\r\n\r\n")
    };
    let answer = async |mut stream: TcpStream| {
        let mut text = String::new();
        let reading = stream.read_to_string(&mut text);
        _ = tokio::time::timeout(std::time::Duration::from_secs(120), reading).await.unwrap();
        text
    };
    let cap = 25 << 20;
    assert!(answer(begin(announce(cap + 1)).await).await.starts_with("HTTP/1.1 413"));

    let mut idle = Vec::new();
    for _ in 0..600 {
        idle.push(begin("POST / HT".to_owned()).await);
    }
    let slow = begin(announce(cap)).await;
    assert_eq!(harness.post("ordinary", "{}", &[]).await, 202);
    assert_eq!(harness.post("largest", &format!("\"{}\"", "a".repeat(cap - 2)), &[]).await, 202);
    assert!(answer(slow).await.starts_with("HTTP/1.1 408"));
    assert_eq!(answer(idle.pop().unwrap()).await, "");
}
