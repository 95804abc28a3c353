//! Only a push has a token that can write, and only while it lasts.

use std::time::Duration;

use airlock_forge::{Credential, Error};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use futures::FutureExt as _;
use secrecy::ExposeSecret as _;
use tokio::process::Command;

use crate::world::World;
use crate::{BRANCH, FIX, Fixture};

const REVOCATION_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn a_reader_cannot_write<F: Fixture>() {
    let world = World::<F>::new().await;
    let (repo, head) = (&world.repo, world.main());
    world.mirror.ensure(repo, &head).await.unwrap();
    let (cache, url) = (world.mirror.git_dir(repo.id()), repo.git_remote().await.unwrap().url);
    let git_succeeds = async |args: &[&str]| {
        let attempt = |Credential { user, secret }| {
            let basic = BASE64_STANDARD.encode(format!("{user}:{}", secret.expose_secret()));
            let mut git = Command::new("git");
            git.args(args).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
            git.env("GIT_DIR", &cache).env("GIT_CONFIG_NOSYSTEM", "1").envs([
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_CONFIG_COUNT", "1"),
                ("GIT_CONFIG_KEY_0", "http.extraHeader"),
                ("GIT_CONFIG_VALUE_0", &format!("Authorization: Basic {basic}")),
            ]);
            async move {
                let output = git.output().await.unwrap();
                let stderr = String::from_utf8_lossy(&output.stderr);
                output.status.success().then(Vec::new).ok_or(Error::local("run git", stderr))
            }
            .boxed()
        };
        repo.with_read_credential(&attempt).await.is_ok()
    };
    assert!(git_succeeds(&["ls-remote", url.as_str()]).await);
    assert!(!git_succeeds(&["push", url.as_str(), &format!("{head}:refs/heads/{BRANCH}")]).await);
    assert_eq!(world.head(BRANCH), None);

    let number = world.server.open_issue(&world.alice, "Typo", "").await;
    repo.create_comment(number, "Working").await.unwrap();
    assert_eq!(world.server.live_write_tokens().await, 0);
}

pub async fn no_write_token_outlives_its_push<F: Fixture>() {
    let world = World::<F>::new().await;
    let (server, commit) = (&world.server, world.commit(&world.main(), FIX).await);
    let count = async |_: &_| Ok::<_, Error>(server.live_write_tokens().await);
    assert_eq!(world.writer.with_write_access(world.repo.id(), count).await, Ok(1));
    assert!(world.push(&commit, Some(&world.main())).await.is_err());
    assert_eq!(server.live_write_tokens().await, 0);
    world.push(&commit, None).await.unwrap();
    assert_eq!(server.live_write_tokens().await, 0);

    let pull = world.open_pull().await.unwrap();
    world.writer.mark_ready(world.repo.id(), &pull).await.unwrap();
    assert_eq!(server.live_write_tokens().await, 0);
}

pub async fn a_write_token_is_revoked_when_its_user_is_cancelled<F: Fixture>() {
    let world = World::<F>::new().await;
    let (started, working) = tokio::sync::oneshot::channel();
    let work = async |_: &_| {
        started.send(()).unwrap();
        std::future::pending::<Result<(), Error>>().await
    };
    tokio::select! {
        outcome = world.writer.with_write_access(world.repo.id(), work) => panic!("{outcome:?}"),
        _ = working => {}
    }
    let revoked = async {
        while world.server.live_write_tokens().await > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let waited = tokio::time::timeout(REVOCATION_TIMEOUT, revoked).await;
    assert!(waited.is_ok(), "the token was not revoked");
}
