use airlock_domain::CommitId;
use airlock_github::{CommitSpec, Error, Reapplied, Violation};
use airlock_simulator::github::{Branches, Fault, NewRepo, Rule, Ruleset};

use super::world::{BRANCH, World, branch, shell, task};

const FIX: &str = "echo Hello >README.md";

fn moved() -> Result<(), Error> {
    Err(Error::BranchMoved(branch(BRANCH)))
}

#[tokio::test]
async fn the_checked_tree_lands_as_one_commit_on_the_pinned_base() {
    let world = World::new().await;
    let base = world.alice_writes("main", "n", "1");
    let checked = world.change(&base, "git mv src/a.rs b.rs; echo Hello >README.md");
    world.alice_writes("main", "n", "2");
    let commit = world.mirror.commit(&world.repo, checked.spec()).await.unwrap();
    assert!(world.tokens().iter().all(|token| !token.can_write_contents()));

    let (app, mirror, id) = (world.app.clone(), world.mirror.clone(), world.repo.id());
    let publish = async move {
        app.with_write_access(id, async |access| mirror.push(access, &task(), &commit, None).await)
            .await
    };
    tokio::spawn(publish).await.unwrap().unwrap();
    assert_eq!(
        shell(&world.origin.path(), &format!("git log -1 --format='%T %P %an %cn %s' {BRANCH}")),
        format!("{} {base} airlock[bot] airlock[bot] Fix the typo", checked.tree)
    );
    let cached = format!("git cat-file -e {} || echo absent", checked.tree);
    assert_eq!(shell(&world.mirror.git_dir(id), &cached), "absent");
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
async fn a_branch_that_a_person_moved_rewound_or_deleted_is_left_alone() {
    let world = World::new().await;
    let first = world.commit(&world.head(), FIX).await;
    world.push(&first, None).await.unwrap();
    let second = world.commit(first.id(), "echo more >>README.md").await;
    assert_eq!(world.push(&second, None).await, moved());

    let theirs = world.alice_writes(BRANCH, "n", "mine");
    assert_eq!(world.push(&second, Some(first.id())).await, moved());
    assert_eq!(world.origin.branch(BRANCH), Some(theirs));
    world.origin.set_branch(&world.alice, BRANCH, "main").unwrap();
    assert_eq!(world.push(&second, Some(first.id())).await, moved());
    world.origin.delete_branch(&world.alice, BRANCH).unwrap();
    assert_eq!(world.push(&second, Some(first.id())).await, moved());

    world.origin.set_branch(&world.alice, BRANCH, first.id().as_str()).unwrap();
    assert_eq!(world.push(&second, Some(first.id())).await, Ok(()));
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
async fn a_branch_named_agent_is_found_before_and_at_the_push() {
    let world = World::new().await;
    world.origin.set_branch(&world.alice, "agent", "main").unwrap();
    assert_eq!(world.repo.check_agent_prefix().await, Err(Error::PrefixTaken));
    let commit = world.commit(&world.head(), FIX).await;
    assert_eq!(world.push(&commit, None).await, Err(Error::PrefixTaken));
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
async fn a_commit_goes_only_to_its_own_repository() {
    let world = World::new().await;
    let other = world.github.create_repo(NewRepo::new("acme", "other")).unwrap();
    let commit = world.commit(&world.head(), FIX).await;
    let push = async |access: &_| world.mirror.push(access, &task(), &commit, None).await;
    let outcome = world.app.with_write_access(other.id(), push).await;
    assert!(matches!(outcome, Err(Error::TreeMismatch(_))), "{outcome:?}");
    assert_eq!(other.branch(BRANCH), None);
}

#[tokio::test]
async fn a_branch_is_deleted_only_at_the_expected_commit() {
    let world = World::new().await;
    let (ours, theirs) =
        (world.alice_writes(BRANCH, "n", "1"), world.alice_writes(BRANCH, "n", "2"));
    let delete = async |expected: &CommitId| {
        let delete = async |access: &_| world.mirror.delete_branch(access, &task(), expected).await;
        world.app.with_write_access(world.repo.id(), delete).await
    };
    assert_eq!(delete(&ours).await, moved());
    assert_eq!(delete(&theirs).await, Ok(()));
    assert_eq!(world.origin.branch(BRANCH), None);
    assert_eq!(delete(&theirs).await, Ok(()));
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
