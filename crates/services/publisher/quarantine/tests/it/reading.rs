//! What counts as something to read, and what the diff shows of it.

use std::os::unix::fs::symlink;

use super::*;

fn numbered(word: &str, count: usize) -> String {
    (0..count).map(|number| format!("{word} {number}\n")).collect()
}

/// Submits the work, and expects the verdict on a request. Returns the lines that counted, and the
/// diff unless the change is refused.
#[track_caller]
fn requested(world: &World, expected: &str) -> (u64, String) {
    world.submit();
    let settings = Settings::default().for_a_request();
    let outcomes = quarantines(&Limits::default()).into_iter().map(|with| {
        let checked = with.check(&world.repo, &world.base, &world.bundle, &settings, None).unwrap();
        assert_eq!(summary(checked.judgement()), expected);
        let diff = checked.accepted().map(Inspected::diff).unwrap_or_default();
        (checked.judgement().stats.counted_lines, String::from_utf8_lossy(diff).into_owned())
    });
    let mut outcomes: BTreeSet<_> = outcomes.collect();
    assert_eq!(outcomes.len(), 1);
    outcomes.pop_first().unwrap()
}

#[test]
fn a_rename_counts_and_shows_its_edits() {
    let long = numbered("line", 2000);
    let world = World::with_base(&[("old.rs", &long)]);
    git(&world.work, "rm -q old.rs");
    world.write("src/new.rs", long.replace("line 1000\n", "edited\n"));
    world.write("z", "last\n");
    let (lines, diff) = requested(&world, "pass");
    assert_eq!(lines, 3);
    for part in ["rename from old.rs\nrename to src/new.rs\n", "-line 1000\n+edited\n", "+last\n"] {
        assert!(diff.contains(part) && diff.len() < 1000, "{diff}");
    }
    world.expect("pass");
}

#[test]
fn the_rules_on_paths_see_both_ends_of_a_rename() {
    for (arguments, expected) in [
        ("CODEOWNERS owners", "refuse protected-path"),
        ("notes.txt .npmrc", "refuse protected-path"),
        ("Makefile rules", "hold held-path"),
    ] {
        let world = World::with_base(&[("CODEOWNERS", "* @a\n"), ("Makefile", "all:\n")]);
        git(&world.work, &format!("mv {arguments}"));
        requested(&world, expected);
    }
}

#[test]
fn what_is_renamed_to_a_held_path_is_shown_whole() {
    let world = World::new();
    git(&world.work, "mv README.md Makefile");
    let (_, diff) = requested(&world, "hold held-path");
    assert!(diff.contains("+one\n+two\n+three\n") && !diff.contains("rename"), "{diff}");
}

#[test]
fn a_rename_hides_nothing_from_the_rules_on_content() {
    let prose = numbered("line", 20) + "שלום\u{200F}!\n";
    let base = [("a.md", &*prose), ("font.ttf", "\0font"), ("package.json", MANIFEST)];
    for (arguments, expected) in [
        ("a.md b.md", "pass"),
        ("a.md a.c", "refuse bidi-character"),
        ("font.ttf other.ttf", "hold binary-file"),
        ("font.ttf font.so", "refuse binary-file"),
        ("package.json web", "hold held-path held-path"),
    ] {
        let world = World::with_base(&base);
        fs::create_dir(world.work.join("web")).unwrap();
        git(&world.work, &format!("mv {arguments}"));
        requested(&world, expected);
    }
    let world = World::with_base(&base);
    git(&world.work, "rm -q a.md");
    world.write("b.md", prose + "\u{202E}\n");
    requested(&world, "refuse bidi-character");
}

#[test]
fn a_deleted_file_counts_little_and_an_emptied_one_in_full() {
    let world = World::with_base(&[("long", &numbered("line", 2000))]);
    world.write("long", "");
    assert_eq!(requested(&world, "refuse too-many-lines").0, 2000);
    git(&world.work, "rm -q long");
    let (lines, diff) = requested(&world, "pass");
    assert!(lines == 5 && diff.ends_with("-line 1999\n"));
}

#[test]
fn only_large_unguarded_deletions_are_left_out_of_a_diff_that_would_be_cut() {
    let (data, build) = (numbered("data", 20_000), numbered("build", 6000));
    let world = World::with_base(&[("data", &data), ("Makefile", &build)]);
    git(&world.work, "rm -q data Makefile notes.txt");
    world.submit();
    for inspected in world.inspections(&Limits { diff_bytes: 100_000, ..Limits::default() }) {
        let diff = String::from_utf8_lossy(inspected.diff());
        assert!(inspected.diff_is_whole() && inspected.diff_omits_deletions());
        assert!(diff.contains("-build 5999\n") && diff.ends_with("-note\n"));
        assert!(diff.contains("+++ /dev/null\n\\ The content of this deleted file is not shown\n"));
    }
    for inspected in world.inspections(&Limits::default()) {
        assert!(inspected.diff_is_whole() && !inspected.diff_omits_deletions());
    }
}

/// Moves a file of the base, and expects the verdict on a request.
#[track_caller]
fn moved(base: &[(&str, &str)], from: &str, to: &str, expected: &str) -> (u64, String) {
    let world = World::with_base(base);
    fs::create_dir_all(world.work.join(to).parent().unwrap()).unwrap();
    git(&world.work, &format!("mv {from} {to}"));
    requested(&world, expected)
}

#[test]
fn what_is_renamed_to_a_held_path_or_out_of_the_snapshots_is_judged_whole() {
    let (tagged, red, binary) = ("a\u{E0041}\n", "\u{1B}[31mno\n", "\0elf");
    for (content, from, to, expected) in [
        (tagged, "docs/x.md", "AGENTS.md", "refuse invisible-character held-path"),
        (tagged, "docs/x.md", "y.md", "pass"),
        (red, "fixtures/a.txt", "a.txt", "refuse invisible-character"),
        (red, "fixtures/a.txt", "testdata/a.txt", "pass"),
        (binary, "blob", "configure", "refuse binary-file held-path"),
        (binary, "blob", "other", "hold binary-file"),
    ] {
        moved(&[(from, content)], from, to, expected);
    }
}

#[test]
fn what_is_renamed_to_another_kind_of_file_is_counted_and_shown_whole() {
    let marks = (".gitattributes", "gen/** linguist-generated\n");
    for (count, from, to, expected, is_whole) in [
        (300, "samples/payload.txt", "conftest.py", "pass", true),
        (301, "samples/payload.txt", "conftest.py", "hold too-many-lines", true),
        (2000, "a.js", "a.ts", "hold too-many-lines", true),
        (400, "gen/a.py", "a.py", "hold too-many-lines", true),
        (400, "gen/a.py", "gen/b.py", "pass", false),
        (400, "pnpm-lock.yaml", "a.yaml", "hold held-path too-many-lines", true),
    ] {
        let (lines, diff) = moved(&[marks, (from, &numbered("line", count))], from, to, expected);
        assert_eq!(lines, if is_whole { count as u64 } else { 0 }, "{to}");
        assert_eq!(diff.contains("+line 299\n"), is_whole, "{to}");
    }
}

#[test]
fn a_moved_manifest_keeps_its_ranges_only_if_it_was_one_and_keeps_its_lock_file() {
    let (held, floats) = ("hold held-path held-path", "refuse floating-dependency held-path");
    let to = "requirements/dev.txt";
    moved(&[("docs/dev.txt", "a\n")], "docs/dev.txt", to, floats);
    moved(&[("old/requirements/dev.txt", "a\n")], "old/requirements/dev.txt", to, held);

    let base = [("web/package.json", MANIFEST), ("web/yarn.lock", "a@*:\n")];
    moved(&base, "web/package.json", "app/package.json", &format!("{floats} held-path"));
    moved(&base, "web/package.json", "web/app/package.json", held);
    moved(&base, "web", "app", &format!("{held} held-path held-path"));
}

#[test]
fn only_the_base_marks_a_file_as_generated() {
    let marks = "*.pb.go linguist-generated\ngen/** linguist-generated=true\n\
                 gen/own -linguist-generated\n";
    let long = numbered("line", 400);
    let world = World::with_base(&[(".gitattributes", marks)]);
    world.write("api/a.pb.go", &long);
    world.write("gen/b", &long);
    let (lines, diff) = requested(&world, "pass");
    assert!(lines == 0 && diff.matches("+line 399\n").count() == 2);
    world.expect("refuse too-many-lines");

    world.write("gen/own", &long);
    assert_eq!(requested(&world, "hold too-many-lines").0, 400);
    world.write("gen/.gitattributes", "own linguist-generated\n");
    assert_eq!(requested(&world, "refuse protected-path too-many-lines").0, 400);
}

const MANIFEST: &str = r#"{"dependencies": {"a": "*"}}"#;

#[test]
fn a_lock_file_is_read_as_the_change_leaves_it() {
    let world = World::with_base(&[("yarn.lock", "a@*:\n  version \"1.0.0\"\n")]);
    world.write("web/package.json", MANIFEST);
    requested(&world, "hold held-path");
    git(&world.work, "rm -q yarn.lock");
    requested(&world, "refuse floating-dependency held-path held-path");
}

#[test]
fn a_lock_file_that_the_change_adds_pins_nothing() {
    let world = World::new();
    world.write("package.json", MANIFEST);
    world.write("yarn.lock", "a@*:\n");
    requested(&world, "refuse floating-dependency held-path held-path");
}

#[test]
fn a_link_is_followed_through_the_whole_tree() {
    let world = World::with_base(&[("far/away/a", "a\n")]);
    symlink("far/away/a", world.work.join("near")).unwrap();
    symlink("../near", world.work.join("far/back")).unwrap();
    assert!(requested(&world, "hold symlink symlink").1.contains("+far/away/a\n"));
    world.expect("refuse symlink symlink");

    fs::remove_file(world.work.join("near")).unwrap();
    symlink("../repo/README.md", world.work.join("near")).unwrap();
    requested(&world, "refuse symlink symlink");
}
