use airlock_suites::{Invocation, REPORT, Suite};

use crate::{changed, suite, words};

const PYTEST: &str =
    "--junitxml=R -o junit_family=xunit1 --maxfail=0 --continue-on-collection-errors";

fn line(invocation: Invocation) -> String {
    invocation.argv.join(" ").replace(REPORT, "R").replace(PYTEST, "…")
}

#[test]
fn a_command_keeps_its_options_and_runs_the_chosen_tests() {
    let python = changed("app/tests/test_a.py", "", "def test_b(): pass");
    let rust = changed("src/a.rs", "", "#[test] fn b() {}");
    let go = changed("a/b_test.go", "", "package a\nfunc TestB(t *testing.T) {}");
    let java = changed("src/test/ATest.java", "", "class ATest { @Test void b() {} }");
    for (command, file, expected) in [
        (
            "pytest -x -k fast app --cov src",
            &python,
            "pytest -x -k fast --cov src … app/tests/test_a.py",
        ),
        (
            "env -C app A=b uv run --with pytest pytest",
            &python,
            "env -C app A=b uv run --with pytest pytest … tests/test_a.py",
        ),
        (
            "poetry run coverage run -m pytest",
            &python,
            "poetry run coverage run -m pytest … app/tests/test_a.py",
        ),
        ("python3.12 -m unittest -f", &python, "python3.12 -m unittest -v app/tests/test_a.py"),
        (
            "python -m unittest discover -s app",
            &python,
            "python -m unittest discover -s app -v -k *test_a.*",
        ),
        ("cargo test -q -F a old -- --quiet", &rust, "cargo test -F a --tests --no-fail-fast -- b"),
        ("go test -race -failfast ./...", &go, "go test -json -count=1 -race -run=^(TestB)$ ./a"),
        (
            "./mvnw test",
            &java,
            "./mvnw test -Dmaven.test.failure.ignore=true -Dtest=ATest,ATest$* -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false",
        ),
    ] {
        assert!(suite(command).covers(&file.path), "{command}");
        assert_eq!(line(suite(command).only(&[file])), expected);
    }
    assert_eq!(line(suite("pytest").files(&words("-p.py @a.py"))), "pytest … ./-p.py ./@a.py");
}

#[test]
fn a_shell_line_is_understood_only_if_the_tests_are_all_that_it_runs() {
    let of = |line: &str| Suite::of(&["sh".into(), "-c".into(), line.into()], None);
    assert_eq!(
        line(of("cd 'my app' && pytest tests").unwrap().all()),
        "env -C my app pytest … tests"
    );
    for other in
        ["ruff check && pytest", "pytest | tee log", "pytest $A", "pytest t*.py", "make pytest"]
    {
        assert!(of(other).is_none(), "{other}");
    }
    for other in [
        "tox -e pytest",
        "python run.py pytest",
        "cargo clippy",
        "go vet",
        "mvn compile",
        "node a.js",
    ] {
        assert!(Suite::of(&words(other), None).is_none(), "{other}");
    }
}

#[test]
fn a_package_s_script_decides_the_framework() {
    let chosen = |command: &str, script: &str| {
        let package = format!("\u{feff}{{\"scripts\": {{\"test\": {script:?}}}}}");
        Suite::of(&words(command), Some(&package))
            .map(|suite| line(suite.files(&words("a.test.js"))))
    };
    assert_eq!(
        chosen("npm test", "tsc && jest").unwrap(),
        "npm test -- --json --outputFile=R --runTestsByPath a.test.js"
    );
    assert_eq!(
        chosen("pnpm test", "vitest run").unwrap(),
        "pnpm test --run --reporter=default --reporter=json --outputFile.json=R a.test.js"
    );
    assert_eq!(
        chosen("yarn run test", "c8 mocha dist/*.js").unwrap(),
        "yarn run test --no-bail --reporter json --reporter-option output=R"
    );
    assert!(chosen("npm test", "node --test").unwrap().ends_with("npm test -- a.test.js"));
    assert_eq!(
        (chosen("npm test", "jest && tsc"), chosen("npm test --workspaces", "jest")),
        (None, None)
    );
    assert_eq!(Suite::manifest_for(&words("env -C web npm test")).unwrap(), "web/package.json");
}

#[test]
fn a_slow_suite_is_narrowed_to_what_is_near() {
    let files = words(
        "tests/test_urls.py tests/test_curls.py tests/models/test_a.py slow/test_urls.py Cargo.toml \
         b/Cargo.toml b/src/lib.rs b/tests/urls.rs b/tests/other.rs c/c_test.go d/d_test.go",
    );
    let near = |command, path| {
        let (invocation, places) = suite(command).near(&words(path), &files)?;
        Some((line(invocation), places.join(" ")))
    };
    assert_eq!(near("pytest tests", "app/_urls.py").unwrap().0, "pytest … tests/test_urls.py");
    assert_eq!(near("pytest", "app/models/user.py").unwrap().1, "tests/models/test_a.py");
    assert_eq!(near("pytest", "app/other.py"), None);
    assert_eq!(near("go test ./...", "c/e.go").unwrap().0, "go test -json -count=1 ./c");
    let (command, places) = near("cargo test --workspace", "b/src/urls.rs").unwrap();
    assert_eq!(
        command,
        "cargo test --manifest-path=b/Cargo.toml --lib --bins --test=urls --no-fail-fast --"
    );
    assert_eq!(places, "b/src b/tests/urls.rs");
}
