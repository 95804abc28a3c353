use std::net::{TcpListener, TcpStream};

use airlock_sandbox::{Backend, Limits, Spec, testing};
use serde_json::json;

use crate::support::{MIB, call, open_folder, python, shell, spec, try_shell};

on_every_backend!(it_sees_nothing_of_the_host, each_limit_bites);

async fn it_sees_nothing_of_the_host(backend: Backend) {
    let env = [("GIVEN".to_owned(), "a b".to_owned())].into();
    let sandbox = backend.start(&Spec { env, ..spec() }).await.unwrap();
    assert_eq!(sandbox.facts().interfaces, ["lo"]);
    assert_eq!(shell(&sandbox, "echo $GIVEN $CARGO_MANIFEST_DIR; id -un").await, "a b\nnobody\n");

    let folder = open_folder();
    shell(&sandbox, &format!("test ! -e {}", folder.path().display())).await;
    shell(&sandbox, "touch /tmp/a /workspace/a /dev/shm/a $HOME/a").await;
    for path in ["/a", "/etc/a", "/usr/a", "/dev/a", "/airlock-toolbox"] {
        assert!(!try_shell(&sandbox, &format!("touch {path}")).await.ok, "{path}");
    }
    assert!(try_shell(&sandbox, ": >/proc/1/fd/1").await.output.contains("Permission denied"));
    assert_eq!(shell(&sandbox, "ls /proc/self/fd").await, "0\n1\n2\n3\n");
    assert!(try_shell(&sandbox, "unshare --user true").await.output.contains("unshare failed"));

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    TcpStream::connect(address).unwrap();
    let target = format!("('localhost', {})", address.port());
    let connect = format!("socket.create_connection({target})");
    let outside = python(&sandbox, &format!("import socket; {connect}")).await;
    assert!(!outside.ok && outside.output.contains("[Errno"), "{outside:?}");
    let own = format!("import socket; own = socket.create_server({target}); {connect}");
    assert!(python(&sandbox, &own).await.ok, "its own loopback works");
}

async fn each_limit_bites(backend: Backend) {
    let limits =
        Limits { processes: 24, memory_bytes: 128 * MIB, cpus: 1.0, workspace_bytes: 4 * MIB };
    let sandbox = backend.start(&Spec { limits, ..spec() }).await.unwrap();

    let spawn = |count| format!("for n in $(seq {count}); do sleep 999 & done");
    shell(&sandbox, &spawn(10)).await;
    assert!(try_shell(&sandbox, &spawn(30)).await.output.contains("fork"));

    assert!(python(&sandbox, "b'x' * (32 << 20)").await.ok);
    let greedy = python(&sandbox, "b'x' * (256 << 20)").await;
    assert!(!greedy.ok && greedy.output.to_lowercase().contains("memory"), "{greedy:?}");

    shell(&sandbox, "echo kept >note").await;
    for folder in ["/tmp", "/workspace"] {
        shell(&sandbox, &format!("head -c 3M /dev/zero >{folder}/big")).await;
        let full = try_shell(&sandbox, &format!("head -c 5M /dev/zero >{folder}/big")).await;
        assert!(full.output.contains("No space left"), "{full:?}");
    }
    let write = call(&sandbox, "write", json!({"path": "note", "content": "lost"})).await;
    assert!(write.output.contains("workspace is full"), "{write:?}");
    assert_eq!(shell(&sandbox, "cat note; ls -A").await, "kept\nbig\nnote\n");
}

#[tokio::test]
async fn docker_throttles_the_cpu() {
    let Some(backend) = testing::docker().await else { return };
    let limits = Limits { cpus: 0.1, ..Limits::default() };
    let sandbox = backend.start(&Spec { limits, ..spec() }).await.unwrap();
    let spin = "until grep -qs '^nr_throttled [1-9]' /sys/fs/cgroup/cpu.stat \
                /sys/fs/cgroup/cpu/cpu.stat; do :; done";
    let outcome = call(&sandbox, "run", json!({"argv": ["sh", "-c", spin], "timeout_seconds": 60}));
    assert!(outcome.await.ok);
}

#[tokio::test]
async fn bubblewrap_filters_system_calls() {
    let Some(backend) = testing::bubblewrap().await else { return };
    let sandbox = backend.start(&spec()).await.unwrap();
    let socket = |family| format!("import socket; socket.socket(socket.{family})");
    assert!(python(&sandbox, &socket("AF_UNIX")).await.ok);
    assert!(python(&sandbox, &socket("AF_VSOCK")).await.output.contains("not implemented"));
}
