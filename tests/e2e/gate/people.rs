//! Who may ask, and in which repository.

use airlock_config::Role as Service;
use airlock_domain::InstallationId;
use airlock_runtime::RELOAD_FAILED;
use airlock_simulator::github::{Fault, NewRepo, Permissions, Role, Subject, User, UserKind};
use airlock_simulator::model::Step;

use super::{deliver, reacted_to, runs, said_on, stall, stalled, start, toml, verdict};
use crate::world::fix_the_typo;

const ASK: &str = "@airlock is this right?";
const STRANGER: &str = "ignored mention-from-stranger";

#[tokio::test]
async fn each_repository_has_its_own_people() {
    let mut world = start("").await;
    let (alice, widgets) = (world.requester.clone(), world.issue.clone());
    let repo =
        |owner| world.github.create_repo(NewRepo::new(owner, "docs").file("a", "a")).unwrap();
    let (docs, unlisted) = (repo("globex"), repo("initech"));
    assert_ne!(docs.installation(), world.repo.installation());
    let (bob, reader) = (docs.add_user("bob", Role::Write), docs.add_user("rita", Role::Read));
    world.repo.set_role(&bob, Role::Write);
    let copilot = world.github.add_user(77, "Copilot", UserKind::Bot);
    let (ghost, ourselves) = (User::ghost(), world.github.bot());
    let listed = [&alice, &copilot, &ghost, &ourselves].map(|it| format!("{{ id = {} }}", it.id));
    let settings = format!(
        "policy.allowed = [{}]
         repos = [{{ id = {}, name = 'acme/widgets' }},
                  {{ id = {}, name = 'globex/docs', allowed = [], allow_write_access = true }}]",
        listed.join(", "),
        world.repo.id(),
        docs.id(),
    );
    world.stack.reconfigure(toml(&settings)).await.unwrap();
    let theirs = docs.silently().open_issue(&reader, "A question", "");
    let elsewhere = unlisted.silently().open_issue(&alice, "A question", "");

    for (thread, who, expected) in [
        (&widgets, &copilot, "ignored bot-sender"),
        (&widgets, &ourselves, "ignored bot-sender"),
        (&widgets, &ghost, "ignored ghost-sender"),
        (&widgets, &bob, STRANGER),
        (&theirs, &reader, STRANGER),
        (&theirs, &alice, STRANGER),
        (&elsewhere, &alice, "ignored unlisted-repository"),
    ] {
        assert_eq!(verdict(&world, &thread.comment(who, ASK)).await, expected, "{who:?}");
    }
    world.github.inject("GET", "*/permission", 1, Fault::Status(404));
    assert_eq!(verdict(&world, &theirs.comment(&bob, ASK)).await, STRANGER);
    let mut claim = world.delivery_of(&theirs.comment(&reader, ASK)).unwrap().payload();
    claim["comment"]["author_association"] = "OWNER".into();
    assert_eq!(deliver(&world, "issue_comment", &claim).await, STRANGER);
    world.quiet().await;
    assert!(runs(&world).await.is_empty());
    assert!(world.github.read(|state| state.reactions.is_empty()));
    assert_eq!(said_on(&world, &theirs), "");

    let writers = theirs.comment(&bob, ASK);
    let order = theirs.comment(&bob, "@airlock halt");
    assert_eq!(verdict(&world, &writers).await, "accepted mention");
    assert_eq!(verdict(&world, &order).await, "rejected not-an-operator");
    world.quiet().await;
    let said = said_on(&world, &theirs);
    assert!(said.contains("It is fine.") && said.contains("Only an operator"), "{said}");
    assert!(reacted_to(&world, Subject::Comment(order.id)));

    // A login is not a person.
    let renamed = world.github.add_user(alice.id.number(), "alicia", UserKind::User);
    let squatter = world.github.add_user(78, "alice", UserKind::User);
    assert_eq!(verdict(&world, &widgets.comment(&squatter, ASK)).await, STRANGER);

    let path = world.stack.config_path();
    let good = std::fs::read_to_string(&path).unwrap();
    let draft = path.with_extension("new");
    std::fs::write(&draft, good.replace("id = 77", "id = 78").replace("allow_write", "alow_write"))
        .unwrap();
    std::fs::rename(draft, path).unwrap();
    let complaint = world.stack.service(Service::Gate).wait_for_log(RELOAD_FAILED).await.unwrap();
    assert!(complaint.contains("alow_write_access"), "{complaint}");
    assert_eq!(verdict(&world, &widgets.comment(&squatter, ASK)).await, STRANGER);
    assert_eq!(verdict(&world, &widgets.comment(&renamed, ASK)).await, "accepted mention");
    world.bot_says("Only an operator can pause or halt me.").await;
    // The story itself wrote this one in the bot's name.
    world.bot_says(ASK).await;
    world.finish().await;
}

#[tokio::test]
async fn a_task_outlives_a_rename_and_a_transfer() {
    let world = start("").await;
    let (alice, [edit, finish]) = (&world.requester, fix_the_typo());
    world.model.script([edit, stall(), finish]);
    world.alice_comments("@airlock fix the typo");
    let call = stalled(&world, "").await;
    world.bot_says("Working on it").await;

    world.repo.rename(alice, "gadgets");
    world.github.install(InstallationId(777), "globex", Permissions::usual());
    world.repo.transfer(alice, "globex");
    world.model.release(&call);

    let pull = world.pull_request().await;
    assert_eq!(world.repo.file(&pull.head, "greeting.txt").unwrap(), "Hello, world\n");
    world.bot_says("**Done.**").await;
    world.model.script([Step::text("Still here.")]);
    world.alice_comments(ASK);
    world.bot_says("Still here.").await;
    assert!(world.model.requests().pop().unwrap().prompt().contains("globex/gadgets"));
    world.finish().await;
}
