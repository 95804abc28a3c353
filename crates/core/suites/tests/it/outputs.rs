//! The files in `tests/output` are what the real tools wrote, less their stack traces: pytest 9,
//! Python 3.11, Rust 1.95, Go 1.24, Node 22, Jest 29, Mocha 10 and Surefire 2.22.

use airlock_suites::Ending;

use crate::results;

#[track_caller]
fn check(command: &str, text: &str, is_complete: bool, expected: &[&str]) {
    let ending = if command.starts_with("mvn") { Ending::Succeeded } else { Ending::Failed };
    let read = results(command, ending, text);
    let mut seen = Vec::from_iter(read.cases.iter().map(|it| format!("{:?} {}", it.status, it.id)));
    seen.sort();
    assert_eq!(seen, expected);
    assert_eq!(read.is_complete, is_complete);
    assert!(read.failures().any(|case| !case.detail.is_empty()));

    // Cut anywhere, it must not panic, and a run that was killed is never complete.
    for end in (0..text.len()).step_by(37).filter(|&end| text.is_char_boundary(end)) {
        assert!(!results(command, Ending::TimedOut, &text[..end]).is_complete);
    }
}

#[test]
fn pytest() {
    let expected = [
        "Failed tests/test_a.py::TestSum::test_each[c::d]",
        "Failed tests/test_a.py::test_asserts",
        "Failed tests/test_a.py::test_raises",
        "Failed tests/test_a.py::test_set_up",
        "NotImported tests/test_a.py::test_imports_late",
        "NotImported tests/test_a.py::test_lacks_fixture",
        "NotImported tests/test_b.py",
        "Passed tests/test_a.py::TestSum::test_each[a.b]",
        "Passed tests/test_a.py::test_passes",
        "Skipped tests/test_a.py::test_expected",
        "Skipped tests/test_a.py::test_skipped",
    ];
    check("pytest", include_str!("../output/pytest.xml"), true, &expected);
    check("pytest", "ImportError while loading conftest 'a'.", false, &["NotImported (all tests)"]);
}

#[test]
fn unittest() {
    let expected = [
        "Failed test_u.Served.setUpClass",
        "Failed test_u.Sums.test_asserts",
        "Failed test_u.Sums.test_each",
        "Failed test_u.Sums.test_each (i=2)",
        "Failed test_u.Sums.test_raises",
        "NotImported test_u.Sums.test_imports_late",
        "NotImported test_v.py",
        "Passed test_u.Sums.test_passes",
        "Skipped test_u.Sums.test_expected",
        "Skipped test_u.Sums.test_skipped",
    ];
    check("python3 -m unittest", include_str!("../output/unittest.txt"), true, &expected);
}

#[test]
fn cargo_with_a_binary_that_aborts() {
    let expected = [
        "Failed calc::tests::asserts",
        "Passed api::passes",
        "Passed calc::src/lib.rs - one",
        "Passed calc::tests::panics",
        "Passed calc::tests::passes",
        "Skipped calc::tests::skipped",
    ];
    let output = include_str!("../output/cargo.txt");
    check("cargo test", output, false, &expected);
    let (before_the_abort, _) = output.split_once("     Running tests/crash.rs").unwrap();
    assert!(results("cargo test", Ending::Failed, before_the_abort).is_complete);
    let no_docs = format!("{before_the_abort}   Doc-tests calc\nerror: doctest failed, to rerun");
    assert!(!results("cargo test", Ending::Failed, &no_docs).is_complete);
    let broken = include_str!("../output/cargo-broken.txt");
    check("cargo test", broken, false, &["NotCompiled (all tests)"]);
}

#[test]
fn go() {
    let expected = [
        "Failed example.test/m/calc.TestEach",
        "Failed example.test/m/calc.TestEach/two",
        "NotCompiled example.test/m/broken",
        "Passed example.test/m/calc.TestEach/one",
        "Passed example.test/m/calc.TestPasses",
        "Skipped example.test/m/calc.TestSkipped",
    ];
    check("go test ./...", include_str!("../output/go.jsonl"), true, &expected);
}

#[test]
fn javascript() {
    let [asserts, late, file, outer, inner, passes, skipped] = [
        "Failed test/a.test.js > sum > asserts",
        "NotImported test/a.test.js > sum > imports late",
        "NotImported test/b.test.js",
        "Passed test/a.test.js > outer",
        "Passed test/a.test.js > outer > inner",
        "Passed test/a.test.js > sum > passes",
        "Skipped test/a.test.js > sum > is skipped",
    ];
    let all = [asserts, late, file, outer, inner, passes, skipped];
    check("node --test", include_str!("../output/node.jsonl"), true, &all);
    let jest = include_str!("../output/jest.json");
    check("jest", jest, true, &[asserts, late, file, passes, skipped]);
    check("jest --bail", jest, false, &[asserts, late, file, passes, skipped]);
    check("mocha", include_str!("../output/mocha.json"), true, &[asserts, late, passes, skipped]);
    check("mocha", include_str!("../output/mocha-broken.txt"), false, &["NotImported (all tests)"]);
}

#[test]
fn maven() {
    let expected = [
        "Failed acme.SumTest#asserts",
        "Failed acme.SumTest#raises",
        "Passed acme.SumTest#passes",
        "Skipped acme.SumTest#skipped",
    ];
    check("mvn test", include_str!("../output/surefire.xml"), true, &expected);
}

#[test]
fn a_report_that_nests_without_end_or_has_entities_is_not_read() {
    let case = r#"<testcase classname="a" name="test_b" file="a.py"/>"#;
    let read = |xml: &str| results("pytest", Ending::Succeeded, xml).cases.len();
    let nested = |depth| format!("{}{case}{}", r#"<a b="/>">"#.repeat(depth), "</a>".repeat(depth));
    assert_eq!((read(&nested(3)), read(&nested(100_000))), (1, 0));
    assert_eq!(read(&format!(r#"<!DOCTYPE a [<!ENTITY b "c">]><a>{case}</a>"#)), 0);
}

#[test]
fn a_failure_that_names_no_test_leaves_the_results_incomplete() {
    let report = r#"<a><testcase classname="a" name="test_b" file="a.py"/></a>"#;
    assert!(results("pytest", Ending::Succeeded, report).is_complete);
    assert!(!results("pytest", Ending::Failed, report).is_complete);
}
