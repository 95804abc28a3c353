use std::time::Duration;

use airlock_quarantine::{Error, InspectError};

use super::{
    crafted::{Crafted, Id},
    *,
};

/// Submits the tree that `build` makes, given the id of a small blob.
fn craft(world: &World, build: impl FnOnce(&mut Crafted, &Id) -> Id) {
    let mut bundle = Crafted::default();
    let blob = bundle.object("blob", b"x\n");
    let tree = build(&mut bundle, &blob);
    bundle.submit(world, &tree);
}

fn nest(bundle: &mut Crafted, leaf: Id, depth: usize, entries: &[&str]) -> Id {
    (0..depth).fold(leaf, |inner, _| {
        bundle.tree(&entries.iter().map(|&entry| (entry, &inner)).collect::<Vec<_>>())
    })
}

#[test]
fn a_damaged_bundle() {
    let world = World::new();
    world.write("a", "x\n");
    world.submit();
    world.expect("pass");
    let whole = fs::read(&world.bundle).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 30] ^= 0xFF;
    let filtered = [b"# v3 git bundle\n@filter=blob:none\n", &whole[16..]].concat();
    let endless = vec![b'#'; 300_000];
    for bytes in [b"", &whole[..40], &whole[..whole.len() - 9], &flipped, &filtered, &endless] {
        fs::write(&world.bundle, bytes).unwrap();
        world.expect("refuse malformed-bundle");
    }
}

#[test]
fn a_ref_that_names_no_commit() {
    let world = World::new();
    let mut bundle = Crafted::default();
    let blob = bundle.object("blob", b"x");
    bundle.write(&world, &blob);
    world.expect("refuse malformed-bundle");
    Crafted::default().write(&world, &vec![7; 20]);
    world.expect("refuse malformed-bundle");
}

#[test]
fn extra_refs() {
    let world = World::new();
    world.write("a", "x\n");
    world.commit();
    git(&world.work, "tag v1");
    world.make_bundle("origin/main..main v1");
    world.expect("refuse bundle-refs");
}

#[test]
fn a_wrong_base() {
    let world = World::new();
    world.submit();
    world.commit();
    world.make_bundle("HEAD~1..HEAD");
    world.expect("refuse wrong-base");
    for start in ["-b older origin/main~1", "--orphan unrelated"] {
        git(&world.work, &format!("checkout -q {start}"));
        world.write("a", start);
        world.submit();
        world.expect("refuse wrong-base");
    }
}

#[test]
fn malformed_trees() {
    let world = World::new();
    for (entries, expected) in [
        (&["100644 a", "100644 b"][..], "pass"),
        (&["100644 b", "100644 a"], "refuse malformed-object"),
        (&["100644 a", "100644 a"], "refuse malformed-object"),
        (&["100644 .."], "refuse malformed-object"),
        (&["100644 a/b"], "refuse malformed-object"),
        (&["100644 "], "refuse malformed-object"),
        (&["100664 a"], "refuse malformed-object"),
        (&["104755 a"], "refuse malformed-object"),
        (&["0100644 a"], "refuse malformed-object"),
        (&["40000 a"], "refuse malformed-object"),
        (&["120000 .gitmodules"], "refuse malformed-object"),
    ] {
        println!("{entries:?}");
        craft(&world, |bundle, blob| nest(bundle, blob.clone(), 1, entries));
        world.expect(expected);
    }
}

#[test]
fn missing_and_malformed_objects_and_empty_folders() {
    let world = World::new();
    craft(&world, |bundle, _| bundle.tree(&[("100644 a", &vec![7; 20])]));
    world.expect("refuse malformed-object");
    craft(&world, |bundle, blob| {
        bundle.object("commit", b"nonsense");
        bundle.tree(&[("100644 a", blob)])
    });
    world.expect("refuse malformed-object");
    craft(&world, |bundle, blob| {
        let empty = bundle.tree(&[]);
        bundle.tree(&[("40000 .github", &empty), ("100644 a", blob)])
    });
    world.expect("refuse malformed-object");
}

#[test]
fn a_bundle_cannot_pass_its_fault_off_as_ours() {
    let world = World::new();
    craft(&world, |bundle, _| {
        let modules = bundle.object("blob", b"[submodule \"a\"]\nurl = -No space left on device\n");
        bundle.tree(&[("100644 .gitmodules", &modules)])
    });
    world.expect("refuse malformed-object");
}

#[test]
fn git_in_any_spelling() {
    let world = World::new();
    for (name, expected) in [
        (".git", "refuse git-directory"),
        (".GiT", "refuse git-directory"),
        (".g\u{200C}it", "refuse git-directory"),
        ("git~1", "refuse git-directory"),
        (".git. ", "refuse git-directory"),
        (".ｇｉｔ", "refuse git-directory"),
        (".gitx", "pass"),
    ] {
        craft(&world, |bundle, blob| {
            let inner = bundle.tree(&[("100644 config", blob)]);
            bundle.tree(&[(&format!("40000 {name}"), &inner)])
        });
        world.expect(expected);
    }
}

#[test]
fn an_object_bomb_even_if_a_later_commit_deletes_it() {
    let world = World::new();
    world.write("zeros", vec![0; 3 << 20]);
    world.commit();
    fs::rename(world.work.join("notes.txt"), world.work.join("zeros")).unwrap();
    world.submit();
    world.expect("pass");
    world.expect_limit(&Limits { object_bytes: 2 << 20, ..Limits::default() }, "memory");
}

#[test]
fn delta_bombs() {
    let world = World::new();
    let submit = |deltas, copies| {
        craft(&world, |bundle, blob| {
            let base = bundle.object("blob", &[0; 1 << 16]);
            (0..deltas).for_each(|n| bundle.repeating_delta(&base, copies, n));
            bundle.tree(&[("100644 a", blob)])
        });
    };
    submit(2, 2);
    world.expect("pass");
    submit(1, 1 << 16);
    world.expect_limit(&Limits::default(), "memory");
    world.expect_limit(&Limits { object_bytes: 1 << 40, ..Limits::default() }, "memory");
    submit(2000, 256);
    world.expect_limit(&Limits { cpu_seconds: 1, ..Limits::default() }, "too long");
}

#[test]
fn tree_bombs() {
    let world = World::new();
    let limits = Limits { file_bytes: 4 << 20, cpu_seconds: 1, ..Limits::default() };
    for leaves in [&["100644 f"][..], &[]] {
        craft(&world, |bundle, blob| {
            let leaf = nest(bundle, blob.clone(), 1, leaves);
            nest(bundle, leaf, 40, &["40000 a", "40000 b"])
        });
        world.expect_under(&limits, "refuse resource-limit");
    }
}

#[test]
fn one_blob_under_many_names() {
    let world = World::new();
    craft(&world, |bundle, _| {
        let blob = bundle.object("blob", &[b'x'; 1 << 18]);
        let leaf = bundle.tree(&[("100644 f", &blob)]);
        nest(bundle, leaf, 9, &["40000 a", "40000 b"])
    });
    world.expect_limit(&Limits::default(), "too much data");
}

#[test]
fn deep_trees() {
    let world = World::new();
    let refused = "refuse resource-limit";
    for (depth, expected) in [(64, "pass"), (65, refused), (30_000, refused)] {
        craft(&world, |bundle, blob| {
            let leaf = bundle.tree(&[("100644 f", blob)]);
            nest(bundle, leaf, depth, &["40000 a"])
        });
        world.expect(expected);
    }
}

#[test]
fn counted_limits_refuse_one_above() {
    let world = World::new();
    world.write("a", "1\n2\n");
    world.submit();
    let bundle_bytes = world.bundle.metadata().unwrap().len();
    let exact =
        Limits { bundle_bytes, objects: 3, changed_paths: 1, added_lines: 2, ..Limits::default() };
    world.expect_under(&exact, "pass");
    world.expect_limit(&Limits { bundle_bytes: bundle_bytes - 1, ..exact.clone() }, "larger");
    world.expect_limit(&Limits { objects: 2, ..exact.clone() }, "objects");
    world.expect_limit(&Limits { changed_paths: 0, ..exact.clone() }, "paths");
    world.expect_limit(&Limits { added_lines: 1, ..exact }, "lines");
}

#[test]
fn our_own_failures_are_not_refusals() {
    let world = World::new();
    world.commit();
    let only_in_bundle = git(&world.work, "rev-parse HEAD").parse().unwrap();
    world.submit();
    let failure =
        |limits: &Limits, repo: &Path, base: &CommitId, bundle: &Path| match Quarantine::new(
            limits.clone(),
        )
        .unwrap()
        .inspect(repo, base, bundle)
        {
            Err(InspectError::Failed(error)) => error,
            other => panic!("{other:?}"),
        };
    let World { repo, base, bundle, .. } = &world;
    let (usual, elsewhere) = (&Limits::default(), world.folder.path());
    let hurried = &Limits { timeout: Duration::ZERO, ..Limits::default() };
    assert!(matches!(failure(usual, repo, &only_in_bundle, bundle), Error::BaseMissing(_)));
    assert!(matches!(failure(usual, elsewhere, base, bundle), Error::NotARepository(_)));
    assert!(matches!(failure(usual, repo, base, elsewhere), Error::UnreadableBundle { .. }));
    assert!(matches!(failure(hurried, repo, base, bundle), Error::TimedOut));
    assert!(matches!(Quarantine::with_git(&repo.join("git"), usual.clone()), Err(Error::NoGit)));
}
