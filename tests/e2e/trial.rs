//! `airlock try`, as a newcomer runs it.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use airlock_simulator::model::{API_KEY, Model, Step};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::world::command::{Finished, airlock};
use crate::world::fix_the_typo;

/// A folder with a repository in `project/`, and `tmp/` for whatever the command leaves behind.
struct TestFolder(TempDir);

impl TestFolder {
    fn new() -> Self {
        let test_folder = Self(airlock_local::scratch_folder().unwrap());
        test_folder.sh("mkdir -m 711 tmp && git init -q -b trunk project && cd project
                 git commit -q --allow-empty -m First && mkdir docs && echo Docs > docs/index.md
                 echo 'Helo, world' > greeting.txt && git add . && git commit -q -m Greet");
        test_folder
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    fn sh(&self, script: &str) -> String {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", script]).current_dir(self.path()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        for who in ["AUTHOR", "COMMITTER"] {
            shell
                .env(format!("GIT_{who}_NAME"), "Test")
                .env(format!("GIT_{who}_EMAIL"), "test@example.com");
        }
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = airlock(&["try"]);
        command.args(arguments).current_dir(self.path()).env("TMPDIR", self.path().join("tmp"));
        command
    }

    async fn play(&self, script: Value, arguments: &[&str]) -> Finished {
        fs::write(self.path().join("script.json"), script.to_string()).unwrap();
        let mut command = self.command(&["--json", "--ask", "Do it", "--script", "script.json"]);
        let finished = Finished::of(command.args(arguments)).await;
        assert_eq!(self.sh("ls -A tmp"), "");
        finished
    }
}

fn writing(path: &str, content: &str) -> Value {
    json!([
        {"tool": "write", "args": {"path": path, "content": content}},
        {"tool": "finish", "args": {"title": "Write a file", "summary": "As asked."}},
    ])
}

#[tokio::test]
async fn the_demo_says_that_it_is_a_script_and_ends_in_a_diff() {
    let shown = Finished::of(&mut TestFolder::new().command(&[])).await.expect(0).stdout;
    assert!(shown.contains("playing a built-in script"), "{shown}");
    assert!(shown.contains("+        total += int(count)"), "{shown}");
}

#[tokio::test]
async fn the_report_says_what_the_tests_prove() {
    let edit =
        |path, old, new| json!({"tool": "edit", "args": {"path": path, "old": old, "new": new}});
    let script = json!([
        edit("durations.py", "total = int(count)", "total += int(count)"),
        edit("test_durations.py", r#""2m"), 120"#, r#""2m1s"), 121"#),
        {"tool": "finish", "args": {"title": "Add up the parts", "summary": "As asked."}},
    ]);
    let report = TestFolder::new().play(script, &[]).await.expect(0).json();
    assert_eq!(report["proof"], "fails-without", "{report}");
    let body = report["pull_request"]["body"].as_str().unwrap();
    assert!(
        body.contains("`test_one_unit` fails without this change and passes with it"),
        "{body}"
    );
}

#[tokio::test]
async fn the_demo_runs_in_docker_too() {
    let Some(_) = airlock_sandbox::testing::docker().await else { return };
    let report = Finished::of(&mut TestFolder::new().command(&["--sandbox", "docker", "--json"]))
        .await
        .expect(0)
        .json();
    let steps = report["steps"].as_array().unwrap();
    let outcomes: Vec<_> = steps.iter().map(|step| json!([step["tool"], step["ok"]])).collect();
    assert_eq!(
        json!(outcomes),
        json!([["run", false], ["read", true], ["edit", true], ["run", true], ["finish", true]])
    );
    assert!(steps[0]["output"].as_str().unwrap().contains("1800 != 5400"), "{report}");
    assert_eq!(report["proof"], "no-test");
}

#[tokio::test]
async fn a_key_selects_a_real_model_and_the_repository_only_gains_a_branch() {
    let (test_folder, model) = (TestFolder::new(), Model::start().await.unwrap());
    model.script(
        [Step::call("read", json!({"path": "greeting.txt"}))].into_iter().chain(fix_the_typo()),
    );
    test_folder.sh("echo Uncommitted > project/greeting.txt");
    let state =
        "cd project && cat greeting.txt .git/HEAD && cksum .git/index && git rev-parse HEAD";
    let before = test_folder.sh(state);

    let mut command =
        test_folder.command(&["--json", "--repo", "project/docs", "--ask", "Fix the typo"]);
    command.env("OPENAI_API_KEY", API_KEY).env("OPENAI_BASE_URL", model.url());
    let finished = Finished::of(&mut command).await.expect(0);
    let report = finished.json();
    assert!(finished.stderr.contains("uncommitted changes"));
    assert_eq!(report["stop_reason"], "submitted");
    assert!(report["steps"][0]["output"].as_str().unwrap().contains("Helo, world"), "{report}");
    let branch = report["branch"].as_str().unwrap();
    assert_eq!(
        test_folder.sh(&format!("git -C project show {branch}:greeting.txt")),
        "Hello, world\n"
    );
    assert_eq!(test_folder.sh(state), before);
}

#[tokio::test]
async fn the_first_request_is_small_and_says_what_a_newcomer_needs() {
    let (test_folder, model) = (TestFolder::new(), Model::start().await.unwrap());
    model.script(vec![Step::text("Nothing to do."); 3]);
    for provider in ["anthropic", "openai-chat", "openai-responses"] {
        let config =
            format!("model = {{ provider = '{provider}', name = 'm', url = '{}' }}", model.url());
        fs::write(test_folder.path().join("model.toml"), config).unwrap();
        let mut command = test_folder.command(&["--config", "model.toml"]);
        command.env("ANTHROPIC_API_KEY", API_KEY).env("OPENAI_API_KEY", API_KEY);
        Finished::of(&mut command).await.expect(0);

        let request = model.requests().pop().unwrap();
        let (bytes, prompt) = (request.body().to_string().len(), request.prompt());
        // A repository with an environment also has `add_dependency` and a test command.
        assert!(bytes < 7000 - 700, "{provider}: {bytes} bytes");
        assert!(prompt.contains("README.md durations.py test_durations.py"), "{prompt}");
        assert!(prompt.contains("Installed: python"), "{prompt}");
        assert_eq!(prompt.matches("test_several_units fails").count(), 1, "{prompt}");
    }
}

#[tokio::test]
async fn a_shallow_clone_with_a_detached_head_will_do() {
    let test_folder = TestFolder::new();
    test_folder.sh("git clone -q --depth 1 \"file://$PWD/project\" shallow && git -C shallow checkout -q --detach");
    let report = test_folder
        .play(writing("new.txt", "New\n"), &["--repo", "shallow"])
        .await
        .expect(0)
        .json();
    let branch = report["branch"].as_str().unwrap();
    assert_eq!(
        test_folder.sh(&format!("git -C shallow diff --name-only HEAD {branch}")),
        "new.txt\n"
    );
}

#[tokio::test]
async fn a_partial_clone_that_has_all_its_files_will_do_and_so_will_a_branch_under_agent() {
    let test_folder = TestFolder::new();
    test_folder.sh("git -C project config uploadpack.allowFilter true
             git clone -q --filter=blob:none --no-checkout \"file://$PWD/project\" partial
             git -C partial fetch -q --refetch --no-filter && git -C partial branch agent/earlier");
    test_folder.play(writing("new.txt", "New\n"), &["--repo", "partial"]).await.expect(0);
}

#[tokio::test]
async fn a_clone_s_tags_reach_the_sandbox() {
    let test_folder = TestFolder::new();
    test_folder.sh("git -C project tag -a -m Release v1.0 HEAD^");
    let mut script = writing("new.txt", "New\n");
    let describe = json!({"tool": "run", "args": {"argv": ["git", "describe"]}});
    script.as_array_mut().unwrap().insert(0, describe);
    let report = test_folder.play(script, &["--repo", "project"]).await.expect(0).json();
    assert!(report["steps"][0]["output"].as_str().unwrap().starts_with("v1.0-1-g"), "{report}");
}

#[tokio::test]
async fn a_clone_s_submodules_reach_the_sandbox_wherever_they_came_from() {
    let test_folder = TestFolder::new();
    test_folder.sh("export GIT_ALLOW_PROTOCOL=file && top=$PWD
             for name in inner lib absent; do
                 git init -q $name && echo $name > $name/code.txt
                 [ $name != lib ] || git -C lib submodule -q add $top/inner inner
                 git -C $name add . && git -C $name commit -q -m Code
             done
             cd project && git submodule -q add $top/lib vendor/lib && git submodule -q add $top/absent absent
             git submodule -q update --init --recursive && git commit -q -m Submodules
             git submodule -q deinit absent");
    let mut script = writing("new.txt", "New\n");
    let look = json!({"tool": "run", "args": {"argv": ["cat", "vendor/lib/code.txt", "vendor/lib/inner/code.txt"]}});
    script.as_array_mut().unwrap().insert(0, look);
    let finished = test_folder.play(script, &["--repo", "project"]).await.expect(0);
    assert!(finished.stderr.contains("absent will be empty"), "{}", finished.stderr);
    let report = finished.json();
    assert!(report["steps"][0]["output"].as_str().unwrap().starts_with("lib\ninner\n"), "{report}");
    let none = json!({"digest": null, "built": false, "toolchains": [], "problems": []});
    assert_eq!(report["environment"], none);
}

#[tokio::test]
async fn a_held_proposal_goes_on_only_with_approval() {
    let test_folder = TestFolder::new();
    let script = writing("requirements.txt", "left-pad==1.0\n");
    let report = test_folder.play(script.clone(), &["--repo", "project"]).await.expect(1).json();
    assert_eq!([&report["branch"], &report["pull_request"]], [&Value::Null; 2]);
    assert!(report["problem"].as_str().unwrap().contains("--approve"), "{report}");
    test_folder.play(script, &["--repo", "project", "--approve"]).await.expect(0);
}

#[tokio::test]
async fn an_ordinary_workflow_holds_nothing_up() {
    let test_folder = TestFolder::new();
    test_folder.sh("cd project && mkdir -p .github/workflows
             echo '{on: push, jobs: {t: {runs-on: ubuntu-latest, steps: [run: make]}}}' > .github/workflows/ci.yml
             git add . && git commit -q -m CI");
    test_folder.play(writing("new.txt", "New\n"), &["--repo", "project"]).await.expect(0);
}

#[tokio::test]
async fn bad_input_is_named_before_anything_starts() {
    let test_folder = TestFolder::new();
    test_folder.sh("git clone -q project taken && git -C taken branch agent
             git -C project config uploadpack.allowFilter true
             git clone -q --filter=blob:none --no-checkout \"file://$PWD/project\" partial");
    test_folder.sh("git init -q empty && echo '{}' > odd.json && echo 'polcy = 1' > odd.toml");
    for (arguments, complaint) in [
        (&["--ask", "Fix it"][..], "ANTHROPIC_API_KEY"),
        (&["--ask", " "], "--ask is empty"),
        (&["--repo", "project"], "--ask"),
        (&["--repo", "tmp", "--ask", "Fix it"], "as a git repository"),
        (&["--repo", "empty", "--ask", "Fix it"], "no commit yet"),
        (&["--repo", "taken", "--ask", "Fix it"], "git branch -m agent"),
        (&["--repo", "partial", "--ask", "Fix it"], "is a partial clone"),
        (&["--script", "odd.json"], "not a JSON array"),
        (&["--config", "odd.toml"], "polcy"),
    ] {
        let said = Finished::of(&mut test_folder.command(arguments)).await.expect(2).stderr;
        assert!(said.contains(complaint), "{said}");
    }
}

#[tokio::test]
async fn an_interruption_leaves_nothing_behind() {
    let (test_folder, model) = (TestFolder::new(), Model::start().await.unwrap());
    model.script([Step::call("run", json!({"argv": ["sleep", "600"]}))]);
    let mut command = test_folder.command(&[]);
    command.env("ANTHROPIC_API_KEY", API_KEY).env("ANTHROPIC_BASE_URL", model.url());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    model.wait_for(|_| true).await.unwrap();
    let at_the_desk = || {
        let folders = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .flat_map(|it| fs::read(it.path().join("cmdline")));
        folders
            .filter(|line| {
                String::from_utf8_lossy(line).contains(test_folder.path().to_str().unwrap())
            })
            .count()
    };
    assert!(at_the_desk() >= 5);

    kill_process(Pid::from_raw(child.id().unwrap().cast_signed()).unwrap(), Signal::INT).unwrap();
    assert_eq!(child.wait().await.unwrap().code(), Some(1));
    assert_eq!((at_the_desk(), test_folder.sh("ls -A tmp")), (0, String::new()));
}

#[tokio::test]
async fn what_a_killed_try_left_is_cleared_by_the_next() {
    let (test_folder, model) = (TestFolder::new(), Model::start().await.unwrap());
    model.script([Step::call("run", json!({"argv": ["sleep", "600"]}))]);
    let mut command = test_folder.command(&[]);
    command.env("ANTHROPIC_API_KEY", API_KEY).env("ANTHROPIC_BASE_URL", model.url());
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    model.wait_for(|_| true).await.unwrap();
    child.kill().await.unwrap();
    assert_ne!(test_folder.sh("ls -A tmp"), "");
    test_folder.play(writing("new.txt", "New\n"), &[]).await.expect(0);
}
