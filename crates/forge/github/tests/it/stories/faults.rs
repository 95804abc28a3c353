use std::sync::{Arc, Mutex};
use std::time::Duration;

use airlock_forge::{Error, Forge as _, Purpose, ReactionTarget, ThrottleError, WriteThrottle};
use airlock_simulator::github::{Fault, Latch};
use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::world::World;

#[tokio::test]
async fn a_read_is_retried_a_few_times() {
    let world = World::new().await;
    world.origin.open_issue(&world.alice, "Typo", "");
    world.github.inject("GET", "*/issues/1", 5, Fault::Status(502));
    assert!(matches!(world.repo.issue(1).await, Err(Error::Unavailable { .. })));
    assert_eq!(world.requests("GET", "/issues/1"), 3);
    world.repo.issue(1).await.unwrap();
}

#[tokio::test]
async fn a_write_with_no_answer_is_ambiguous_and_not_repeated() {
    let world = World::new().await;
    let issue = world.origin.open_issue(&world.alice, "Typo", "");
    world.github.inject("POST", "*/comments", 1, Fault::DropAnswer);
    assert!(matches!(world.repo.create_comment(1, "Hi").await, Err(Error::Ambiguous { .. })));
    assert_eq!(issue.comments().len(), 1);
}

#[tokio::test]
async fn a_write_that_times_out_is_ambiguous() {
    let world = World::new().await;
    let timeout = Duration::from_secs(3);
    let (app, _) = world.connect(|settings, _| settings.request_timeout = timeout).unwrap();
    world.github.inject("POST", "*/comments", 1, Fault::Stall(Latch::default()));
    let outcome = app.repo(world.repo.id()).create_comment(1, "Hi").await;
    assert!(matches!(outcome, Err(Error::Ambiguous { .. })), "{outcome:?}");
}

#[tokio::test]
async fn a_fault_while_minting_means_that_the_write_never_went() {
    let world = World::new().await;
    world.github.inject("POST", "*/access_tokens", 1, Fault::Status(502));
    assert!(matches!(world.repo.create_comment(1, "Hi").await, Err(Error::Unavailable { .. })));
}

#[tokio::test]
async fn a_rate_limit_is_remembered_for_the_whole_installation() {
    for (fault, seconds) in [
        (Fault::PrimaryRateLimit { reset_in: 900 }, 899),
        (Fault::SecondaryRateLimit { retry_after: Some(300) }, 300),
        (Fault::SecondaryRateLimit { retry_after: None }, 60),
    ] {
        let world = World::new().await;
        let earliest = Utc::now() + TimeDelta::seconds(seconds);
        world.github.inject("GET", "*/issues/1", 1, fault);
        let refusal = world.repo.issue(1).await.unwrap_err();
        assert!(matches!(refusal, Error::RateLimited { retry_at, .. } if retry_at >= earliest));
        assert_eq!(world.repo.create_comment(1, "Hi").await, Err(refusal));
        assert_eq!((world.requests("GET", "/issues/"), world.requests("POST", "/issues/")), (1, 0));
    }
}

/// Admits one write, and remembers each key.
#[derive(Default)]
struct OneWrite(Mutex<Vec<String>>);

#[async_trait]
impl WriteThrottle for OneWrite {
    async fn admit(&self, key: &str, _: Purpose) -> Result<(), ThrottleError> {
        let mut keys = self.0.lock().unwrap();
        keys.push(key.to_owned());
        (keys.len() == 1).then_some(()).ok_or(ThrottleError::Exhausted { retry_at: Utc::now() })
    }
}

#[tokio::test]
async fn the_throttle_holds_writes_and_not_reads() {
    let world = World::new().await;
    world.origin.open_issue(&world.alice, "Typo", "");
    let throttle = Arc::new(OneWrite::default());
    let (app, _) = world.connect(|_, hooks| hooks.throttle = Some(throttle.clone())).unwrap();
    let repo = app.repo(world.repo.id());
    repo.create_comment(1, "Hi").await.unwrap();
    let held = repo.acknowledge(ReactionTarget::Thread(1)).await;
    assert!(matches!(held, Err(Error::RateLimited { .. })));
    assert_eq!(world.requests("POST", "/reactions"), 0);
    repo.issue(1).await.unwrap();
    let key = format!("github:{}", world.origin.installation().unwrap());
    assert_eq!(*throttle.0.lock().unwrap(), [key.as_str(); 2]);
}

/// Makes one call to a server that answers with `head` and quotes the request's credential.
async fn call_an_echo(world: &World, head: &str) -> Error {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let echo = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    let (app, _) = world.connect(|settings, _| settings.api_base = echo).unwrap();
    let serve = async {
        let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
        let mut quoted = String::new();
        while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
            quoted.push_str(line.strip_prefix("authorization: ").unwrap_or_default());
        }
        let answer = format!("HTTP/1.1 {head}\r\n\r\n{{\"message\": \"{quoted}\"}}");
        lines.get_mut().write_all(answer.as_bytes()).await.unwrap();
    };
    tokio::join!(app.info(), serve).0.unwrap_err()
}

#[tokio::test]
async fn a_credential_follows_no_redirect_and_reaches_no_error() {
    let world = World::new().await;
    let redirect = format!("307 Moved\r\nlocation: {}/app", world.github.api_url());
    let error = call_an_echo(&world, &redirect).await;
    assert_eq!(error.to_string(), "GitHub refused GET /app: Bearer [token]");
    assert_eq!(world.requests("GET", "/app"), 0);
}
