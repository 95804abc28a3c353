use airlock_domain::InstallationId;
use airlock_forge::{Error, Forge as _, Installations as _};
use airlock_simulator::github::{Fault, Latch, Permissions, State};
use aws_lc_rs::encoding::AsDer;

use super::world::World;

#[tokio::test]
async fn the_app_knows_itself_and_its_bot() {
    let world = World::new().await;
    assert_eq!(world.app.info().await.unwrap().slug, "airlock");
    let bot = world.repo.bot().await.unwrap();
    assert!(bot.is_bot() && bot.id == world.github.bot().id);
    let email = world.repo.author(&bot).email;
    assert_eq!(email, format!("{}+airlock[bot]@users.noreply.127.0.0.1", bot.id));
}

#[tokio::test]
async fn a_slightly_fast_clock_passes_at_once_and_a_wrong_one_is_allowed_for() {
    let world = World::new().await;
    world.github.set_clock_offset(-30);
    world.app.info().await.unwrap();
    assert_eq!(world.requests("GET", "/app"), 1);
    for (offset, requests) in [(-7200, 4), (7200, 7)] {
        world.github.set_clock_offset(offset);
        world.app.info().await.unwrap();
        world.app.info().await.unwrap();
        assert_eq!(world.requests("GET", "/app"), requests);
    }
    world.repo.repository().await.unwrap();
    world.repo.repository().await.unwrap();
    assert_eq!(world.tokens().len(), 1);
}

#[tokio::test]
async fn no_call_fails_while_the_key_is_replaced() {
    let world = World::new().await;
    let call_with = async |pem: &str| {
        std::fs::write(&world.settings.key_file, pem).unwrap();
        world.app.info().await.map(drop)
    };
    let (old, new) = (world.github.key(), world.github.add_key().unwrap());
    let rejected = world.github.add_key().unwrap();
    world.github.remove_key(&rejected).unwrap();
    assert_eq!(call_with(&new.pem()[..700]).await, Ok(()));
    assert_eq!(call_with(rejected.pem()).await, Ok(()));

    world.github.remove_key(&old).unwrap();
    assert!(matches!(call_with(rejected.pem()).await, Err(Error::Unauthorized { .. })));
    let pair = aws_lc_rs::rsa::KeyPair::from_der(pem::parse(new.pem()).unwrap().contents());
    let pkcs8 = pem::Pem::new("PRIVATE KEY", pair.unwrap().as_der().unwrap().as_ref());
    assert_eq!(call_with(&pem::encode(&pkcs8)).await, Ok(()));
    assert_eq!(call_with("").await, Ok(()));

    let refusal = world.connect(|_, _| {}).err().unwrap();
    assert!(refusal.to_string().contains("key.pem is unusable"), "{refusal}");
}

#[tokio::test]
async fn reads_and_comments_share_narrow_tokens_that_cannot_write_contents() {
    let world = World::new().await;
    let number = world.origin.open_issue(&world.alice, "Typo", "").number();
    tokio::try_join!(world.repo.issue(number), world.repo.repository()).unwrap();
    for body in ["one", "two"] {
        world.repo.create_comment(number, body).await.unwrap();
    }
    assert_eq!(world.tokens().len(), 2);
    for token in world.tokens() {
        assert_eq!(token.repositories, Some(vec![world.repo.id()]));
        assert!(!token.can_write_contents() && token.secret.len() > 400);
    }
}

#[tokio::test]
async fn a_fresh_token_is_tried_again_while_it_replicates() {
    let world = World::new().await;
    world.github.inject(
        "GET",
        &format!("/repositories/{}", world.repo.id()),
        2,
        Fault::Status(401),
    );
    world.repo.repository().await.unwrap();
    assert_eq!(world.tokens().len(), 1);
}

#[tokio::test]
async fn work_outlasts_a_token() {
    let world = World::new().await;
    let commit = world.commit(&world.head(), "echo Hello >README.md").await;
    world.github.expire_tokens();
    world.push(&commit, None).await.unwrap();
    assert_eq!(world.tokens().len(), 3);
}

#[tokio::test]
async fn a_repository_is_followed_through_a_rename_and_a_transfer() {
    let world = World::new().await;
    world.repo.repository().await.unwrap();
    world.origin.rename(&world.alice, "gadgets");
    world.github.install(InstallationId(77), "globex", Permissions::usual());
    world.origin.transfer(&world.alice, "globex");
    let commit = world.commit(&world.head(), "echo Hello >README.md").await;
    world.push(&commit, None).await.unwrap();
    assert_eq!(world.repo.repository().await.unwrap().full_name, "globex/gadgets");

    world.origin.transfer(&world.alice, "initech");
    let head = world.repo.branch_head(&"main".parse().unwrap()).await;
    assert_eq!(head, Err(Error::NotInstalled(world.repo.id())));
}

#[tokio::test]
async fn write_access_is_revoked_after_a_failure() {
    let world = World::new().await;
    world.github.inject("DELETE", "/installation/token", 1, Fault::Status(502));
    let (writer, id) = (world.writer.clone(), world.repo.id());
    let fail = async move { writer.with_write_access(id, async |_| Err(Error::PrefixTaken)).await };
    assert_eq!(tokio::spawn(fail).await.unwrap(), Err::<(), _>(Error::PrefixTaken));
    let [token] = &world.tokens()[..] else { panic!("expected one token") };
    assert!(token.can_write_contents() && token.revoked);
    assert_eq!(token.repositories, Some(vec![id]));
}

#[tokio::test]
async fn write_access_is_revoked_when_cancelled_while_minting() {
    let world = World::new().await;
    let minting = Latch::default();
    world.github.inject("POST", "*/access_tokens", 1, Fault::Stall(minting.clone()));
    let forever = async |_: &_| std::future::pending::<Result<(), Error>>().await;
    tokio::select! {
        _ = world.writer.with_write_access(world.repo.id(), forever) => unreachable!(),
        _ = world.github.wait_for(|state| state.requests.iter().position(|r| r.faulted)) => {}
    }
    minting.release();
    let revoked = |state: &State| state.tokens.iter().any(|token| token.revoked).then_some(());
    world.github.wait_for(revoked).await;
}

#[tokio::test]
async fn the_runbook_revokes_every_token_and_suspends() {
    let world = World::new().await;
    world.repo.repository().await.unwrap();
    world.github.inject("DELETE", "/installation/token", 3, Fault::Status(503));
    world.writer.with_write_access(world.repo.id(), async |_| Ok::<_, Error>(())).await.unwrap();
    assert!(world.tokens().iter().all(|token| !token.revoked));

    world.app.revoke_all_tokens().await.unwrap();
    assert_eq!(world.tokens().len(), 2);
    assert!(world.tokens().iter().all(|token| token.revoked));

    let installation = world.origin.installation().unwrap();
    world.app.suspend(installation).await.unwrap();
    assert_eq!(world.repo.repository().await, Err(Error::Suspended));
}
