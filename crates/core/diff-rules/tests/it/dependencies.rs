use super::*;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// A manifest with `%` where one requirement goes.
struct Template(&'static str, &'static str);

impl Template {
    fn with(&self, requirement: &str) -> String {
        self.1.replace('%', &requirement.replace("COMMIT", COMMIT))
    }

    #[track_caller]
    fn expect(&self, change: Change, floats: bool) {
        let judgement = judge_with("", std::slice::from_ref(&change));
        let expected =
            if floats { "refuse floating-dependency held-path" } else { "hold held-path" };
        assert_eq!(summary(&judgement), expected, "{:?}", change.added);
        assert_eq!(judgement.dependencies.len(), 1, "{:?}", change.added);
    }

    #[track_caller]
    fn adding(&self, floating: &[&str], pinned: &[&str]) {
        for (requirements, floats) in [(floating, true), (pinned, false)] {
            for requirement in requirements {
                self.expect(added(self.0, &self.with(requirement)), floats);
            }
        }
    }

    #[track_caller]
    fn changing(&self, old: &str, new: &str, floats: bool) {
        self.expect(edited(self.0, &self.with(old), &self.with(new)), floats);
    }
}

#[test]
fn cargo() {
    let cargo = Template("Cargo.toml", "[dependencies]\na = %\n");
    cargo.adding(
        &[
            "'*'",
            "'>=1'",
            "{ git = 'u' }",
            "{ git = 'u', branch = 'v1.2' }",
            "{ git = 'u', rev = 'main' }",
        ],
        &[
            "'1'",
            "'1.*'",
            "'>=1, <3'",
            "{ git = 'u', rev = 'COMMIT' }",
            "{ path = '..' }",
            "{ workspace = true }",
        ],
    );
    cargo.changing("'=1.2.3'", "'1.2.3'", true);
    cargo.changing("'1.2.3'", "'2'", false);
    cargo.changing("{ path = '..' }", "'1'", false);
    for text in [
        "[target.'cfg(unix)'.build-dependencies.a]\nversion = %",
        "[workspace]\ndependencies.a = %",
        "[patch.crates-io]\na = %",
    ] {
        Template("a/Cargo.toml", text).adding(&["'*'"], &["'1'"]);
    }
}

#[test]
fn npm() {
    let npm = Template("package.json", r#"{"version": "*", "devDependencies": {"a": "%"}}"#);
    npm.adding(
        &[
            "*",
            "",
            "x",
            "latest",
            ">= 1",
            "^1 || >=3",
            "npm:@s/b",
            "o/r",
            "o/r#main",
            "https://h/a.tgz",
        ],
        &[
            "1.2.3",
            "^1.2",
            "1.x",
            ">=1 <2",
            "1 - 2",
            "npm:@s/b@^1",
            "o/r#COMMIT",
            "o/r#v1.2.3",
            "workspace:*",
        ],
    );
    npm.changing("1.2.3", "^1.2.3", true);
    npm.changing("1.0.0 - 2.0.0", "^2", false);
    npm.changing("1.2.3", "1.2.4", false);
    npm.changing(">=1", ">=2", false);
    npm.changing(">=1", "o/r", true);
    Template("package.json", r#"{"peerDependencies": {"a": "%"}}"#).adding(&["o/r"], &[">=16"]);
    Template("package.json", r#"{"overrides": {"a": {"b": "%"}}}"#).adding(&["*"], &["1.2.3"]);
}

#[test]
fn python() {
    let floating = ["a", "a>=1", "a[x] != 2", "a; python_version<'4'", "a @ git+https://h/a@main"];
    let pinned = ["a==1.2", "a[x]~=1.2", "a (>=1, <2)", "a==1.*", "a @ git+https://h/a@COMMIT"];
    let pip = Template("requirements/dev.txt", "# note \\\n% # why\n");
    pip.adding(&floating, &pinned);
    pip.adding(&["-e git+ssh://git@h/a#egg=a"], &["-e .", "a==1 \\\n --hash=sha256:0", "-r b.txt"]);
    pip.changing("A_b==1.2", "a-b~=1.2", true);
    for text in ["[project]\ndependencies = [\"%\"]", "[dependency-groups]\ndev = [\"%\"]"] {
        Template("pyproject.toml", text).adding(&floating, &pinned);
    }
    Template("pyproject.toml", "[tool.poetry.dependencies]\npython = '>=3'\na = %")
        .adding(&["'*'", "{ git = 'u' }"], &["'^1.2'", "[{ version = '1.2' }]"]);
    Template("Pipfile", "[packages]\na = '%'").adding(&["*"], &["==1.2"]);
}

#[test]
fn other_ecosystems() {
    Template("go.mod", "module m\ngo 1.22\nrequire (\n\th/a % // indirect\n)\n")
        .adding(&["latest", "master"], &["v1.2.3", "v0.0.0-20240101000000-abcdef123456"]);
    Template("go.mod", "replace h/a => %\n").adding(&["h/b main"], &["h/b v1.0.0", "../a"]);
    Template("Gemfile", "# gem 'b'\ngem 'a'%\n").adding(
        &["", ", '>= 1'", ", require: false", ",\n  github: 'o/r'"],
        &[", '~> 1.2'", ", '>= 1', '< 2'", ", git: 'u', ref: 'COMMIT'", ", path: '..'"],
    );
    Template("composer.json", r#"{"require": {"v/a": "%"}}"#)
        .adding(&["*", "dev-main"], &["^1|^2"]);
    Template("pom.xml", "<dependency>\n<artifactId>a</artifactId>%</dependency>").adding(
        &["<version>LATEST</version>", "<version>[1,)</version>", "<version>1-SNAPSHOT</version>"],
        &["<version>1.2</version>", "<version>[1,2)</version>", "<version>${a}</version>", ""],
    );
    Template("build.gradle.kts", "implementation(\"g:a:%\")")
        .adding(&["+", "latest.release"], &["1.2.3", "1.+", "$version"]);
    Template("App.csproj", r#"<PackageReference Include="A" Version="%" />"#)
        .adding(&["*"], &["1.2.3"]);
}

#[test]
fn the_reviewer_sees_what_was_added_changed_and_removed() {
    let old = "[dependencies]\nbumped = '1'\ngone = '1'\nkept = '*'\nmoved = '*'\n";
    let new = "[dependencies]\nbumped = '2'\nkept = '*'\n[dev-dependencies]\nmoved = '*'\n";
    let judgement = judge_with("", &[edited("Cargo.toml", old, new)]);
    assert_eq!(summary(&judgement), "hold held-path");
    let listed = judgement.dependencies.iter();
    let listed = listed.map(|d| (&*d.section, &*d.name, d.old.as_deref(), d.new.as_deref()));
    assert_eq!(
        listed.collect::<Vec<_>>(),
        [
            ("dependencies", "bumped", Some("1"), Some("2")),
            ("dependencies", "gone", Some("1"), None),
            ("dependencies", "moved", Some("*"), None),
            ("dev-dependencies", "moved", None, Some("*")),
        ]
    );
}

#[test]
fn a_manifest_that_cannot_be_read_has_not_passed() {
    let settings = "allow_paths = ['**']";
    check_with(settings, edited("package.json", "{}", "{"), "hold unreadable-manifest");
    check_with(settings, edited("package.json", "{", "\u{FEFF}{}"), "pass");
    for (path, start) in [("package.json", ""), ("Cargo.toml", "a = ")] {
        let deep = format!("{start}{}", "[".repeat(20_000));
        check_with(settings, added(path, &deep), "hold unreadable-manifest");
    }
}

proptest::proptest! {
    #[test]
    fn no_requirement_causes_a_panic(text in "[-a1.,<>=@#/:;()\\[\\] é\\\\\n|]{0,24}") {
        let npm = serde_json::json!({ "dependencies": { "a": text } }).to_string();
        let changes =
            [added("requirements.txt", &text), added("go.mod", &text), added("package.json", &npm)];
        assert!(!judge_with("", &changes).dependencies.is_empty());
    }
}
