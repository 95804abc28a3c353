use std::os::unix::fs::{PermissionsExt, symlink};

use airlock_diff_rules::{Line, Rule};

use super::*;

#[test]
fn any_ref_any_range_and_any_kind_of_repository() {
    let mut world = World::new();
    let top = world.folder.path().to_owned();
    git(&top, "clone -q --bare repo bare");
    git(&top, "clone -q --shared repo borrowing");
    git(&top, &format!("clone -q --bare --depth=1 file://{}/repo shallow", top.display()));
    git(&world.repo, "worktree add -q ../linked");
    git(&top.join("bare"), "gc -q");
    for content in ["x\n", "y\n"] {
        world.write("a", content);
        world.commit();
    }
    for revisions in ["origin/main..main", "origin/main..HEAD", "main"] {
        world.make_bundle(revisions);
        for repo in ["repo", "bare", "borrowing", "shallow", "linked"] {
            println!("{revisions} on {repo}");
            world.repo = top.join(repo);
            world.expect("pass");
        }
    }
}

#[test]
fn a_whole_bundle_from_a_shallow_clone() {
    let world = World::new();
    fs::write(world.work.join(".git/shallow"), format!("{}\n", world.base)).unwrap();
    world.write("a", "x\n");
    world.commit();
    git(&world.work, "bundle create -q --version=3 ../bundle HEAD");
    for judgement in world.expect_under(&Limits::default(), "pass") {
        assert!(judgement.passed.contains(&Rule::MalformedObject));
    }
}

#[test]
fn commits_that_cancel_out_are_an_empty_change() {
    let world = World::new();
    world.write(".github/a", "x\n");
    world.commit();
    git(&world.work, "rm -rq .github");
    world.submit();
    world.expect("refuse empty-change");
}

#[test]
fn lines_belong_to_the_right_path_whatever_the_names_and_content() {
    let world = World::new();
    world.write("README.md", "one\n++ b/x\ndiff --git a/x b/x\nthree\n@@ -1 +9 @@");
    world.write("a\n\"b", "odd\r\n");
    world.write("empty", "");
    world.write("image", b"\0pixels\xff");
    fs::remove_file(world.work.join("notes.txt")).unwrap();
    symlink("README.md", world.work.join("notes.txt")).unwrap();
    world.write("z/last", "end\n");
    world.submit();
    for inspected in world.inspections(&Limits::default()) {
        let listed = inspected.changes().iter().map(|change| {
            let lines =
                change.added.iter().map(|Line { number, text }| format!(" {number}:{text}"));
            format!("{} -{}{}", change.path, change.removed, lines.collect::<String>())
        });
        assert_eq!(
            listed.collect::<Vec<_>>(),
            [
                "README.md -1 2:++ b/x 3:diff --git a/x b/x 5:@@ -1 +9 @@",
                "a\\u{a}\"b -0 1:odd\r",
                "empty -0",
                "image -0 1:\0pixels\u{FFFD}",
                "notes.txt -1 1:README.md",
                "z/last -0 1:end",
            ]
        );
        assert!(inspected.diff().contains(&0), "binary content is hidden");
    }
}

#[test]
fn modes_renames_and_a_file_that_becomes_a_folder() {
    let world = World::new();
    fs::set_permissions(world.work.join("README.md"), fs::Permissions::from_mode(0o755)).unwrap();
    git(&world.work, "mv notes.txt Makefile");
    world.write("notes.txt/inner", "x\n");
    git(&world.work, "add -A");
    git(&world.work, &format!("update-index --add --cacheinfo 160000,{},sub", "1".repeat(40)));
    git(&world.work, "commit -qm work");
    world.make_bundle("origin/main..HEAD");
    for judgement in
        world.expect_under(&Limits::default(), "refuse submodule held-path new-executable")
    {
        assert_eq!(judgement.stats.files, 4);
    }
}

#[test]
fn attributes_config_and_replacements_change_nothing() {
    let world = World::new();
    let attributes = "* -diff\nimage diff\n";
    world.write(".gitattributes", attributes);
    world.write("image", "\0");
    world.write("long", "x\n".repeat(301));
    world.submit();
    fs::write(world.repo.join(".gitattributes"), attributes).unwrap();
    git(&world.repo, "replace HEAD HEAD~1");
    fs::write(world.repo.join(".git/config"), "not even valid [").unwrap();
    let expected = "refuse protected-path too-many-lines binary-file";
    for judgement in world.expect_under(&Limits::default(), expected) {
        assert_eq!((judgement.stats.files, judgement.stats.added_lines), (3, 303));
    }
}

#[test]
fn the_diff_is_gits_own_and_says_when_it_is_cut() {
    let world = World::new();
    world.write("README.md", "one\nzwö\nthree\n");
    world.submit();
    let expected = git(&world.work, "diff origin/main HEAD") + "\n";
    for diff_bytes in [expected.len(), expected.len() - 1] {
        for inspected in world.inspections(&Limits { diff_bytes, ..Limits::default() }) {
            assert_eq!(inspected.diff(), &expected.as_bytes()[..diff_bytes]);
            assert_eq!(inspected.diff_is_whole(), diff_bytes == expected.len());
        }
    }
}

#[test]
fn the_pack_has_what_the_tree_needs_and_nothing_else() {
    let world = World::new();
    world.write("docs/a.md", "a draft that must not travel\n");
    world.commit();
    world.write("docs/a.md", "final\n");
    world.submit();
    let needed = git(&world.work, "rev-parse HEAD^{tree} HEAD:docs HEAD:docs/a.md");
    let before = git(&world.repo, "count-objects -v");
    for (n, inspected) in world.inspections(&Limits::default()).iter().enumerate() {
        git(world.folder.path(), &format!("clone -q --bare repo target{n}"));
        let target = world.folder.path().join(format!("target{n}"));
        inspected.write_pack(&target.join("objects/pack/pack-new.pack")).unwrap();
        git(&target, "index-pack --strict objects/pack/pack-new.pack");
        let listing = git(&target, "verify-pack -v objects/pack/pack-new.pack");
        let packed = listing.lines().filter_map(|line| line.split(' ').next());
        let packed: BTreeSet<_> = packed.filter(|id| id.len() == 40).collect();
        assert_eq!(packed, needed.lines().collect());
        let commit = git(&target, &format!("commit-tree -m fresh -p main {}", inspected.tree()));
        assert_eq!(git(&target, &format!("show {commit}:docs/a.md")), "final");
    }
    assert_eq!(git(&world.repo, "count-objects -v"), before);
}
