use airlock_diff_rules::{Rule, Stats};

use super::*;

fn with_modes(old: Option<Mode>, new: Option<Mode>) -> Change {
    let version = |mode| Version { mode, content: Vec::new() };
    Change { old: old.map(version), new: new.map(version), ..added("a", "") }
}

/// Put together at run time, so that scanners find none in this file.
fn token() -> String {
    format!("ghp_{}", "aB3dE5gH7jK9mN2pQ4sT6vW8yZ1cF0hJ5kL7")
}

#[test]
fn an_empty_change_is_refused_and_an_empty_file_is_not() {
    assert_eq!(summary(&judge_with("", &[])), "refuse empty-change");
    check(added("__init__.py", ""), "pass");
}

#[test]
fn limits_refuse_one_above() {
    check(added("a", &"x\n".repeat(300)), "pass");
    check(edited("a", &"y\n".repeat(151), &"x\n".repeat(150)), "refuse too-many-lines");
    check(added("Cargo.lock", &"x\n".repeat(301)), "hold held-path");
    check(added("my.lock", &"x\n".repeat(301)), "refuse too-many-lines");

    let files: Vec<_> = (0..51).map(|n| added(&format!("f{n}"), "x\n")).collect();
    assert_eq!(summary(&judge_with("", &files[..50])), "pass");
    assert_eq!(summary(&judge_with("", &files)), "refuse too-many-files");

    check_with("max_bytes = 4", added("a", "abc\n"), "pass");
    check_with("max_bytes = 4", added("yarn.lock", "abcd\n"), "refuse too-many-bytes held-path");
    check_with("max_bytes = 4", edited("a", "a long line\n", "a long line\nabc\n"), "pass");
}

#[test]
fn content_goes_unread_only_when_its_size_is_refused() {
    let changes = [added("a", &token())];
    let refused = judge_with("max_bytes = 4", &changes);
    assert_eq!(summary(&refused), "refuse too-many-bytes");
    assert!(!refused.passed.contains(&Rule::Secret));
    let held = judge_with("max_bytes = 4\nlevels.too-many-bytes = 'hold'", &changes);
    assert_eq!(summary(&held), "refuse secret too-many-bytes");
}

#[test]
fn binary_content() {
    check(added("a.txt", &format!("{}\0", " ".repeat(9000))), "refuse binary-file");
    check(deleted("a.png", &"\0\n".repeat(400)), "pass");
    let allowed = "max_bytes = 4\nlevels.binary-file = 'allow'";
    check_with(allowed, added("a.png", "\0abc"), "pass");
    check_with(allowed, added("a.png", "\0abcd"), "refuse too-many-bytes");
}

#[test]
fn links_submodules_and_executables() {
    use Mode::*;
    for (old, new, expected) in [
        (None, Some(Symlink), "refuse symlink"),
        (Some(Symlink), Some(Symlink), "refuse symlink"),
        (Some(Symlink), None, "pass"),
        (None, Some(Submodule), "refuse submodule"),
        (Some(Submodule), None, "refuse submodule"),
        (None, Some(Executable), "hold new-executable"),
        (Some(File), Some(Executable), "hold new-executable"),
        (Some(Executable), Some(Executable), "pass"),
        (Some(Executable), Some(File), "pass"),
    ] {
        check(with_modes(old, new), expected);
    }
}

#[test]
fn a_secret_is_refused_only_where_it_is_added() {
    let line = format!("token = '{}'\n", token());
    let judgement = judge_with("", &[edited("a.py", "a\n", &format!("a\nb\n{line}"))]);
    assert_eq!(summary(&judgement), "refuse secret");
    assert!(judgement.findings[0].message.starts_with("Line 3 "));
    check(edited("a.py", &line, "token = env()\n"), "pass");
    check(edited("a.py", &line, &format!("{line}more\n")), "pass");
    check(added("a.py", &format!("ghp_{}\n", "x".repeat(36))), "pass");
    let binary = added("a.db", &format!("\0{line}"));
    check_with("levels.binary-file = 'allow'", binary, "refuse secret");
}

#[test]
fn a_secret_is_never_quoted() {
    let manifest = format!(r#"{{"dependencies": {{"a": "git+https://{}@host/a"}}}}"#, token());
    let judgement = judge_with("", &[added("package.json", &manifest), added(&token(), "x\n")]);
    assert_eq!(summary(&judgement), "refuse secret secret floating-dependency held-path");
    assert!(!serde_json::to_string(&judgement).unwrap().contains(&token()[4..]));
}

#[test]
fn characters_that_reorder_text() {
    for text in ["/* \u{202E} } \u{2066}if admin\u{2069} */", "x\u{200F} = 1", "שלום\u{202E}"] {
        check(added("a.c", text), "refuse bidi-character");
        check(added("a.md", text), "refuse bidi-character");
    }
    check(added("a.md", "שלום\u{200F}!"), "pass");
    check(added("a.c", "שלום\u{200F}!"), "refuse bidi-character");
    check(added("a.c", r#"puts("שלום \u202E");"#), "pass");
    check(edited("a.c", "\u{202E}\n", "\u{202E}\nx\n"), "pass");
}

#[test]
fn characters_that_cannot_be_seen() {
    for text in [
        "is\u{200B}Admin",
        "is\u{200D}Admin",
        "is\u{200C}Admin",
        "const \u{3164} = 1",
        "a\n\u{FEFF}b",
        "// fine\rrun()",
        "// fine\u{2028}run()",
        "\u{1B}[8m",
        "pass\u{AD}word",
        "a\u{FE0F}",
        "😀\u{E0100}",
        "🏴\u{E0072}\u{E006D}\u{E007F}",
    ] {
        check(added("a.js", text), "refuse invisible-character");
    }
    for text in [
        "\u{FEFF}using System;\r\n\tx\r\n\u{C}",
        "👩🏽\u{200D}💻 🏳\u{FE0F}\u{200D}🌈 ❤\u{FE0F}\u{200D}🔥 ⚠\u{FE0F} 1\u{FE0F}\u{20E3}",
        "🏴\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
        "می\u{200C}خواهم क्\u{200D}ष",
        "non\u{A0}breaking",
    ] {
        check(added("a.js", text), "pass");
    }
    check(added("a.md", "Donau\u{AD}dampfer"), "pass");
}

#[test]
fn a_judgement_reports_sizes_and_passed_checks_and_survives_storage() {
    let changes = [edited("a", "x\n", "y\nz\n"), added("go.sum", "sum\n")];
    let judgement = judge_with("levels.symlink = 'allow'", &changes);
    let stats = Stats {
        files: 2,
        added_lines: 3,
        removed_lines: 1,
        lock_file_lines: 1,
        added_bytes: 8,
        counted_lines: 3,
    };
    assert_eq!(judgement.stats, stats);
    assert!(judgement.passed.contains(&Rule::Secret));
    for unclaimed in [Rule::HeldPath, Rule::Symlink, Rule::OutOfScope, Rule::WrongBase] {
        assert!(!judgement.passed.contains(&unclaimed), "{unclaimed}");
    }
    let json = serde_json::to_value(&judgement).unwrap();
    assert_eq!([&json["verdict"], &json["findings"][0]["rule"]], ["hold", "held-path"]);
    assert_eq!(serde_json::from_value::<Judgement>(json).unwrap(), judgement);
}

#[test]
fn a_flood_of_findings_is_counted_and_hides_no_refusal() {
    let mut changes: Vec<_> = (0..60).map(|n| added(&format!(".env{n}"), "")).collect();
    changes.push(added(".github/a", ""));
    let judgement = judge_with("max_files = 99\nlevels.protected-path = 'hold'", &changes);
    assert_eq!(judgement.verdict.to_string(), "refuse");
    assert_eq!(judgement.findings[0].path.as_deref(), Some(".github/a"));
    assert_eq!(judgement.findings.last().unwrap().message, "10 more are not listed.");
}
