//! A real third-party project with a planted bug: `schedule`, whose tests need only Python itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use airlock_demo::{Demo, Plan};
use airlock_domain::Digest;
use airlock_simulator::github::{NewRepo, PullRequest};
use airlock_simulator::model::Step;
use serde_json::json;
use toml::toml;

const VERSION: &str = "1.2.2";
const SHA256: &str = "15fe9c75fe5fd9b9627f3f19cc0ef1420508f9f9a46f45cd0769ef75ede5f0b7";
const MODULE: &str = "schedule/__init__.py";
const SOUND: &str = "self.tags.update(tags)";
const PLANTED: &str = "self.tags.update(tags[:1])";
const TEST: &str = "python3 -B -m unittest test_schedule.SchedulerTests.test_get_by_tag";

pub(crate) const REQUEST: &str = "@airlock test_get_by_tag fails 😿 Please fix it.";

/// The source archive, which pip fetches once.
static ARCHIVE: LazyLock<PathBuf> = LazyLock::new(|| {
    let name = format!("schedule-{VERSION}.tar.gz");
    let cached = Path::new(env!("CARGO_TARGET_TMPDIR")).join(&name);
    if !fs::read(&cached).is_ok_and(|bytes| Digest::of(bytes).as_str() == SHA256) {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        // pip runs an archive's build script, so it has to check the hash first.
        let pinned = format!("schedule=={VERSION} --hash=sha256:{SHA256}\n");
        fs::write(folder.path().join("pinned.txt"), pinned).unwrap();
        let download = "python3 -m pip download --no-deps --no-binary schedule -r pinned.txt";
        succeed(shell(folder.path(), download, &[]));
        fs::rename(folder.path().join(name), &cached).unwrap();
    }
    cached
});

fn shell(folder: &Path, script: &str, arguments: &[&str]) -> Output {
    let mut command = Command::new("sh");
    command.args(["-ec", script, "sh"]).args(arguments).current_dir(folder).output().unwrap()
}

#[track_caller]
fn succeed(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub(crate) fn plan(backend: &str) -> Plan {
    let folder = tempfile::tempdir().unwrap();
    let unpack = r#"tar -xzf "$1" --strip-components 1; find . -type f | cut -c 3-"#;
    let paths = succeed(shell(folder.path(), unpack, &[ARCHIVE.to_str().unwrap()]));
    let repo = paths.lines().fold(NewRepo::new("acme", "schedule"), |repo, path| {
        let text = fs::read_to_string(folder.path().join(path)).unwrap();
        repo.file(path, if path == MODULE { text.replace(SOUND, PLANTED) } else { text })
    });
    let mut plan = Plan::new(repo);
    plan.settings = toml! { sandbox = { backend = backend } };
    plan
}

pub(crate) fn script() -> [Step; 4] {
    let argv: Vec<_> = TEST.split(' ').collect();
    [
        Step::call("run", json!({"argv": argv})),
        Step::call("edit", json!({"path": MODULE, "old": PLANTED, "new": SOUND})),
        Step::call("run", json!({"argv": argv})),
        Step::call("finish", json!({"title": "Keep every tag", "summary": "Only one was kept."})),
    ]
}

/// The test failed and then passed in the sandbox, and does the same here on what GitHub holds.
pub(crate) fn assert_mended(demo: &Demo, pull: &PullRequest) {
    let last = demo.model.requests().pop().unwrap();
    let results = last.results();
    assert!(results[0].text.contains("FAILED (failures=1)"), "{results:?}");
    assert!(results[2].text.contains("\nOK"), "{results:?}");

    let git_dir = demo.repo.path();
    let test_at = |branch| {
        let folder = tempfile::tempdir().unwrap();
        let script = format!(r#"git --git-dir "$1" archive "$2" | tar -x; {TEST}"#);
        shell(folder.path(), &script, &[git_dir.to_str().unwrap(), branch])
    };
    assert!(String::from_utf8_lossy(&test_at(&pull.base).stderr).contains("FAILED (failures=1)"));
    succeed(test_at(&pull.head));

    let diff = demo.repo.diff(&pull.base, &pull.head).unwrap();
    assert_eq!(diff.matches("diff --git").count(), 1, "{diff}");
    assert_eq!(demo.repo.pull_requests().len(), 1);
}
