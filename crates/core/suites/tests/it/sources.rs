use airlock_suites::{Edit, Role, role_of, survey, with_tests_of};

use crate::changed;

#[test]
fn a_path_tells_what_a_file_is_for() {
    let tests = "test_a.py tests/unit/test_a.py app/tests.py tests/api.rs src/a/tests.rs a/b_test.go \
                 src/a.test.tsx test/a.js m/src/test/java/a/BTest.java spec/a_spec.rb";
    let support = "conftest.py tests/util.py tests/fixtures/test_a.py a/testdata/b.go test/helpers/a.js \
                   src/__snapshots__/a.js.snap src/snapshots/a.snap src/test/resources/a.xml tests/a.md";
    let docs = "README.md CHANGES.rst docs/conf.py NEWS";
    let code = "src/flask/testing.py django/test/client.py numpy/testing/a.py src/latest.rs contest.go \
                src/main/java/a/test/BTest.java Cargo.toml app/fixtures/users.json requirements.txt";
    for (paths, role) in
        [(tests, Role::Test), (support, Role::Support), (docs, Role::Docs), (code, Role::Code)]
    {
        paths.split_whitespace().for_each(|path| assert_eq!(role_of(path), role, "{path}"));
    }
}

#[test]
fn a_test_is_changed_when_its_tokens_are() {
    for (path, source, name) in [
        (
            "test_a.py",
            "class A:\n    @mark(1)\n    def test_b(self): pass\n    def test_c(self): pass\n",
            "A test_b",
        ),
        (
            "src/a.rs",
            "#[cfg(test)] mod tests {\n #[tokio::test] async fn b() { f(1) }\n #[test] fn c() {} }",
            "tests b",
        ),
        (
            "a_test.go",
            "package a\nfunc TestB(t *testing.T) { f(1) }\nfunc TestC(t *testing.T) {}",
            "TestB",
        ),
        ("a.test.js", "describe('A', () => { it('b\\'s', () => f(1)); it(`c`, g) })", "A b's"),
        ("a.test.ts", "test.only(`b`, (): void => f(<T>1))", "b"),
        (
            "src/test/ATest.java",
            "class ATest { @Test void b() { f(1); } @Test void c() {} }",
            "ATest b",
        ),
    ] {
        let file = changed(path, source, &source.replace('1', "2"));
        assert_eq!(Vec::from_iter(file.tests.iter().map(|it| it.0.join(" "))), [name]);
        assert!(!file.edits_code && !file.edits_test_code, "{path}");

        let comment = if path.ends_with(".py") { "# Why.\r\n" } else { "// Why.\r\n" };
        let resaved = format!("\u{feff}{comment}{}", source.replace('\n', " \r\n"));
        assert!(!changed(path, source, &resaved).has_changed_tests(), "{path}");
        assert!(!changed(path, source, "").has_changed_tests(), "{path}");
    }
}

#[test]
fn a_row_in_a_table_is_test_code_and_a_module_named_like_a_test_is_not() {
    let file =
        changed("test_a.py", "ROWS = [1]\ndef test_b(): pass", "ROWS = [1, 2]\ndef test_b(): pass");
    assert!(file.tests.is_empty() && file.has_changed_tests());
    let file = changed("shop/ab_test.py", "SHARE = 1", "SHARE = 2");
    assert!(file.role == Role::Code && file.edits_code && !file.has_changed_tests());
    assert!(!changed("tests/it/main.rs", "mod a;", "mod a; mod b;").has_changed_tests());
    assert!(
        changed("src/a.rs", "fn a() {}", "/// ```\n/// a();\n/// ```\nfn a() {}")
            .has_inseparable_tests
    );
}

#[test]
fn a_module_that_is_declared_for_tests_is_no_code() {
    let edit = |path, new| Edit { path, old: None, new: Some(new) };
    let files = survey(&[
        edit("src/a.rs", "#[cfg(test)] mod checks; mod parts;"),
        edit("src/a/checks.rs", "#[test] fn b() {}"),
        edit("src/a/parts.rs", "fn c() {}"),
    ]);
    assert_eq!(
        Vec::from_iter(files.iter().map(|it| it.role)),
        [Role::Code, Role::Test, Role::Code]
    );
}

#[test]
fn rust_s_tests_are_applied_without_its_code() {
    let base = r#"
        #[cfg(test)] macro_rules! kept { () => {} }
        fn sum() -> u8 { 1 }
        mod inner { fn part() { "} #[cfg(test)"; } }
        /// Gone.
        #[cfg(test)] mod tests { #[test] fn old() {} }"#;
    let change = r#"
        #[cfg(test)] macro_rules! kept { () => {} }
        fn sum() -> u8 { 2 }
        #[cfg(any(test, fuzzing))] fn either() {}
        #[cfg(all(unix, not(test)))] fn never() {}
        mod inner { fn part() {} #[test] fn nested() {} }
        mod added { #[test] fn lost() {} }
        #[cfg(all(unix, test))] mod tests { #[test] fn new() {} }"#;
    let expected = r#"
        #[cfg(test)] macro_rules! kept { () => {} }
        fn sum() -> u8 { 1 }
        mod inner { fn part() { "} #[cfg(test)"; } #[test] fn nested() {} }
        #[cfg(all(unix, test))] mod tests { #[test] fn new() {} }"#;
    let merged = with_tests_of(base, change).unwrap();
    assert_eq!(
        Vec::from_iter(merged.split_whitespace()),
        Vec::from_iter(expected.split_whitespace())
    );
    assert_eq!(with_tests_of(base, "fn ("), None);
    assert!(changed("src/a.rs", base, &format!("{change} fn (")).has_inseparable_tests);
}
