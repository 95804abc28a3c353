use airlock_domain::Observed::{self, *};
use airlock_suites::{Ending, Results, compare};

use crate::{changed, results, suite};

/// A letter for each of `test_old` and `test_new`: passed, failed, skipped or absent. Or a run in
/// which the file cannot be imported, or that times out.
fn run(letters: &str) -> Results {
    let case = |(letter, name): (char, &str)| {
        let inside = match letter {
            'p' => "",
            'f' => "<failure/>",
            's' => "<skipped/>",
            'i' => return r#"<testcase classname="" name="test_a" file="test_a.py"><error message="collection failure"/></testcase>"#.to_owned(),
            _ => return String::new(),
        };
        format!(
            r#"<testcase classname="test_a" name="{name}" file="test_a.py">{inside}</testcase>"#
        )
    };
    let cases: String = letters.chars().zip(["test_old", "test_new"]).map(case).collect();
    let ending = if letters == "t" { Ending::TimedOut } else { Ending::Succeeded };
    results("pytest", ending, &format!("<a>{cases}</a>"))
}

fn judge(added: &str, with: &str, without: &str) -> Vec<(String, Observed)> {
    let old = "def test_old(): pass\n";
    let runs = |all: &str| Vec::from_iter(all.split_whitespace().map(run).map(Into::into));
    let file = changed("test_a.py", old, &format!("{old}{added}"));
    suite("pytest").judge(&file, &runs(with), &runs(without))
}

#[test]
fn nothing_is_claimed_that_was_not_seen() {
    for (with, without, expected) in [
        ("pp pp", "pf pf", FailsWithout),
        ("pp", "pp", PassesEitherWay),
        // That an old test is mended says nothing for the new one.
        ("pp", "fp", PassesEitherWay),
        ("pf", "pf", FailsWith),
        ("i", "", FailsWith),
        ("pp pf", "pf pf", Flaky),
        ("pp pp", "pf pp", Flaky),
        ("ps", "pf", Skipped),
        ("p-", "pf", NotRun),
        ("pp", "i", NotImportedWithout),
        ("pp", "ps", NoResultWithout),
        ("pp", "p-", NoResultWithout),
        ("pp", "t", TimesOutWithout),
        ("t", "", OutOfTime),
    ] {
        let seen = judge("def test_new(): pass", with, without);
        assert_eq!(seen, [("test_new".to_owned(), expected)], "{with} / {without}");
    }
}

#[test]
fn a_new_row_in_a_table_is_shown_by_the_test_that_reads_it() {
    assert_eq!(judge("ROWS = [1]", "p", "f"), [("test_old".to_owned(), FailsWithout)]);
    assert_eq!(judge("ROWS = [1]", "p", "p"), [("test_a.py".to_owned(), PassesEitherWay)]);
}

#[test]
fn a_rust_test_is_told_from_its_namesake_in_another_module() {
    let run = |b: &str| {
        let output = format!(
            "     Running unittests src/lib.rs (target/debug/deps/c-1)\n\
             test a::tests::sums ... ok\ntest b::tests::sums ... {b}\ntest result: ok."
        );
        std::sync::Arc::new(results("cargo test", Ending::Succeeded, &output))
    };
    let judge = |path| {
        let file = changed(path, "", "#[cfg(test)] mod tests { #[test] fn sums() {} }");
        suite("cargo test").judge(&file, &[run("ok")], &[run("FAILED")])[0].1
    };
    assert_eq!((judge("src/a.rs"), judge("src/b/mod.rs")), (PassesEitherWay, FailsWithout));
}

#[test]
fn a_new_failure_is_not_hidden_behind_an_old_one() {
    let sorted = |with: &str, base: &str| {
        let with = run(with);
        let comparison = compare(with.failures(), &run(base));
        (comparison.new.len(), comparison.old.len())
    };
    assert_eq!(sorted("fp", "fp"), (0, 1));
    assert_eq!(sorted("ff", "fp"), (1, 1));
    assert_eq!(sorted("pf", "fp"), (1, 0));
    assert_eq!(sorted("ff", "i"), (2, 0));
    assert_eq!(sorted("i", "ff"), (1, 0));
}
