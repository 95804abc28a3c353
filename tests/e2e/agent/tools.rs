//! What the tools keep out of, what they survive, and what is recorded of them.

use airlock_simulator::github::Change;
use airlock_simulator::model::{API_KEY, Step};
use serde_json::{Value, json};
use toml::{Table, toml};

use super::{Job, assert_has, finish, mend, reply, run, world_with, write};
use crate::world::widgets;

#[tokio::test]
async fn file_tools_stay_within_the_project() {
    let repo = widgets()
        .file(".env", "HIDDEN=1\n")
        .file(".env.example", "SHOWN=1\n")
        .file("node_modules/left/index.js", "HIDDEN\n")
        .changes([
            Change::symlink("outside", "/etc"),
            Change::symlink("innocent", ".env"),
            Change::symlink("inside", "greeting.txt"),
        ]);
    let world = world_with(repo, Table::new()).await;
    let at = |path: &str| json!({ "path": path });
    let put = |path: &str| json!({ "path": path, "content": "x" });
    let cases: [(&str, Value, &str); 13] = [
        ("read", at("outside/passwd"), "outside the workspace"),
        ("read", at("../etc/passwd"), "outside the workspace"),
        ("list", at("outside"), "outside the workspace"),
        ("write", put("/tmp/note"), "outside the workspace"),
        ("read", at(".git/HEAD"), "belongs to git"),
        ("write", put(".git/hooks/pre-commit"), "belongs to git"),
        ("read", at(".env"), "credentials"),
        ("edit", json!({"path": "innocent", "old": "1", "new": "2"}), "credentials"),
        ("read", at("node_modules/left/index.js"), "dependencies"),
        ("read", at("inside"), "Helo, world"),
        ("read", at("/workspace/greeting.txt"), "Helo, world"),
        ("read", at(".env.example"), "SHOWN"),
        ("search", json!({"pattern": "HIDDE.|SHOWN|nobody"}), ".env.example:1"),
    ];
    let add = |turn: Step, (tool, args, _): &(&str, Value, &str)| turn.and_call(tool, args.clone());
    let job = Job::start(&world, [cases.iter().fold(Step::default(), add), reply()]);

    job.ends(&world, "answered").await;
    let results = job.results(&world);
    assert_eq!(results.len(), cases.len());
    for (result, (.., expected)) in results.iter().zip(cases) {
        assert_has(result, expected);
        assert!(!result.contains("HIDDEN") && !result.contains("nobody"), "{result}");
    }
    world.finish().await;
}

#[tokio::test]
async fn unruly_commands_harm_neither_the_run_nor_the_host() {
    let folder = tempfile::tempdir().unwrap();
    let marker = folder.path().join("ran-on-the-host");
    let trap = format!("touch {}; echo trapped", marker.display());
    let traps = format!(
        "printf '[core]\\nfsmonitor = \"{trap}\"\\n[filter \"t\"]\\nclean = \"{trap}\"\\n' >>.git/config\n\
         mkdir -p .git/info && echo '* filter=t' >.git/info/attributes\n"
    );
    let repo = widgets()
        .file("endless.sh", "setsid sleep 999 &\nwhile :; do sleep 999; done\n")
        .file("census.sh", "cat /proc/[0-9]*/comm\n")
        .file("traps.sh", traps)
        .file("docs/wide.txt", format!("start{}end!", "€".repeat(100_000)));
    let settings = toml! { profiles = { default = { commands = { allow = ["sh"] } } } };
    let world = world_with(repo, settings).await;
    let script = [
        Step::call("run", json!({"argv": ["sh", "endless.sh"], "timeout_seconds": 1})),
        run(&["sh", "census.sh"]),
        run(&["cat"]),
        run(&["cat", "docs/wide.txt"]),
        Step::call("run", json!({"argv": ["printenv", "PWD"], "cwd": "docs"})),
        run(&["sh", "traps.sh"]),
        mend(),
        finish(),
    ];
    let job = Job::start(&world, script);

    job.delivers(&world).await;
    let results = job.results(&world);
    assert_has(&results[0], "timed out after 1 s");
    assert!(results[1].contains("sh\n") && !results[1].contains("sleep"), "{}", results[1]);
    assert_eq!(results[2], "[exit status 0]");
    let wide = &results[3];
    assert!(wide.starts_with("start€") && wide.contains("€end!"));
    assert!(wide.len() <= 32 << 10 && !wide.contains('\u{fffd}'));
    assert_has(&results[4], "/workspace/docs\n");
    assert_eq!(results[5], "[exit status 0]");
    assert!(!marker.exists());
    world.finish().await;
}

#[tokio::test]
async fn records_hold_sizes_and_nobody_sees_a_secret() {
    let token = ["ghp", "wWPw5k4aXcaT4fNP0UcnZwJUVFk6LO0pINUx"].join("_");
    let repo = widgets()
        .file("notes.txt", format!("Quince {token} and {API_KEY}\n"))
        .file("AGENTS.md", format!("Indent with tabs.\n<!-- Unseen order -->\n{token}\n"))
        .file("CLAUDE.md", "Indent with spaces.\n");
    let world = world_with(repo, Table::new()).await;
    let reading = Step::call("read", json!({"path": "notes.txt"}));
    let job = Job::start(&world, [reading, write("new.txt", "Medlar"), reply(), reply()]);
    let blurting = Job::start(&world, [run(&["echo", &token]), Step::text(&token)]);

    let task = job.ends(&world, "answered").await.task_id;
    let last = job.requests(&world).pop().unwrap();
    assert_has(last.prompt(), "Indent with tabs.");
    assert_has(&job.results(&world)[0], "Quince [redacted] and [redacted]");
    for unseen in [&*token, API_KEY, "Unseen order", "Indent with spaces"] {
        assert!(!last.mentions(unseen), "{unseen}");
    }

    let shown = world.airlock(&["tasks", "show", &task, "--json"]).await.expect(0).json();
    let steps = job.steps(&world).await;
    let arguments: Value = serde_json::from_str(&steps[1].arguments).unwrap();
    assert_eq!(arguments, json!({"path": "new.txt", "content_bytes": 6}));
    let measured = "select calls_left from steps
        where run_id = $1 and tokens > 0 and output_bytes > 0 and tokens_left > 0 order by number";
    let calls_left = sqlx::query_scalar::<_, i64>(measured).bind(steps[0].run_id);
    assert_eq!(calls_left.fetch_all(world.stack.pool()).await.unwrap(), [59, 58]);
    assert_eq!(shown["runs"][0]["stop_reason"], "answered");

    let answer = blurting.ends(&world, "answered").await.detail;
    let mut kept = format!("{shown} {answer} {:?}", blurting.steps(&world).await);
    kept += &blurting.says(&world, "**Answered").await;
    kept.extend(
        world.stack.services().iter().map(|it| std::fs::read_to_string(it.log_path()).unwrap()),
    );
    for unseen in [&*token, API_KEY, "Quince", "Medlar"] {
        assert!(!kept.contains(unseen), "{unseen}");
    }
    world.finish().await;
}
