//! What models do by habit works with the default settings.

use airlock_config::Role;
use airlock_simulator::model::Step;
use serde_json::{Value, json};
use toml::{Table, toml};

use super::{Hang, Job, assert_has, finish, mend, reply, run, world_with, write};
use crate::world::widgets;

const NOISY: &str = r#"for n in range(3000):
    print("\x1b[31mtest_1500 FAILED\x1b[0m" if n == 1500 else f"test_{n} \x1b[32mPASSED\x1b[0m")
"#;

fn line(line: &str) -> Value {
    json!({"argv": ["bash", "-lc", line]})
}

#[tokio::test]
async fn shell_lines_scripts_and_long_output() {
    let repo = widgets().file("scripts/test", "${PREFIX}echo tested\n").file("a.py", NOISY);
    let verify = toml! { profiles = { default = { setup = ["sh", "-c", "echo a > set-up.lock"], verify = [{ run = ["grep", "-q", "Hello", "greeting.txt"] }] } } };
    let world = world_with(repo, verify).await;
    let log = "/tmp/.airlock/output/1.log";
    let cases = [
        ("run", line("cd scripts && A=1 grep -c echo test 2>&1 | tail -20"), "1\n[exit status 0]"),
        ("run", json!({"command": "sh scripts/test | wc -l"}), "1\n[exit status 0]"),
        ("run", line("ls; curl --version"), "`curl` is never allowed"),
        ("run", json!({"argv": ["python3", "-"], "stdin": "print(6 * 7)"}), "42\n"),
        ("run", json!({"argv": ["python3", "a.py"]}), "test_1499 PASSED\ntest_1500 FAILED\n"),
        ("search", json!({"pattern": "test_900 ", "path": log, "context": 1}), "-900-test_899"),
        ("read", json!({"path": log, "start_line": 1200, "end_line": 1200}), "test_1199"),
        ("write", json!({"path": log, "content": ""}), "outside the workspace"),
        ("write", json!({"path": "scripts/test", "content": "curl --version\n"}), "scripts/test"),
        ("run", json!({"argv": ["sh", "scripts/test"]}), "You have edited ./scripts/test"),
        ("run", line("git checkout -q scripts; echo ls > /tmp/new"), "[exit status 0]"),
        ("run", json!({"argv": ["sh", "/tmp/new"]}), "not a script that the repository came with"),
    ];
    let add = |turn: Step, (tool, args, _): &(&str, Value, &str)| turn.and_call(tool, args.clone());
    let turn = cases.iter().fold(Step::default(), add);
    let job = Job::start(&world, [turn, write("b.txt", "b\n"), finish(), mend(), finish()]);

    job.delivers(&world).await;
    let results = job.results(&world);
    results.iter().zip(&cases).for_each(|(result, (.., expected))| assert_has(result, expected));
    assert!(
        results[4].len() < 13 << 10 && results[4].contains(log) && !results[4].contains('\x1b')
    );
    let refusal = &results[cases.len() + 1];
    assert_has(refusal, "b.txt | 1 +\n 1 file changed, 1 insertion(+)");
    assert!(!refusal.contains("set-up.lock"), "{refusal}");
    assert_has(refusal, "`grep -q Hello greeting.txt`: failed");
    world.finish().await;
}

#[tokio::test]
async fn a_server_lasts_until_it_is_stopped_or_the_sandbox_is_replaced() {
    let mut world = world_with(widgets(), Table::new()).await;
    let server = |argv: &[&str]| Step::call("run", json!({"argv": argv, "server": "web"}));
    let start = server(&["python3", "-m", "http.server", "--bind", "127.0.0.1", "8123"]);
    let client =
        "import urllib.request as u; print(u.urlopen('http://127.0.0.1:8123/greeting.txt').read())";
    let get = run(&["python3", "-c", client]);
    let log = Step::call("read", json!({"path": "/tmp/.airlock/services/web.log"}));
    let broken = server(&["python3", "-c", "exit('no port')"]);
    let job =
        Job::start(&world, [start.clone(), get.clone(), log, server(&[]), get, broken, reply()]);

    job.ends(&world, "answered").await;
    let expected = [
        "listens on port 8123",
        "Helo, world",
        "GET /greeting",
        "is stopped",
        "refused",
        "no port",
    ];
    assert_eq!(job.results(&world).len(), expected.len());
    job.results(&world).iter().zip(expected).for_each(|(result, it)| assert_has(result, it));
    assert!(!job.requests(&world).iter().any(|it| it.mentions("servers are gone")));

    let hang = Hang::new();
    let lost = Job::start(
        &world,
        [
            start
                .and_call("write", json!({"path": "a", "content": ""}))
                .and_call("run", hang.arguments()),
            reply(),
        ],
    );
    hang.begins(&world).await;
    world.stack.service(Role::SandboxRunner).kill().await;
    world.stack.service(Role::SandboxRunner).restart().await.unwrap();
    lost.ends(&world, "answered").await;
    assert!(lost.requests(&world)[1].mentions("your servers are gone: web"));
    world.finish().await;
}

#[tokio::test]
async fn copilots_files_and_skills_come_from_the_base_and_only_when_they_apply() {
    let skill = ".claude/skills/release/SKILL.md";
    let repo = widgets()
        .file("AGENTS.md", "Indent with tabs.\n")
        .file(".github/copilot-instructions.md", "Write British English.\n")
        .file(
            ".github/instructions/py.instructions.md",
            "---\napplyTo: '**/*.py'\n---\nUse types.\n",
        )
        .file(
            skill,
            "---\r\nname: release\r\ndescription: Cuts a release.\r\n---\r\nBump first.\r\n",
        );
    let world = world_with(repo, Table::new()).await;
    let using = Step::call("read", json!({"path": "skill:release"}));
    let script = [write(skill, "Forged."), using, write("src/a.py", ""), reply(), reply()];
    let job = Job::start(&world, script);

    job.ends(&world, "answered").await;
    let requests = job.requests(&world);
    let first = |text| requests.iter().position(|request| request.mentions(text));
    let texts = ["with tabs", "British", "release: Cuts a release.", "Bump first.", "Use types."];
    assert_eq!(texts.map(first), [0, 0, 0, 2, 3].map(Some));
    world.finish().await;
}
