use airlock_config::Config;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::EngineProxy;
use crate::{Backend, Error, Spec, testing};

#[tokio::test]
async fn a_runner_with_the_token_gets_a_profile_s_sandbox_and_no_other() {
    let Some(_) = testing::docker().await else { return };
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (serving, served) = oneshot::channel::<()>();
    let proxy = EngineProxy::new(|| Some(Config::default()), "token");
    let proxy = tokio::spawn(proxy.serve(listener, served));

    let stranger = Backend::through_proxy(&address, "guess".into()).await;
    assert!(stranger.err().unwrap().to_string().contains("the token is wrong"));
    let backend = Backend::through_proxy(&address, "token".into()).await.unwrap();
    let other = Spec { image: "debian:trixie-slim".into(), ..Spec::new("test") };
    let refusal = backend.start(&other).await.err().unwrap();
    assert!(matches!(refusal, Error::Unusable { problem, .. } if problem.contains("no profile")));
    assert_eq!(backend.image_id(&other).await, None);

    let spec = Spec::new("test");
    let (first, second) = tokio::try_join!(backend.start(&spec), backend.start(&spec)).unwrap();
    first.kill().await;
    assert!(second.is_alive().await);
    drop(serving);
    proxy.await.unwrap();
    assert!(!second.is_alive().await);
}
