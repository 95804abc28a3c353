//! A manifest whose dependencies change, with the lock file as it then is.

use airlock_diff_rules::{Level, RepoPath, Rule, Surroundings, judge_among};

use super::*;

/// A manifest with `%` where the change goes, and a lock file that agrees with it as it was.
struct Project {
    manifest: (&'static str, &'static str),
    was: &'static str,
    lock: (&'static str, &'static str),
}

impl Project {
    fn judge(&self, now: &str, settings: &str, others: &[Change]) -> Option<(Level, String)> {
        let ((path, text), lock) = (self.manifest, RepoPath::from(self.lock.0));
        let change = edited(path, &text.replace('%', self.was), &text.replace('%', now));
        let around = Surroundings {
            before: [lock.clone()].into(),
            lock_files: [(lock, self.lock.1.into())].into(),
            ..Surroundings::default()
        };
        let settings = toml::from_str::<Settings>(settings).unwrap();
        let judgement = judge_among(&[&[change], others].concat(), Some(&around), &settings, None);
        let found = judgement.findings.into_iter().find(|it| it.rule == Rule::StaleLockFile);
        found.map(|finding| (finding.level, finding.message))
    }

    #[track_caller]
    fn check(&self, stale: &[&str], fine: &[&str]) {
        for (cases, expected) in [(stale, Some(Level::Hold)), (fine, None)] {
            for now in cases {
                assert_eq!(self.judge(now, "", &[]).map(|it| it.0), expected, "{now}");
            }
        }
    }
}

const CARGO_LOCK: &str = r#"
[[package]]
name = "own"
version = "0.1.0"
dependencies = ["a 1.2.0", "b"]
[[package]]
name = "a"
version = "1.2.0"
source = "registry"
[[package]]
name = "a"
version = "2.0.0"
source = "registry"
[[package]]
name = "b"
version = "1.0.0"
source = "registry"
dependencies = ["a 2.0.0", "c"]
[[package]]
name = "c"
version = "1.0.0"
source = "registry"
"#;

const CARGO: Project = Project {
    manifest: ("own/Cargo.toml", "[package]\nname = 'own'\n[dependencies]\nb = '1'\n%"),
    was: "a = '1.1'",
    lock: ("Cargo.lock", CARGO_LOCK),
};

#[test]
fn cargo() {
    CARGO.check(
        &["a = '1.3'", "a = '2'", "", "a = '1.1'\nc = '1'", "a = '1.1'\nd.workspace = true"],
        &[
            "a = '1.1' # why",
            "a = '1'",
            "a = { version = '1.2', default-features = false }",
            "a.workspace = true",
            "renamed = { package = 'a', version = '1' }",
            "[dev-dependencies]\na = '1.1'",
        ],
    );
    let apart = ("fuzz/Cargo.toml", "[package]\nname = 'fuzz'\n[dependencies]\n%");
    Project { manifest: apart, ..CARGO }.check(&[], &["d = '1'"]);
    Project { manifest: ("Cargo.toml", "[workspace.dependencies]\n%"), ..CARGO }
        .check(&["a = '1.3'"], &["a = '1'", "a = '1.1'\nunused = '1'"]);
}

#[test]
fn the_finding_names_the_lock_file_the_remedy_and_the_setting() {
    let (level, message) = CARGO.judge("", "levels.stale-lock-file = 'refuse'", &[]).unwrap();
    assert_eq!(level, Level::Refuse);
    for part in ["Cargo.lock", "about a.", "add_dependency", "policy.diff.levels.stale-lock-file"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_project_without_a_lock_file_has_no_stale_one() {
    Project { lock: ("other/Cargo.lock", CARGO_LOCK), ..CARGO }.check(&[], &["d = '1'"]);
}

#[test]
fn node() {
    let project = |path, lock| Project {
        manifest: (path, r#"{"dependencies": {"@s/a": %}}"#),
        was: r#""^1.1.0""#,
        lock,
    };
    let (bumped, widened, added) = (r#""^2.0.0""#, r#""^1.0.0""#, r#""^1.1.0", "b": "1.0.0""#);
    let script = r#""^1.1.0"}, "scripts": {"test": "node --test""#;
    let npm = r#"{"packages": {"": {}, "web": {"dependencies": {"@s/a": "^1.1.0"}}}}"#;
    let pnpm = "importers:\r\n\r\n  web:\r\n    dependencies:\r\n      '@s/a':\r\n        specifier: ^1.1.0\r\n";
    let berry = "__metadata:\n  version: 8\n\"web@workspace:*, web@workspace:web\":\n  dependencies:\n    \"@s/a\": \"npm:^1.1.0\"\n";
    for lock in [("package-lock.json", npm), ("pnpm-lock.yaml", pnpm), ("yarn.lock", berry)] {
        let member = project("web/package.json", lock);
        member.check(&[bumped, widened, added], &[script]);
        Project { was: bumped, ..member }.check(&[], &[r#""^1.1.0""#]);
        project("example/package.json", lock).check(&[], &[added]);
    }
    let classic = ("yarn.lock", "\"@s/a@^1.0.0\", \"@s/a@^1.1.0\":\n  version \"1.2.0\"\n");
    project("package.json", classic).check(&[bumped, added], &[widened, script]);
    project("web/package.json", classic).check(&[bumped], &[added]);
    let old = ("package-lock.json", r#"{"dependencies": {"@s/a": {"version": "1.2.0"}}}"#);
    project("package.json", old).check(&[bumped, added], &[widened]);
}

#[test]
fn python() {
    let uv = r#"
        [[package]]
        name = "own"
        source = { editable = "." }
        metadata.requires-dist = [{ name = "a-b", specifier = ">=1,<3" }, { name = "c" }]
    "#;
    let project = Project {
        manifest: ("pyproject.toml", "[project]\ndependencies = ['c', %]"),
        was: "'a-b>=1,<3'",
        lock: ("uv.lock", uv),
    };
    let builder = "'a-b>=1,<3']\n[build-system]\nrequires = ['d==1'";
    project.check(&["'a-b>=1'", "", "'a-b>=1,<3', 'd==1'"], &["'A_b (<3, >=1.0)'", builder]);

    let poetry = Project { lock: ("poetry.lock", "name = \"a-b\"\nname = \"c\"\n"), ..project };
    poetry.check(&["'a-b>=1'"], &[builder]);
    let relocked = [edited("poetry.lock", "", poetry.lock.1)];
    assert!(poetry.judge("'a-b>=1'", "", &relocked).is_none());
    assert!(poetry.judge("'d==1'", "", &relocked).is_some());
}

#[test]
fn go() {
    let sums = "example.com/a v1.0.0/go.mod h1:0\nexample.com/a v1.1.0/go.mod h1:0\n";
    let manifest = ("go.mod", "require example.com/a %\n");
    let project = Project { manifest, was: "v1.0.0", lock: ("go.sum", sums) };
    project.check(&["v1.2.0"], &["v1.1.0", "v1.2.0\nreplace example.com/a => ../a"]);
    Project { manifest: ("tools/go.mod", manifest.1), ..project }.check(&[], &["v1.2.0"]);
}
