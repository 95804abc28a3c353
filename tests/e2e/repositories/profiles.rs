//! Services, set-up and formatting, and what the pull request says of the tests.

use airlock_simulator::github::Change;
use airlock_simulator::model::Step;
use serde_json::json;
use toml::toml;

use super::latest_opening;
use crate::publishing::job::{Job, a_note, assert_has, finish, git, roomy, shell, write};

/// Leaves its parent and its session, as a daemon does.
const SERVER: &str = "setsid python3 -m http.server 8000 --bind 127.0.0.1 --directory /usr &";
const CLIENT: &str = "import socket; socket.create_connection(('127.0.0.1', 8000))";

#[tokio::test]
async fn a_profile_s_service_outlives_commands_and_its_set_up_stays_out_of_the_change() {
    let mut world = roomy(toml! {
        [profiles.default]
        setup = ["sh", "-c", "mkdir -p 'built [1]' && cp greeting.txt 'built [1]/'"]
        services = [{ name = "web", run = ["sh", "-c", SERVER], ready = ["python3", "-c", CLIENT] }]
        format = [
            { run = ["sed", "-i", "s/  */ /g", "{files}"], paths = ["*.py"] },
            { run = ["false"], paths = ["*.rs"] },
        ]
        verify = [
            { run = ["python3", "-c", CLIENT], paths = ["*.py"] },
            { run = ["cmp", "greeting.txt", "built [1]/greeting.txt"] },
            { run = ["false"], paths = ["*.rs"] },
        ]
    })
    .await;
    let tests = "def test_a():\n\tpass\ndef test_b():\n\tpass\n";
    let files = [
        Change::write("test_x.py", tests),
        Change::write("old.py", "a  =  1\n"),
        Change::write("gone.py", ""),
    ];
    world.repo.push(&world.requester, "main", "Tests", &files).unwrap();

    let client = || Step::call("run", json!({"argv": ["python3", "-c", CLIENT]}));
    let script = vec![
        shell("setsid sleep 600 & rm gone.py"),
        shell("! grep -qs '^sleep' /proc/*/cmdline && git status --short"),
        client(),
        write("-n.py", "b  =  2\n")
            .and_call("write", json!({"path": "built [1]/mine.txt", "content": "x"})),
        write("greeting.txt", "Hello,  world\n"),
        write("test_x.py", "@pytest.mark.skip\ndef test_a():\n\tpass\n"),
        shell("kill -9 $(grep -las 'http[.]server' /proc/*/cmdline | cut -d/ -f3)"),
        client(),
        finish("Tidy", "Tidied."),
    ];
    let job = Job::ask(&world, script).await;
    let pull = job.published(&world).await;
    let seen = job.observations(&world);
    assert_eq!(seen[1], " D gone.py\n[exit status 0]");
    assert_eq!(seen[2], "[exit status 0]");
    assert_has(&seen[8], &["the service web has stopped"]);
    let changed = git(&world, &["diff", "--name-only", "main", &pull.head]);
    assert_eq!(changed, "-n.py\nbuilt [1]/mine.txt\ngone.py\ngreeting.txt\ntest_x.py");
    let file = |path| world.repo.file(&pull.head, path).unwrap();
    assert_eq!([file("-n.py"), file("greeting.txt")], ["b = 2\n", "Hello,  world\n"]);
    assert_eq!(pull.body.matches("` passed.").count(), 2, "{}", pull.body);
    assert_has(
        &pull.body,
        &["deleted or skipped:** 2", "`test_b` is gone", "line 1 of `test_x.py` skips"],
    );
    assert!(!pull.body.contains("`false`"), "{}", pull.body);

    let broken = toml! {
        [profiles.default]
        setup = ["sh", "-c", "echo no such table; exit 3"]
        services = [{ name = "db", run = ["no-such-server"], ready = ["false"] }]
        format = [{ run = ["false"] }]
        verify = []
    };
    world.stack.reconfigure(broken).await.unwrap();
    let job = Job::ask(&world, a_note()).await;
    let pull = job.published(&world).await;
    assert_has(
        latest_opening(&world).prompt(),
        &["no such table", "cannot start \"no-such-server\""],
    );
    let causes = ["set-up command `sh` failed", "service `db` did not start"];
    assert_has(&job.comment_with(&world, "**Done.**"), &causes);
    assert_has(&pull.body, &[causes[0], causes[1], "format command `false` failed"]);
    assert!(!pull.body.contains("deleted or skipped"));
    world.finish().await;
}
