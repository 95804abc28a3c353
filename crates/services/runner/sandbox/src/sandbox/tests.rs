//! The client against a peer that says what no honest toolbox would.

use futures::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::containment::tests::{contained, expected};
use airlock_toolbox::arguments;

fn message(response: Response) -> Vec<u8> {
    airlock_toolbox::Frame::Message(response).encode().unwrap()
}

/// A peer that states `facts`, says `then`, and falls silent. The token tells of its destruction.
async fn start(facts: Facts, then: Vec<u8>) -> (Result<Sandbox, Error>, CancellationToken) {
    let (mut silence, never) = tokio::io::duplex(1);
    let script = std::io::Cursor::new([message(Response::Facts(facts)), then].concat());
    let destroyed = CancellationToken::new();
    let token = destroyed.clone();
    let destroy = async move {
        silence.shutdown().await.unwrap();
        token.cancel();
    };
    let process = Process {
        stdin: Box::pin(tokio::io::sink()),
        stdout: Box::pin(script.chain(never)),
        stderr: Default::default(),
        expected: expected(),
        destroy: destroy.boxed(),
    };
    let started = async {
        let (sandbox, expected) =
            Sandbox::start(async { Ok(process) }, Duration::from_secs(3600)).await?;
        sandbox.if_contained(&expected).await
    };
    (started.await, destroyed)
}

fn list() -> Tool {
    Tool::List(arguments::List { path: ".".into() })
}

#[tokio::test]
async fn an_uncontained_or_mismatched_sandbox_is_destroyed_unused() {
    let (result, destroyed) = start(Facts { uid: 0, ..contained() }, vec![]).await;
    assert!(matches!(result, Err(Error::Uncontained(_))) && destroyed.is_cancelled());
    let (result, destroyed) = start(Facts { protocol: 0, ..contained() }, vec![]).await;
    assert!(matches!(result, Err(Error::Unusable { .. })) && destroyed.is_cancelled());
}

#[tokio::test]
async fn any_breach_of_the_protocol_kills_it() {
    let outcome = |size| message(Response::Tool(Outcome { ok: true, output: "x".repeat(size) }));
    let (sandbox, destroyed) = start(contained(), outcome(MAX_TEXT_BYTES)).await;
    let sandbox = sandbox.unwrap();
    assert!(sandbox.tool(&list()).await.unwrap().ok && !destroyed.is_cancelled());

    for answer in [
        outcome(MAX_TEXT_BYTES + 1),
        message(Response::Done),
        b"M\xff\xff\xff\xff".to_vec(),
        b"M\0\0\0\x01{".to_vec(),
        b"C\0\0\0\x01x".to_vec(),
        b"noise".to_vec(),
    ] {
        let (sandbox, destroyed) = start(contained(), answer).await;
        let sandbox = sandbox.unwrap();
        assert!(matches!(sandbox.tool(&list()).await, Err(Error::Lost(_))));
        assert!(destroyed.is_cancelled());
        assert!(matches!(sandbox.tool(&list()).await, Err(Error::Killed)));
    }
}

#[tokio::test(start_paused = true)]
async fn silence_kills_it() {
    let (sandbox, destroyed) = start(contained(), vec![]).await;
    let error = sandbox.unwrap().tool(&list()).await.unwrap_err();
    assert!(error.to_string().contains("no answer in 60 s") && destroyed.is_cancelled());
}

#[tokio::test]
async fn abandoning_a_request_kills_it() {
    let sandbox = start(contained(), vec![]).await.0.unwrap();
    assert!(sandbox.tool(&list()).now_or_never().is_none());
    assert!(matches!(sandbox.tool(&list()).await, Err(Error::Killed)));
}
