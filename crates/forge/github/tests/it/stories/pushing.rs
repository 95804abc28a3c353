use airlock_forge::{Error, Violation};
use airlock_forge_conformance::{BRANCH, FIX, branch, shell};
use airlock_git::{CommitSpec, Reapplied};
use airlock_simulator::github::{Branches, Fault, Rule, Ruleset};

use super::world::World;

fn moved() -> Result<(), Error> {
    Err(Error::BranchMoved(branch(BRANCH)))
}

#[tokio::test]
async fn a_push_whose_answer_is_lost_is_found_and_a_retry_moves_nothing() {
    let world = World::new().await;
    let commit = world.commit(&world.head(), FIX).await;
    world.github.inject("POST", "*/git-receive-pack", 1, Fault::Status(502));
    assert!(matches!(world.push(&commit, None).await, Err(Error::Ambiguous { .. })));
    world.github.inject("POST", "*/git-receive-pack", 1, Fault::DropAnswer);
    assert_eq!(world.push(&commit, None).await, Ok(()));

    let pushes = world.requests("POST", "/git-receive-pack");
    let again = world.commit(&world.head(), FIX).await;
    assert_eq!(world.origin.branch(BRANCH).as_ref(), Some(again.id()));
    assert_eq!(world.push(&again, None).await, Ok(()));
    assert_eq!(world.requests("POST", "/git-receive-pack"), pushes);
}

#[tokio::test]
async fn a_person_who_pushes_during_our_push_wins() {
    let world = World::new().await;
    let first = world.alice_writes(BRANCH, "n", "1");
    let commit = world.commit(&first, FIX).await;
    let latch = airlock_simulator::github::Latch::default();
    world.github.inject("POST", "*/git-receive-pack", 1, Fault::Stall(latch.clone()));
    let (outcome, theirs) = tokio::join!(world.push(&commit, Some(&first)), async {
        world.github.wait_for(|state| state.requests.iter().position(|r| r.faulted)).await;
        let theirs = world.alice_writes(BRANCH, "n", "2");
        latch.release();
        theirs
    });
    assert_eq!((outcome, world.origin.branch(BRANCH)), (moved(), Some(theirs)));
}

#[tokio::test]
async fn refusals_by_workflows_and_rules_are_told_apart() {
    let world = World::new().await;
    let commit = world.commit(&world.head(), FIX).await;
    for (rule, expected) in
        [(Rule::RequiredSignatures, Violation::Signatures), (Rule::Creation, Violation::Other)]
    {
        world.origin.set_rulesets([Ruleset { branches: Branches::All, ..Ruleset::new(2, [rule]) }]);
        let error = world.push(&commit, None).await.unwrap_err();
        let found =
            matches!(error, Error::RuleViolation { violation, .. } if violation == expected);
        assert!(found, "{error:?}");
    }
    world.origin.set_rulesets([]);
    world.alice_writes("main", ".github/workflows/ci.yml", "on: push\n");
    assert_eq!(world.push(&commit, None).await, Err(Error::WorkflowRefusal));
    assert_eq!(world.push(&world.commit(&world.head(), FIX).await, None).await, Ok(()));
}

#[tokio::test]
async fn a_tree_that_the_pack_does_not_complete_is_refused() {
    let world = World::new().await;
    let (checked, other) = (world.change(&world.head(), FIX), world.change(&world.head(), ":"));
    let not_a_tree = world.head().as_str().parse().unwrap();
    let garbage = world.settings.key_file.as_path();
    for spec in [
        CommitSpec { pack: &other.pack, ..checked.spec() },
        CommitSpec { pack: garbage, ..checked.spec() },
        CommitSpec { tree: &not_a_tree, ..checked.spec() },
    ] {
        let outcome = world.mirror.commit(&world.repo, spec).await;
        assert!(matches!(outcome, Err(Error::TreeMismatch(_))), "{outcome:?}");
    }
    world.mirror.commit(&world.repo, other.spec()).await.unwrap();
}

#[tokio::test]
async fn a_change_is_carried_to_another_base_unless_it_conflicts_or_is_there_already() {
    let world = World::new().await;
    let checked = world.change(&world.head(), FIX);
    world.mirror.ensure(&world.repo, &checked.parent).await.unwrap();
    let onto = async |path, text| {
        let tip = world.alice_writes("main", path, text);
        world.mirror.ensure(&world.repo, &tip).await.unwrap();
        let commits = [&checked.parent, &tip];
        world.mirror.reapply(&world.repo, &checked.pack, &checked.tree, commits).await.unwrap()
    };
    let Reapplied::Bundle(bundle) = onto("n", "1").await else { panic!("no bundle") };
    std::fs::write(world.folder.path().join("bundle"), bundle).unwrap();
    let script = format!(
        "git clone -q '{}' copy; cd copy; git pull -q --ff-only ../bundle work
         git diff --name-only origin/main; cat README.md n",
        world.origin.path().display()
    );
    assert_eq!(shell(world.folder.path(), &script), "README.md\nHello\n1");
    assert_eq!(onto("README.md", "Hallo\n").await, Reapplied::Conflicts(vec!["README.md".into()]));
    assert_eq!(onto("README.md", "Hello\n").await, Reapplied::AlreadyThere);
}
