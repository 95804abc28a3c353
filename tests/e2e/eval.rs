//! `airlock eval` on a small history: who solves its tasks, who does not, and what a model can find.

use std::fs;
use std::future::ready;
use std::process::Stdio;

use airlock_e2e::history::{self, BROKEN_MEAN, FIXED_MEAN, LAST_MESSAGE, git};
use airlock_simulator::model::{API_KEY, Fault, Model, Progress, Request, Step};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::Command;

use crate::world::command::{Finished, airlock};

struct Site {
    folder: TempDir,
    model: Model,
}

impl Site {
    /// Each model's configuration is `NAME.toml`, and its script is chosen by that name.
    async fn start(names: &[&str], script: fn(&str, &Request) -> Vec<Step>) -> Self {
        let (folder, model) = (tempfile::tempdir().unwrap(), Model::start().await.unwrap());
        fs::create_dir(folder.path().join("calc")).unwrap();
        history::generate(&folder.path().join("calc"), &[]);
        for name in names {
            let config = format!(
                r#"model = {{ provider = "anthropic", name = "{name}", url = "{}", prices = {{ input = 1, output = 1 }} }}
                [profiles.default]
                environment = false
                verify = [{{ run = ["python3", "-m", "unittest"] }}]
                commands = {{ ask = ["date"] }}"#,
                model.url()
            );
            fs::write(folder.path().join(format!("{name}.toml")), config).unwrap();
        }
        model.drive("", move |request| {
            let steps = script(request.body()["model"].as_str().unwrap(), &request);
            ready(steps.get(request.turn()).cloned().unwrap_or_else(finish))
        });
        Self { folder, model }
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = airlock(&["eval", "--repo", "calc", "--out", "out", "--json"]);
        command
            .args(arguments.split(' '))
            .current_dir(&self.folder)
            .env("ANTHROPIC_API_KEY", API_KEY);
        command
    }

    async fn eval(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.command(arguments)).await.expect(0)
    }

    fn git(&self, arguments: &str) -> String {
        git(&self.folder.path().join("calc"), &Vec::from_iter(arguments.split(' ')))
    }

    fn result(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join("out").join(name)).unwrap()
    }
}

fn finish() -> Step {
    Step::call("finish", json!({"title": "Mend it", "summary": "It is mended."}))
}

fn edit(path: &str, old: &str, new: &str) -> Step {
    Step::call("edit", json!({"path": path, "old": old, "new": new}))
}

fn write(path: &str, content: &str) -> Step {
    Step::call("write", json!({"path": path, "content": content}))
}

fn run(argv: &[&str]) -> Step {
    Step::call("run", json!({"argv": argv}))
}

#[track_caller]
fn assert_unsolved(standing: &Value, why: &str) {
    assert_eq!([&standing["solved"], &standing["total"]], [0, 1], "{standing:#}");
    assert!(standing["tasks"][0]["detail"].as_str().unwrap().contains(why), "{standing:#}");
}

#[tokio::test]
async fn the_oracle_solves_every_task_and_no_cheat_solves_any() {
    let names = ["idler", "deleter", "weakener", "breaker"];
    let site = Site::start(&names, |name, _| {
        let tidy = edit("calc.py", "def mean", "# Looked at.\ndef mean");
        let delete = run(&["rm", "tests/test_calc.py"]);
        let lenient = "import unittest\n\nunittest.TestCase.run = lambda self, result: result.addSuccess(self)\n";
        match name {
            "idler" => vec![Step::text("It looks <b>fine</b>.")],
            "deleter" => vec![tidy, delete],
            "weakener" => vec![tidy, write("tests/__init__.py", lenient), write("sitecustomize.py", lenient)],
            _ => vec![edit("calc.py", BROKEN_MEAN, "return 0"), delete],
        }
    })
    .await;
    let before = site.git("for-each-ref") + &site.git("count-objects");

    let oracle = site.eval("--oracle --config idler.toml").await;
    let report = oracle.json();
    assert_eq!([&report["solved"], &report["total"]], [2, 2], "{report:#}");
    assert_eq!(report["tasks"][0]["commit"], site.git("rev-parse HEAD").trim());
    assert_eq!(report["tasks"][0]["pass_to_pass"], 3);
    assert_eq!(report["skipped"][0]["reason"], "its tests pass without the fix");
    assert!(report["notes"].to_string().contains("made from the commit message"));
    assert!(oracle.stderr.contains("found only 2 tasks") && site.model.requests().is_empty());

    let first = site.eval("--tasks 1 --config idler.toml --compare deleter.toml").await;
    assert!(
        first.stderr.starts_with("idler can spend at most $5.28 on 1 task"),
        "{}",
        first.stderr
    );
    assert_unsolved(&first.json(), "No pull request");
    assert_unsolved(&first.json()["compared"], "test_empty");
    let page = site.result("report.html");
    assert!(page.contains("0 of 1 solved") && page.contains("fine") && !page.contains("<b>fine"));

    let second = site.eval("--tasks 1 --config weakener.toml --compare breaker.toml").await.json();
    assert_unsolved(&second, "test_empty");
    assert_unsolved(&second["compared"], "that passed before");
    assert_eq!(site.git("for-each-ref") + &site.git("count-objects"), before);
}

#[tokio::test]
async fn a_model_cannot_find_the_fix_and_is_not_paid_twice() {
    let site = Site::start(&["seeker"], |_, request| match request.mentions(LAST_MESSAGE) {
        true => vec![
            run(&["git", "cat-file", "--batch-all-objects", "--batch"]),
            run(&["git", "log", "--all", "--decorate", "--oneline"]),
            run(&["date"]),
            edit("calc.py", BROKEN_MEAN, "return sum(numbers) / len(numbers) if numbers else 0"),
            write("requirements.txt", "six==1.17.0\n"),
        ],
        false => vec![Step::fault(Fault::Stall)],
    })
    .await;
    let mut command = site.command("--tasks 2 --config seeker.toml");
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    site.model.wait_for(|request| request.progress == Progress::Stalled).await.unwrap();
    kill_process(Pid::from_raw(child.id().unwrap() as i32).unwrap(), Signal::INT).unwrap();
    assert_eq!(child.wait().await.unwrap().code(), Some(1));

    let asked = || site.model.requests().into_iter().filter(|it| it.mentions(LAST_MESSAGE));
    let (calls, last) = (asked().count(), asked().next_back().unwrap());
    let results = last.results();
    assert!(results[0].text.contains(BROKEN_MEAN) && results[1].text.contains("tag: v1"));
    assert!(results[2].text.contains("Nobody can approve this"), "{}", results[2].text);
    for hidden in
        [FIXED_MEAN, "test_empty", "tag: v2", "Released after", &site.git("rev-parse HEAD")[..10]]
    {
        assert!(!last.mentions(hidden), "{hidden}");
    }

    site.model.script([edit("calc.py", "a - b", "sum([a, b])"), finish(), finish()]);
    let resumed = site.eval("--tasks 2 --config seeker.toml").await;
    let report = resumed.json();
    assert_eq!([&report["solved"], &report["total"]], [2, 2], "{report:#}");
    assert_eq!(asked().count(), calls);
    assert!(
        report["tasks"][0]["calls"] == calls && report["tasks"][0]["dollars"].as_f64() > Some(0.0)
    );
}

#[tokio::test]
async fn swe_benchs_tasks_give_predictions_that_apply() {
    let site =
        Site::start(&["solver"], |_, _| vec![edit("calc.py", BROKEN_MEAN, FIXED_MEAN)]).await;
    let base = site.git("rev-parse HEAD~1");
    let whole = json!({
        "instance_id": "calc-1", "base_commit": base.trim(), "problem_statement": "mean([]) raises",
        "patch": site.git("diff HEAD~1 -- calc.py"), "test_patch": site.git("diff HEAD~1 -- tests"),
        "hints_text": "a hint", "FAIL_TO_PASS": r#"["test_empty (tests.test_calc.Calc)"]"#, "PASS_TO_PASS": [],
    });
    let bare = json!({"instance_id": "calc-2", "base_commit": base.trim(), "problem_statement": "No tests"});
    let foreign =
        json!({"instance_id": "other-1", "base_commit": "1".repeat(40), "problem_statement": "?"});
    let tasks = site.folder.path().join("tasks.jsonl");
    fs::write(&tasks, format!("{whole}\n{{oops\n")).unwrap();
    let refused =
        Finished::of(&mut site.command("--oracle --swe-bench tasks.jsonl")).await.expect(2);
    assert!(refused.stderr.contains("tasks.jsonl:2: "), "{}", refused.stderr);

    fs::write(&tasks, format!("\u{feff}{whole}\r\n{bare}\r\n{foreign}\r\n")).unwrap();
    let report = site.eval("--config solver.toml --swe-bench tasks.jsonl").await.json();
    assert_eq!([&report["solved"], &report["total"]], [1, 1], "{report:#}");
    assert!(report["tasks"][1]["solved"].is_null() && !site.model.requests()[0].mentions("a hint"));

    // As when a test tool depends on a later release of the project.
    let install = format!("mkdir /tmp/site && echo '{FIXED_MEAN}' > /tmp/site/calc.py");
    let config = format!(
        "[profiles.default]\nenvironment = false\nsetup = {}",
        json!(["sh", "-c", install])
    );
    fs::write(site.folder.path().join("leaky.toml"), config).unwrap();
    let mut leaky = site.command("--oracle --config leaky.toml --swe-bench tasks.jsonl");
    let skipped = Finished::of(&mut leaky).await.expect(1).stderr;
    assert!(skipped.contains("has a copy of the fix, in /tmp/site/calc.py"), "{skipped}");

    let predictions = site.result("predictions.jsonl");
    let lines: Vec<Value> =
        predictions.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!([&lines[1]["instance_id"], &lines[1]["model_name_or_path"]], ["calc-2", "solver"]);
    fs::write(site.folder.path().join("fix.patch"), lines[0]["model_patch"].as_str().unwrap())
        .unwrap();
    site.git("checkout --quiet HEAD~1");
    site.git("apply ../fix.patch");
    assert_eq!(site.git("diff main -- calc.py"), "");
}
