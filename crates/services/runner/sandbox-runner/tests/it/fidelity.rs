//! What the model left is what quarantine reads, or the difference is reported. Real sandboxes run
//! the real toolbox, so build that first.

use std::collections::BTreeMap;
use std::process::Command;

use airlock_domain::CommitId;
use airlock_quarantine::{Limits, Quarantine};
use airlock_redact::Redactor;
use airlock_sandbox::{Backend, Bundle, Layout, Outcome, Placed, Sandbox, Spec, Tool, testing};
use airlock_toolbox::Severity;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, TestRunner};
use serde_json::{Value, json};
use tempfile::TempDir;

const MAX: usize = 1 << 20;
const BASE: &str = r#"
    git init -q --template= -b main; git config user.name Test; git config user.email test@localhost
    mkdir src; echo one >src/a.js; printf 'one\r\ntwo\r\n' >dos.txt; printf 'old\r\n' >old.auto
    echo 'url = "postgres://app:q7Lm2Xv9Rt4w@db/app"' >config; echo pointer >big.bin
    printf 'lib/\nbuild/\n*.gen\n' >.gitignore; echo kept >kept.gen;
    mkdir private; echo hush >private/plan; git add -f .
    printf '*.bat text eol=crlf\n*.auto text=auto\n*.c ident\n*.bin filter=lfs\n' >.gitattributes
    git add .gitattributes; git update-index --add --cacheinfo "160000,$(printf %040d 1),sub"
    git commit -qm base"#;

/// Whether each file is executable, and its content in hexadecimal.
type Files = BTreeMap<String, (bool, String)>;

struct Site {
    origin: TempDir,
    base: CommitId,
    backend: Backend,
}

impl Site {
    async fn new() -> Option<Self> {
        let (backend, origin) = (testing::bubblewrap().await?, TempDir::new().unwrap());
        let base = host(&origin, &format!("{BASE}; git rev-parse HEAD"));
        Some(Self { base: str::from_utf8(&base).unwrap().trim().parse().unwrap(), origin, backend })
    }

    async fn sandbox(&self) -> Sandbox {
        let sandbox = self.backend.start(&Spec::new("fidelity")).await.unwrap();
        let pack = host(&self.origin, "echo HEAD | git pack-objects --revs --stdout");
        let object = host(&self.origin, "git rev-parse HEAD:src/a.js");
        let object = str::from_utf8(&object).unwrap().trim().to_owned();
        let layout = Layout {
            large_files: vec![Placed { path: "big.bin".into(), object }],
            withheld_paths: vec!["private/plan".into()],
            ..Layout::default()
        };
        sandbox.load_with(&self.base, &[], &layout, &pack[..]).await.unwrap();
        sandbox
    }

    /// Each changed path as quarantine reads it. `None` for one that is deleted.
    fn changes(&self, bundle: Option<Bundle>) -> BTreeMap<String, Option<(bool, Vec<u8>)>> {
        let Some(bundle) = bundle else { return BTreeMap::new() };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bundle.bytes).unwrap();
        let quarantine = Quarantine::new(Limits::default()).unwrap();
        let inspected = quarantine.inspect(self.origin.path(), &self.base, file.path()).unwrap();
        let changes = inspected.changes().iter().cloned().map(|change| {
            let new =
                change.new.map(|it| (it.mode == airlock_diff_rules::Mode::Executable, it.content));
            (change.path.to_string(), new)
        });
        changes.collect()
    }

    /// As `path=content` or `-path`, with a space between them.
    fn summary(&self, bundle: Option<Bundle>) -> String {
        let one = |(path, new): (String, Option<(bool, Vec<u8>)>)| match new {
            Some((_, content)) => format!("{path}={}", content.escape_ascii()),
            None => format!("-{path}"),
        };
        self.changes(bundle).into_iter().map(one).collect::<Vec<_>>().join(" ")
    }
}

fn host(folder: &TempDir, script: &str) -> Vec<u8> {
    let mut sh = Command::new("sh");
    sh.args(["-ec", script]).current_dir(folder).env_clear().env("GIT_CONFIG_NOSYSTEM", "1");
    let output = sh.env("PATH", std::env::var_os("PATH").unwrap()).output().unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

async fn call(sandbox: &Sandbox, tool: &str, args: Value) -> Outcome {
    sandbox.tool(&Tool::parse(tool, &args).unwrap()).await.unwrap()
}

async fn shell(sandbox: &Sandbox, script: &str) -> String {
    let outcome = call(sandbox, "run", json!({"argv": ["sh", "-ec", script]})).await;
    assert!(outcome.ok, "{script}: {}", outcome.output);
    outcome.output.strip_suffix("[exit status 0]").unwrap().to_owned()
}

/// By other means than git's.
async fn files(sandbox: &Sandbox) -> Files {
    let script = r#"find . -name .git -prune -o -type f -printf '%P\n' | while read -r path; do
        printf '%s|%s|%s\n' "$path" "$(test -x "$path" && echo x)" "$(od -An -v -tx1 <"$path" | tr -d ' \n')"
    done"#;
    let file = |line: &str| {
        let [path, mode, hex] = line.split('|').collect::<Vec<_>>()[..] else { panic!("{line}") };
        (path.to_owned(), (mode == "x", hex.to_owned()))
    };
    shell(sandbox, script).await.lines().map(file).collect()
}

#[derive(Debug, Clone)]
enum Change {
    Write(&'static str, String),
    /// Reads a file, and writes back what a model would have seen of it, with more at the end.
    Rewrite(&'static str, String),
    /// A script, with two paths and a text for its arguments.
    Run(&'static str, &'static str, &'static str, String),
    Checkpoint,
}

fn changes() -> impl Strategy<Value = Vec<Change>> {
    let path = || {
        select(vec![
            "src/a.js",
            "src/é b.js",
            "dos.txt",
            "config",
            "run.bat",
            "old.auto",
            "new.auto",
            "id.c",
            "web/lib/api.js",
            "build/x.js",
            "kept.gen",
            "new.gen",
            "sub/x.js",
            "big.bin",
            "inner/a",
        ])
    };
    let piece = select(vec![
        "\n",
        "\r\n",
        "\r",
        "word",
        "```",
        "<<<<<<< ours\n",
        "diff --git a/x b/x\n",
        "+",
        "\u{feff}",
        "\u{a0}",
        "$Id: 1 $",
        "[redacted]",
        " [line cut]",
        "     1\t",
        "\\n",
        "\u{fffd}",
        concat!("# -----BEGIN PRIVATE", " KEY-----\n"),
        "aB3dE5gH7jK9mN2pQ4sT6vW8yZaB3dE5gH7jK9mN2pQ",
    ]);
    let text = || vec(piece.clone(), 0..6).prop_map(|pieces| pieces.concat());
    let script = select(vec![
        r#"mkdir -p "$(dirname "$1")"; printf %s "$3" >"$1""#,
        r#"mkdir -p "$(dirname "$1")"; printf %s "$3" >>"$1"; git add -f "$1""#,
        r#"mkdir -p "$(dirname "$2")"; mv "$1" "$2""#,
        r#"rm "$1""#,
        r#"chmod +x "$1""#,
        r#"git rm -q --cached "$1""#,
        "git init -q inner",
        "git commit -qam mine",
    ]);
    let change = prop_oneof![
        3 => (path(), text()).prop_map(|(path, text)| Change::Write(path, text)),
        1 => (path(), text()).prop_map(|(path, text)| Change::Rewrite(path, text)),
        5 => (script, path(), path(), text()).prop_map(|(run, a, b, text)| Change::Run(run, a, b, text)),
        1 => Just(Change::Checkpoint),
    ];
    vec(change, 1..14)
}

async fn carry_out(sandbox: &Sandbox, change: Change) {
    let write = async |path, content| {
        call(sandbox, "write", json!({"path": path, "content": content})).await
    };
    match change {
        Change::Write(path, content) => drop(write(path, content).await),
        Change::Run(script, a, b, text) => {
            call(sandbox, "run", json!({"argv": ["sh", "-ec", script, "sh", a, b, text]})).await;
        }
        Change::Checkpoint => drop(sandbox.quick_bundle(MAX).await.unwrap()),
        Change::Rewrite(path, more) => {
            let Some((_, before)) = files(sandbox).await.remove(path) else { return };
            let shown = call(sandbox, "read", json!({"path": path})).await.output;
            let shown = Redactor::default().redact(&shown).into_owned();
            let lines =
                shown.split_inclusive('\n').filter_map(|line| Some(line.split_once('\t')?.1));
            let is_plain = before.ends_with("0a") && !before.contains("0aefbbbf");
            write(path, lines.collect::<String>() + &more).await;
            let (_, after) = &files(sandbox).await[path];
            assert!(!is_plain || after.starts_with(&before), "{path}: {before} became {after}");
        }
    }
}

#[test]
fn the_commit_is_what_the_model_left_or_the_difference_is_reported() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let Some(site) = runtime.block_on(Site::new()) else { return };
    let check = async |changes: Vec<Change>| {
        let sandbox = site.sandbox().await;
        let mut committed = files(&sandbox).await;
        for change in changes {
            carry_out(&sandbox, change).await;
        }
        for (path, new) in site.changes(sandbox.bundle(MAX).await.unwrap()) {
            let hex = |content: Vec<u8>| content.iter().map(|byte| format!("{byte:02x}")).collect();
            committed.remove(&path);
            committed.extend(new.map(|(executable, content)| (path, (executable, hex(content)))));
        }
        let (left, warnings) = (files(&sandbox).await, sandbox.file_warnings(true).await.unwrap());
        for path in left.keys().chain(committed.keys()) {
            let is_reported =
                warnings.iter().any(|it| it.path == *path && it.severity != Severity::Hint);
            prop_assert!(
                is_reported || left.get(path) == committed.get(path),
                "{path}: {warnings:?}"
            );
        }
        Ok(())
    };
    let cases = std::env::var("PROPTEST_CASES").map_or(32, |cases| cases.parse().unwrap());
    let config =
        Config { cases, max_shrink_iters: 60, failure_persistence: None, ..Config::default() };
    TestRunner::new(config).run(&changes(), |changes| runtime.block_on(check(changes))).unwrap();
}

#[tokio::test]
async fn each_kind_of_work_is_stored_as_git_would_or_warned_of() {
    let Some(site) = Site::new().await else { return };
    let copy = r#"url = "postgres://app:[redacted]@db/app""#;
    for (script, change, warned) in [
        ("mkdir lib; echo 1 >lib/x.js; git add -f lib/x.js", r"lib/x.js=1\n", ""),
        ("mkdir lib; cp src/a.js lib", "", "Difference lib/a.js"),
        ("mkdir build; cp src/a.js build; cd build; seq 2 | split -l1", "", ""),
        ("git rm -q --cached kept.gen", "-kept.gen", "Difference kept.gen"),
        ("git rm -q --cached config", "", "Difference config"),
        ("git add --chmod=+x config", "", "Difference config"),
        ("echo 1 >sub/x; rm big.bin", "", "Difference big.bin, Difference sub/x"),
        (
            "git init -q in; git init -q in/er; echo 1 >in/er/a",
            r"in/er/a=1\n",
            "Hint in/, Hint in/er/",
        ),
        ("mkdir logs", "", "Hint logs"),
        (
            r"printf 'a\r\n' | tee run.bat new.txt",
            r"new.txt=a\r\n run.bat=a\n",
            "Difference run.bat",
        ),
        (
            r"printf 'a\r\n' | tee old.auto new.auto",
            r"new.auto=a\n old.auto=a\r\n",
            "Difference new.auto",
        ),
        (
            r"rm .gitattributes; printf 'a\r\n' >b.bat",
            r"-.gitattributes b.bat=a\n",
            "Difference b.bat",
        ),
        ("echo '$Id: 1 $' >id.c", r"id.c=$Id$\n", "Difference id.c"),
        ("sed -i_was s/one/1/ src/a.js", r"src/a.js=1\n src/a.js_was=one\n", "Hint src/a.js_was"),
        ("cp src/a.js src/a.jsx", r"src/a.jsx=one\n", ""),
        (&format!("echo '{copy}' >config"), "config=", "Damage config"),
        (&format!("echo '{copy}' >other"), "other=", "Damage other"),
        (&format!("echo 'my_{copy}' >other"), "other=", "Difference other"),
        ("echo 'mask = \"[redacted]\"' >>config", "config=", ""),
        (r"sed -i 's/\r//; s/one/1/' dos.txt", r"dos.txt=1\ntwo\n", "Hint dos.txt"),
        ("sed -i s/one/1/ dos.txt", r"dos.txt=1\r\ntwo\r\n", ""),
        ("echo hello | cat -n >src/a.js", "src/a.js=", "Difference src/a.js"),
        ("cat -n dos.txt >n", "n=", "Difference n"),
        ("cat -n dos.txt >n; mv n dos.txt", "dos.txt=", "Damage dos.txt"),
    ] {
        let sandbox = site.sandbox().await;
        shell(&sandbox, script).await;
        let quick = sandbox.quick_bundle(MAX).await.unwrap();
        let bundle = sandbox.bundle(MAX).await.unwrap();
        assert_eq!(quick, bundle, "{script}");
        let summary = site.summary(bundle);
        assert!(
            summary == change || change.ends_with('=') && summary.starts_with(change),
            "{script}: {summary}"
        );
        let warnings = sandbox.file_warnings(true).await.unwrap();
        let warnings: Vec<_> =
            warnings.iter().map(|it| format!("{:?} {}", it.severity, it.path)).collect();
        assert_eq!(warnings.join(", "), warned, "{script}");
    }
}

#[tokio::test]
async fn a_tool_says_at_once_what_the_change_will_lack() {
    let Some(site) = Site::new().await else { return };
    let sandbox = site.sandbox().await;
    let write = async |path| call(&sandbox, "write", json!({"path": path, "content": "1"})).await;
    shell(&sandbox, "ln -s sub link").await;
    for path in ["sub/x", "link/x", "src/../big.bin"] {
        let outcome = write(path).await;
        assert!(!outcome.ok && outcome.output.contains("cannot be changed"), "{path}: {outcome:?}");
    }
    for (path, is_left_out) in [("web/lib/api.js", true), ("kept.gen", false), ("subway/x", false)]
    {
        let outcome = write(path).await;
        assert!(outcome.ok && outcome.output.contains("git add -f") == is_left_out, "{outcome:?}");
    }

    for (tool, path, why) in [
        ("read", "private/plan", "withheld"),
        ("list", "private", "withheld"),
        ("read", "private/other", "does not exist"),
    ] {
        let outcome = call(&sandbox, tool, json!({"path": path})).await;
        assert!(!outcome.ok && outcome.output.contains(why), "{path}: {outcome:?}");
    }

    shell(&sandbox, "mkdir build").await;
    call(&sandbox, "run", json!({"argv": ["mv", "config", "build"]})).await;
    sandbox.bundle(MAX).await.unwrap();
    let warnings = sandbox.file_warnings(true).await.unwrap();
    assert_eq!(
        Vec::from_iter(warnings.iter().map(|it| &it.path)),
        ["web/lib/api.js", "build/config"]
    );
}

#[tokio::test]
async fn a_checkpoint_keeps_all_that_it_can_and_names_the_rest() {
    let Some(site) = Site::new().await else { return };
    let first = site.sandbox().await;
    shell(&first, "mkdir lib; echo 1 >lib/x").await;
    assert_eq!(first.quick_bundle(MAX).await.unwrap(), None);
    shell(&first, "git add -f lib/x").await;
    assert!(first.is_touched(false).await.unwrap());
    let work = "echo 2 >config; head -c 1100000 /dev/urandom >noise; truncate -s 1G hole
                echo 3 >locked; chmod 0 locked";
    shell(&first, work).await;
    let checkpoint = first.quick_bundle(MAX).await.unwrap().unwrap();
    let warnings = first.file_warnings(false).await.unwrap();
    let unsaved = warnings.iter().filter(|it| it.severity == Severity::Unsaved).map(|it| &*it.path);
    assert_eq!(unsaved.collect::<Vec<_>>(), ["hole", "locked", "noise"]);
    assert!(first.is_touched(true).await.unwrap(), "a proposal must not take it for whole");

    let second = site.sandbox().await;
    second.restore(&checkpoint.bytes[..]).await.unwrap();
    assert_eq!(site.summary(second.bundle(MAX).await.unwrap()), r"config=2\n lib/x=1\n");
}
