//! Held proposals, and who can decide on them.

use airlock_simulator::github::{ReviewState, Role, User};
use toml::{Table, toml};

use super::job::{Job, a_note, assert_has, finish, new_cue, propose, roomy, write, write_tokens};
use crate::world::{APPROVED, World};

/// Bob approves. Alice may ask, but not approve.
async fn with_an_approver() -> (World, User) {
    let mut world = roomy(Table::new()).await;
    let bob = world.repo.add_user("bob", Role::Write);
    let id = bob.id.number();
    let approvers = toml! { policy = { approvers = [{ id = id, login = "bob" }] } };
    world.stack.reconfigure(approvers).await.unwrap();
    (world, bob)
}

async fn says(world: &World, job: &Job, who: &User, text: &str) {
    job.thread.comment(who, text);
    world.quiet().await;
}

#[tokio::test]
async fn only_an_approver_s_own_words_release_exactly_what_the_card_showed() {
    let (world, bob) = with_an_approver().await;
    let (alice, stranger) = (&world.requester, world.github.user("mallory"));
    let job =
        Job::ask(&world, [propose("Makefile", "one"), propose("Makefile", "onf")].concat()).await;
    let (card, code) = job.held(&world).await;
    assert!(card.starts_with("@bob "), "{card}");
    let shown =
        ["by @alice", &job.branch(), "`main`", "`held-path`", "+MODEL one", "MODEL summary"];
    assert_has(&card, &shown);

    let approve = format!("@airlock approve {code}");
    says(&world, &job, &stranger, &approve).await;
    says(&world, &job, alice, &approve).await;
    job.comment_with(&world, "Only an approver can decide");
    let innocent = job.thread.comment(&bob, "Let me look.");
    job.thread.edit_comment(alice, &innocent, &approve).unwrap();
    // Nor does it help to announce the edited comment as a new one.
    world.github.set_clock_offset(5);
    let edited = job.thread.edit_comment(alice, &innocent, &format!("{approve} ")).unwrap();
    let mut forged = world.delivery_of(&innocent).unwrap().payload();
    forged["comment"]["body"] = edited.body.into();
    world.github.deliver("issue_comment", forged.to_string()).await.unwrap();
    world.quiet().await;
    job.held(&world).await;
    assert_eq!(write_tokens(&world), 0);

    let cue = new_cue();
    let reject = async { _ = job.thread.comment(&bob, &format!("@airlock reject {code} {cue}")) };
    let second = Job::started_by(&world, &job.thread, &cue, reject).await;
    let (card, new_code) = second.held(&world).await;
    assert_has(&card, &["+MODEL onf"]);
    assert!(world.model.requests().last().unwrap().mentions(&cue));
    assert_has(
        &job.comment_with(&world, "+MODEL one"),
        &["no longer waiting", "Rejected by `bob`"],
    );
    assert_eq!(second.task, job.task);
    says(&world, &job, &bob, &approve).await;
    job.comment_with(&world, "decided or withdrawn already");
    second.held(&world).await;

    let approve = format!("@airlock approve {new_code}");
    says(&world, &job, &bob, &approve).await;
    let pull = second.published(&world).await;
    assert_eq!(world.repo.file(&pull.head, "Makefile").unwrap(), "MODEL onf\n");
    assert_has(&pull.body, &["`bob` approved the push"]);
    world.repo.delete_branch(alice, &pull.head).unwrap();
    says(&world, &job, &bob, &approve).await;
    assert_eq!((world.repo.branch(&pull.head), write_tokens(&world)), (None, 1));
    world.bot_says("was edited before I read it").await;
    world.bot_says("your reason goes to a new run").await;
    world.bot_says(APPROVED).await;
    world.finish().await;
}

#[tokio::test]
async fn an_operator_reads_and_decides_what_no_card_can_show_until_it_expires() {
    let mut world = roomy(Table::new()).await;
    // No comment can hold the first line.
    let long = "MODEL line ".repeat(6000) + "\nthe last line\n";
    let script = vec![write("Makefile", &long), finish("MODEL title", "MODEL summary.")];
    let script = [script, propose("Makefile", "short")].concat();
    let job = Job::ask(&world, script).await;
    let (card, code) = job.held(&world).await;
    assert!(job.thread.comments().iter().all(|comment| !comment.body.contains("MODEL")));
    assert_has(&card, &[&format!("`airlock tasks diff {}`", job.task)]);
    let read = world.airlock(&["tasks", "diff", &job.task]).await.expect(0);
    assert!(read.stdout.starts_with("diff --git") && read.stdout.ends_with("+the last line\n"));
    assert_has(&read.stderr, &["> MODEL title", "> MODEL summary.", "held-path", &code]);
    let shown = world.airlock(&["tasks", "show", &job.task]).await.expect(0).stdout;
    assert_has(&shown, &["alice", "acme/widgets#", "held", &code]);

    let cue = new_cue();
    let reject = async { _ = world.airlock(&["reject", &code, &cue]).await.expect(0) };
    let second = Job::started_by(&world, &job.thread, &cue, reject).await;
    let (_, new_code) = second.held(&world).await;
    world.airlock(&["approve", &code]).await.expect(1);
    world.airlock(&["approve", &new_code]).await.expect(0);
    second.reaches(&world, "published").await;
    world.airlock(&["approve", &new_code]).await.expect(1);

    world.stack.reconfigure(toml! { policy = { approval_expiry = "1s" } }).await.unwrap();
    let job = Job::ask(&world, propose("Makefile", "late")).await;
    job.reaches(&world, "dropped").await;
    job.dropped(&world, "expired").await;
    job.comment_with(&world, "no longer waiting");
    let code = world.airlock(&["tasks", "diff", &job.task, "--json"]).await.json()["code"].clone();
    world.airlock(&["approve", code.as_str().unwrap()]).await.expect(1);
    assert_eq!(write_tokens(&world), 1);
    world.finish().await;
}

#[tokio::test]
async fn the_second_person_status_waits_for_someone_who_did_not_ask() {
    let world = roomy(toml! { policy = { pull_request = { second_person_status = true } } }).await;
    let bob = world.repo.add_user("bob", Role::Write);
    let status_of_head = async |branch: &str, wanted: &str| {
        let head = world.repo.branch(branch).unwrap();
        let shown = world.on_github("the status", |state| {
            let last = state.statuses.iter().rfind(|status| status.commit == head)?;
            (last.state == wanted).then(|| last.context.clone())
        });
        assert_eq!(shown.await, "airlock/second-person");
    };
    let pull = Job::ask(&world, a_note()).await.published(&world).await;
    let thread = world.repo.thread(pull.number).unwrap();
    status_of_head(&pull.head, "pending").await;
    for reviewer in [&world.requester, &world.github.user("mallory")] {
        thread.review(reviewer, ReviewState::Approved, "", &[]).unwrap();
    }
    world.quiet().await;
    assert!(world.github.read(|state| state.statuses.iter().all(|it| it.state == "pending")));
    thread.review(&bob, ReviewState::Approved, "", &[]).unwrap();
    status_of_head(&pull.head, "success").await;

    Job::ask_on(&world, &thread, propose("more.txt", "more")).await.published(&world).await;
    status_of_head(&pull.head, "pending").await;
    world.finish().await;
}
