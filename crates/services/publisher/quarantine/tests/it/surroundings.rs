use super::*;

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n";

/// Judges writing `files` and removing `gone`, on a base that has `base`.
#[track_caller]
fn judged(base: &[(&str, &str)], gone: &[&str], files: &[(&str, &str)], expected: &str) {
    let world = World::with_base(base);
    gone.iter().for_each(|path| drop(git(&world.work, &format!("rm -rq {path}"))));
    files.iter().for_each(|(path, content)| world.write(path, content));
    world.submit();
    world.expect(expected);
}

#[test]
fn a_new_name_may_not_differ_from_another_only_in_case_or_unicode_form() {
    let base = [("docs/caf\u{e9}.md", "a\n"), ("Old/a", "a\n"), ("old/b", "b\n")];
    for new in ["Readme.md", "Docs/new.md", "docs/cafe\u{301}.md", "NOTES.txt/inner"] {
        judged(&base, &[], &[(new, "x\n")], "refuse name-collision");
    }
    judged(&base, &[], &[(":c/A", "x\n"), (":c/a", "y\n")], "refuse name-collision");

    for new in ["docs/README.md", "docs/cafe.md", "old/c"] {
        judged(&base, &[], &[(new, "x\n")], "pass");
    }
    judged(&base, &["README.md", "docs"], &[("Readme.md", "x\n"), ("Docs/a", "a\n")], "pass");
}

#[test]
fn content_may_not_stand_where_git_lfs_expects_a_pointer() {
    let base = [
        (".gitattributes", "*.csv filter=lfs\n"),
        ("small/.gitattributes", "*.csv -filter\n*.dat filter=lfs\n"),
        ("pointer.csv", POINTER),
        ("raw.csv", "a,b\n"),
    ];
    for path in ["new.csv", "deep/er/new.csv", "small/new.dat", "pointer.csv"] {
        judged(&base, &[], &[(path, "c,d\n")], "refuse lfs-content");
    }
    let fine =
        [("small/new.csv", "c\n"), ("new.dat", "c\n"), ("raw.csv", "c\n"), ("moved.csv", POINTER)];
    judged(&base, &["pointer.csv"], &fine, "pass");
}
