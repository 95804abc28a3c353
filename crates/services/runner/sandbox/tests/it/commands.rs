use airlock_sandbox::{Backend, Outcome, Service};
use serde_json::json;

use crate::support::{call, python, shell, spec, try_shell};

on_every_backend!(
    a_command_says_how_it_went,
    nothing_outlives_a_command,
    a_service_that_keeps_a_command_s_output_holds_nothing_up,
    a_lack_of_memory_takes_a_command_before_the_toolbox
);

async fn a_command_says_how_it_went(backend: Backend) {
    let sandbox = backend.start(&spec()).await.unwrap();
    let run = async |args| call(&sandbox, "run", args).await;

    let failed = try_shell(&sandbox, "echo out; printf err >&2; exit 3").await;
    assert_eq!(failed, Outcome { ok: false, output: "out\nerr\n[exit status 3]".into() });
    assert_eq!(try_shell(&sandbox, "kill -TERM $$").await.output, "[killed by signal 15]");
    assert_eq!(run(json!({"argv": ["cat"]})).await.output, "[exit status 0]");
    assert!(run(json!({"argv": ["echo", "$HOME", "*"]})).await.output.starts_with("$HOME *\n"));
    assert!(run(json!({"argv": ["ls -l"]})).await.output.contains("each argument on its own"));
    assert!(!run(json!({"argv": []})).await.ok);

    let script = json!({"path": "sub/where", "content": "#!/bin/sh\npwd"});
    assert!(call(&sandbox, "write", script).await.ok);
    shell(&sandbox, "chmod +x sub/where; cp sub/where /tmp; /tmp/where").await;
    let moved = run(json!({"argv": ["./where"], "cwd": "sub"})).await;
    assert_eq!(moved.output, "/workspace/sub\n[exit status 0]");

    shell(&sandbox, r#"echo 'echo "$1"' >sub/bare; chmod +x sub/bare"#).await;
    let bare = run(json!({"argv": ["sub/bare", "$HOME; *"]})).await;
    assert_eq!(bare.output, "$HOME; *\n[exit status 0]", "a script with no #! line");
    assert!(run(json!({"argv": ["sub"]})).await.output.contains("no program"));

    let mute = try_shell(&sandbox, "echo last; exec >&- 2>&-; (exit 1) || exit 4").await;
    assert_eq!(mute.output, "last\n[exit status 4]");

    let long = shell(&sandbox, "seq 200000").await;
    assert!(
        long.starts_with("1\n2\n") && long.ends_with("\n200000\n") && long.contains("left out")
    );

    let huge = call(&sandbox, "write", json!({"path": "a", "content": "x".repeat(5 << 20)})).await;
    assert!(!huge.ok && huge.output.contains("too large"));
    assert_eq!(shell(&sandbox, "ls").await, "sub\n");
}

async fn nothing_outlives_a_command(backend: Backend) {
    const ESCAPE: &str = "(setsid sh -c 'trap \"\" TERM HUP; echo away >/tmp/left; sleep 999' &);
                          until test -s /tmp/left; do :; done; rm /tmp/left";
    const COUNT: &str = "set -- /proc/[0-9]*; echo $#";
    let sandbox = backend.start(&spec()).await.unwrap();

    assert_ne!(shell(&sandbox, &format!("{ESCAPE}; {COUNT}")).await, "2\n");
    assert_eq!(shell(&sandbox, COUNT).await, "2\n", "the toolbox and the shell");

    let argv = ["sh", "-c", &format!("{ESCAPE}; sleep 999")];
    let late = call(&sandbox, "run", json!({"argv": argv, "timeout_seconds": 1})).await;
    assert!(!late.ok && late.output.contains("timed out after 1 s"), "{late:?}");
    assert_eq!(shell(&sandbox, COUNT).await, "2\n");

    for endless in ["yes", "exec >&- 2>&-; sleep 999"] {
        let arguments = json!({"argv": ["sh", "-c", endless], "timeout_seconds": 1});
        assert!(call(&sandbox, "run", arguments).await.output.contains("timed out"), "{endless}");
    }

    // An orphan that nobody reaped would stay in /proc for ever.
    shell(&sandbox, "pid=$(true & echo $!); while test -e /proc/$pid; do :; done").await;
}

async fn a_lack_of_memory_takes_a_command_before_the_toolbox(backend: Backend) {
    let sandbox = backend.start(&spec()).await.unwrap();
    let scores =
        "cat /proc/self/oom_score_adj; while grep -qx 1000 /proc/1/oom_score_adj; do :; done";
    assert_eq!(shell(&sandbox, scores).await, "1000\n");
}

async fn a_service_that_keeps_a_command_s_output_holds_nothing_up(backend: Backend) {
    const OPEN: &str =
        "import signal, socket; s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)";
    let sandbox = backend.start(&spec()).await.unwrap();
    let keep = format!("{OPEN}; s.bind('/tmp/door'); socket.recv_fds(s, 1, 1); signal.pause()");
    let run = ["python3", "-c", &keep].map(String::from).into();
    let ready = ["test", "-S", "/tmp/door"].map(String::from).into();
    sandbox.start_service(Service { name: "keeper".into(), run, ready }).await.unwrap();

    let hand_over = "s.connect('/tmp/door'); socket.send_fds(s, [b'x'], [1]); print('given')";
    let outcome = python(&sandbox, &format!("{OPEN}; {hand_over}")).await;
    assert_eq!(outcome.output, "given\n[exit status 0]");
}
