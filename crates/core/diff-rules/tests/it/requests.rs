//! What is held for a person's request, and refused in unasked work.

use std::collections::BTreeMap;

use airlock_diff_rules::{Node, RepoPath, Surroundings, judge_among};

use super::*;

fn requested(settings: &str, changes: &[Change], around: &Surroundings) -> Judgement {
    let settings = toml::from_str::<Settings>(settings).unwrap().for_a_request();
    judge_among(changes, Some(around), &settings, None)
}

#[track_caller]
fn check_request(change: Change, expected: &str) {
    let changes = [change];
    let judgement = requested("", &changes, &Surroundings::default());
    assert_eq!(summary(&judgement), expected, "{:?}", changes[0].path);
}

/// Held for a request, unless the operator has said otherwise, and refused in unasked work.
#[track_caller]
fn check_mild(change: Change, rule: &str) {
    check_request(change.clone(), &format!("hold {rule}"));
    check(change.clone(), &format!("refuse {rule}"));
    let strict = requested(&format!("levels.{rule} = 'refuse'"), &[change], &Default::default());
    assert_eq!(summary(&strict), format!("refuse {rule}"));
}

fn binary(path: &str, parts: &[&[u8]]) -> Change {
    Change { new: Some(Version { mode: Mode::File, content: parts.concat() }), ..added(path, "") }
}

#[test]
fn a_long_change_is_held_up_to_five_times_the_limit() {
    let lines = |count| added("a", &"x\n".repeat(count));
    check_request(lines(300), "pass");
    check_mild(lines(301), "too-many-lines");
    check_mild(lines(1500), "too-many-lines");
    check_request(lines(1501), "refuse too-many-lines");
}

#[test]
fn no_configuration_makes_work_requested() {
    assert!(toml::from_str::<Settings>("is_requested = true").is_err());
}

const IMAGES: [(&str, &[u8]); 4] = [
    (
        "a.png",
        b"\x89PNG\r\n\x1a\n\0\0\0\x0dIHDR\0\0\0\x01\0\0\0\x01\x01\0\0\0\0\x37\x6e\xf9\x24\
          \0\0\0\x0aIDAT\x78\x01\x63\x60\0\0\0\x02\0\x01\x73\x75\x01\x18\0\0\0\0IEND\xae\x42\x60\x82",
    ),
    (
        "a.JPG",
        b"\xff\xd8\xff\xc0\0\x0b\x08\0\x01\0\x01\x01\x01\x11\0\xff\xda\0\x08\x01\x01\0\0\x3f\0\
          \x7f\xff\0\xff\xd0\x7f\xff\xd9",
    ),
    (
        "a.gif",
        b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff!\xf9\x04\x01\0\0\0\0\
          ,\0\0\0\0\x01\0\x01\0\0\x02\x01\x44\0;",
    ),
    ("a.webp", b"RIFF\x1a\0\0\0WEBPVP8L\x0d\0\0\0\x2f\0\0\0\x10\x07\x10\x11\x11\x88\x88\xfe\x07\0"),
];

#[test]
fn an_image_is_held_only_if_it_is_one_and_nothing_more() {
    for (name, image) in IMAGES {
        check_mild(binary(name, &[image]), "binary-file");
        check_request(binary(name, &[image, b"PK\x03\x04"]), "refuse binary-file");
        check_request(binary(name, &[b"\x7fELF\0", image]), "refuse binary-file");
        check_request(binary("a.so", &[image]), "refuse binary-file");
        for end in 12..image.len() {
            check_request(binary(name, &[&image[..end]]), "refuse binary-file");
        }
        let mut runnable = binary(name, &[image]);
        runnable.new.as_mut().unwrap().mode = Mode::Executable;
        check_request(runnable, "refuse binary-file new-executable");
    }
}

#[test]
fn an_image_must_be_small() {
    let png = IMAGES[0].1;
    let of_size = |size: usize| {
        let padding = vec![0; size - png.len() - 12];
        let length = u32::try_from(padding.len()).unwrap().to_be_bytes();
        binary("a.png", &[&png[..33], &length, b"IDAT", &padding, &[0; 4], &png[33..]])
    };
    check_request(of_size(128 * 1024), "hold binary-file");
    check_request(of_size(128 * 1024 + 1), "refuse binary-file");
}

#[test]
fn escape_codes_are_held_only_in_a_snapshot() {
    let red = "\u{1B}[31mno\u{1B}[0m\rok\n";
    for path in ["src/snapshots/a.snap", "testdata/a.golden", "tests/fixtures/help.txt"] {
        check_mild(added(path, red), "invisible-character");
    }
    for path in ["src/snapshots/mod.rs", "testdata/run.sh", "notes.txt", "a.snap/b"] {
        check_request(added(path, red), "refuse invisible-character");
    }
    let and = |more| added("a.snap", &format!("{red}{more}"));
    check_request(and("a\u{200B}b"), "refuse invisible-character invisible-character");
    check_request(and("\u{202E}"), "refuse bidi-character invisible-character");
}

/// The verdict on the first of `links`, which is new. The base has the others.
fn link_verdict(links: &[(&str, &str)]) -> String {
    let files = "README.md AGENTS.md .env docs/a.md docs/deep/b.md web/.npmrc .github/ci.yml key";
    let mut tree = BTreeMap::from([(RepoPath::from("module"), Node::OffLimits)]);
    tree.extend(files.split(' ').map(|path| (path.into(), Node::File)));
    tree.extend(["docs", "docs/deep", "web", ".github"].map(|path| (path.into(), Node::Folder)));
    tree.extend(links.iter().map(|&(path, target)| (path.into(), Node::Link(target.into()))));
    let mut change = added(links[0].0, links[0].1);
    change.new.as_mut().unwrap().mode = Mode::Symlink;
    let (changes, around) = ([change], Surroundings { tree, ..Surroundings::default() });
    let unasked = judge_among(&changes, Some(&around), &Settings::default(), None);
    assert!(summary(&unasked).starts_with("refuse symlink"));
    requested("refuse_paths = ['key']", &changes, &around).verdict.to_string()
}

#[test]
fn a_link_is_held_if_it_leads_only_to_ordinary_files() {
    for links in [
        &[("l", "README.md")][..],
        &[("docs/deep/l", "../../README.md")],
        &[("docs/l", "./../docs/a.md")],
        &[("l", "m/b.md"), ("m", "docs/deep")],
        &[("docs/l", "a.md"), ("old", "docs")],
        &[("gradle.md", "README.md")],
        &[("CLAUDE.md", "AGENTS.md")],
        &[("l", "README.md"), ("unrelated", "/etc")],
    ] {
        assert_eq!(link_verdict(links), "hold", "{links:?}");
    }
}

#[test]
fn any_other_link_is_refused() {
    let outside = ["/README.md", "../README.md", "docs/../..", ".", "C:docs", "docs\\a.md"];
    let unknown = ["missing", "readme.md", "l", "module", ".git/config"];
    for target in [&outside[..], &unknown, &[".env", "key", "web", ".github/ci.yml"]].concat() {
        assert_eq!(link_verdict(&[("l", target)]), "refuse", "{target}");
    }
    for links in [
        &[("l", "m"), ("m", "/etc")][..],
        &[("l", "m"), ("m", "l")],
        &[("l", "m"), ("m", ".env")],
        // Read as text, this stays inside.
        &[("l", "docs/deep/up/../../README.md"), ("docs/deep/up", "../../web")],
        &[("l", "docs"), ("docs/deep/out", "../../..")],
        &[("l", "docs"), ("docs/deep/loop", "..")],
        // An old link that led nowhere would now lead out.
        &[("docs/l", "../docs"), ("old", "docs/l/../..")],
        &[("l", "docs/deep"), ("old", "L/../../.env")],
        &[("Makefile", "README.md")],
        // A later change could make these lead out, or give a protected name to a new file.
        &[("l", "m/../a.md"), ("m", "docs/deep")],
        &[("l", "m"), ("m", "docs/../README.md")],
        &[("l", "docs")],
        &[("l", "m"), ("m", "docs")],
        &[("gradle", "README.md")],
        &[("docs/requirements", "a.md")],
        &[("requirements", "docs"), ("docs/a.txt", "a.md")],
    ] {
        assert_eq!(link_verdict(links), "refuse", "{links:?}");
    }
}

/// The verdict on a new `manifest`, where the base has `lock`.
fn verdict(manifest: &str, text: &str, lock: &str, content: &str) -> String {
    let lock_files = BTreeMap::from([(lock.into(), content.into())]);
    let around = Surroundings { lock_files, before: [lock.into()].into(), ..Default::default() };
    requested("", &[added(manifest, text)], &around).verdict.to_string()
}

#[test]
fn a_lock_file_pins_only_the_package_that_it_names() {
    let npm = |name: &str, range: &str, entry: &str| {
        let text = format!(r#"{{"dependencies": {{"{name}": "{range}"}}}}"#);
        verdict("package.json", &text, "package-lock.json", &format!("    \"{entry}\": {{"))
    };
    assert_eq!(npm("a.b", "*", "node_modules/a.b"), "hold");
    assert_eq!(npm("a_b", "*", "node_modules/a.b"), "refuse");
    assert_eq!(npm("a.b", "npm:other@*", "node_modules/a.b"), "refuse");
    assert_eq!(npm("a.b", "npm:other@^1", "node_modules/a.b"), "hold");
    assert_eq!(npm("a.b", "*", "node_modules/c/node_modules/a.b"), "refuse");
    assert_eq!(npm("a.b", "*", "other/node_modules/a.b"), "refuse");

    let cargo = |line: &str| {
        verdict("Cargo.toml", &format!("[dependencies]\n{line}"), "Cargo.lock", "name = \"a\"")
    };
    assert_eq!(cargo("a = { version = '*' }"), "hold");
    assert_eq!(cargo("a = { version = '*', 'package'='other' }"), "refuse");
}

#[test]
fn a_range_that_the_lock_file_pins_does_not_float() {
    let npm = |range| format!(r#"{{"dependencies": {{"@s/a": "{range}"}}}}"#);
    let python = "[project]\ndependencies = ['A_b>=1']".to_owned();
    for (manifest, text, lock, entry) in [
        ("w/package.json", npm("*"), "package-lock.json", "    \"node_modules/@s/a\": {"),
        ("w/package.json", npm("*"), "w/yarn.lock", "\"@s/a@*\":"),
        ("package.json", npm("*"), "pnpm-lock.yaml", "  '@s/a@1.0.0':"),
        ("pyproject.toml", python, "uv.lock", "name = \"a-b\""),
        ("Gemfile", "gem 'a'".to_owned(), "Gemfile.lock", "    a (1.0)"),
    ] {
        assert_eq!(verdict(manifest, &text, lock, entry), "hold", "{lock}");
        assert_eq!(verdict(manifest, &text, lock, ""), "refuse", "{lock}");
        assert_eq!(verdict(manifest, &text, &format!("other/{lock}"), entry), "refuse", "{lock}");
    }
    assert_eq!(verdict("package.json", &npm("o/r#main"), "yarn.lock", "\"@s/a@*\":"), "refuse");
}

#[test]
fn a_range_that_follows_the_projects_habit_does_not_float() {
    let (held, refused) = ("hold held-path", "refuse floating-dependency held-path");
    for (old, new, expected) in [
        ("a>=1\nb>=2\n", "a>=1\nb>=2\nc>=3\n", held),
        ("a>=1\nb\n", "a>=1\nb\nc\n", held),
        ("a~=1.0\nb==2\n", "a~=1.0\nb~=2.0\n", held),
        ("a>=1\nb>=2\n", "a>=1\nb>=2\nc\n", refused),
        ("a>=1\nb==2\n", "a>=1\nb==2\nc>=3\n", refused),
        ("a==1\n", "a>=1\n", refused),
        ("", "a>=1\nb>=2\n", "refuse floating-dependency floating-dependency held-path"),
        ("a @ git+https://h/a\n", "a @ git+https://h/a\nb @ git+https://h/b\n", refused),
    ] {
        check(edited("requirements.txt", old, new), expected);
    }
}

#[test]
fn a_refusal_names_its_setting() {
    for (settings, change, setting) in [
        ("max_lines = 0", added("a", "x\n"), "max_lines"),
        ("max_files = 0", added("a", "x\n"), "max_files"),
        ("max_bytes = 0", added("a", "x\n"), "max_bytes"),
        ("", added(".npmrc", ""), "allow_paths"),
        ("refuse_paths = ['a']", added("a", ""), "refuse_paths"),
        ("", added("a", "\0"), "levels.binary-file"),
    ] {
        let message = &judge_with(settings, &[change]).findings[0].message;
        assert!(message.ends_with(&format!(" policy.diff.{setting}.")), "{message}");
    }
    for path in [".github/a", "a/.git/b", "Makefile"] {
        assert!(!judge_with("", &[added(path, "")]).findings[0].message.contains("policy."));
    }
}

proptest::proptest! {
    #[test]
    fn no_damage_to_an_image_causes_a_panic(which in 0..4_usize, at in 0..30_usize, byte: u8) {
        let (name, mut image) = (IMAGES[which].0, IMAGES[which].1.to_vec());
        image[at] = byte;
        let judgement = requested("", &[binary(name, &[&image])], &Surroundings::default());
        assert!(summary(&judgement).ends_with(" binary-file"));
    }
}
