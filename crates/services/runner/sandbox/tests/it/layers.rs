use std::collections::BTreeMap;
use std::time::Duration;

use airlock_domain::Digest;
use airlock_sandbox::{Backend, Error, Layer, LayerStore, Limits, Slot, Spec, testing};

use crate::support::{MIB, host, python, shell, spec, try_shell};

on_every_backend!(a_layer_comes_back_as_it_was_built_and_read_only, a_build_has_its_limits);

const BUILD: &str = r#"
    cd /opt/airlock/tools
    mkdir -p bin empty private
    printf '#!/bin/sh\necho "hello $WHO"\n' >bin/greet
    chmod 4700 bin/greet
    WHO=builder bin/greet
    head -c 200000 /dev/urandom >private/data
    sha256sum private/data >private/sum
    ln private/data again
    ln -s greet bin/near
    ln -s /bin/sh bin/absolute
    ln -s ../../deps/file bin/neighbour
    mkfifo pipe
    touch "$(printf 'caf\351')" "$(printf '%0200d' 0)"
    touch -d '2024-01-02 03:04:05.123456789 UTC' private/data private
    chmod 500 private
"#;

async fn build(backend: &Backend, store: &LayerStore, slot: Slot, script: &str) -> Layer {
    let sandbox = backend.start(&spec().for_building(slot, MIB)).await.unwrap();
    shell(&sandbox, script).await;
    let draft = sandbox.export_layer(store).await.unwrap();
    sandbox.kill().await;
    draft.keep(&Digest::of(script), String::new()).await.unwrap()
}

fn volumes(layer: &Digest) -> Vec<String> {
    let filter = format!("label=airlock.layer={layer}");
    let listed = host("docker", &["volume", "ls", "--quiet", "--filter", &filter]).stdout;
    String::from_utf8(listed).unwrap().lines().map(str::to_owned).collect()
}

async fn a_layer_comes_back_as_it_was_built_and_read_only(backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let store = LayerStore::at(folder.path()).unwrap();
    let (tools, deps) = tokio::join!(
        build(&backend, &store, Slot::Tools, BUILD),
        build(&backend, &store, Slot::Deps, "echo dependency >/opt/airlock/deps/file"),
    );
    let layers = [(Slot::Tools, tools), (Slot::Deps, deps)].into();
    let sandbox = backend.start(&Spec { layers, ..spec() }).await.unwrap();
    // Only the sandbox holds them now.
    store.trim(0, &backend).await;

    let seen = "cd /opt/airlock/tools; sha256sum -c private/sum; cat bin/neighbour
        readlink bin/near bin/absolute; stat -c '%a %h %y' again; stat -c '%a %y' private
        stat -c %a bin/greet; ls | wc -l";
    let time = "2024-01-02 03:04:05.123456789 +0000";
    assert_eq!(
        shell(&sandbox, seen).await,
        format!("private/data: OK\ndependency\ngreet\n/bin/sh\n644 2 {time}\n755 {time}\n755\n6\n")
    );
    for change in ["touch tools/new", "chmod 777 deps/file", "mkdir warm"] {
        let outcome = try_shell(&sandbox, &format!("cd /opt/airlock; {change}")).await;
        assert!(outcome.output.contains("Read-only file system"), "{change}: {}", outcome.output);
    }

    let variables = [("PATH", "/opt/airlock/tools/bin"), ("WHO", "task")];
    let variables = BTreeMap::from(variables.map(|(name, value)| (name.into(), value.into())));
    sandbox.set_variables(&variables).await.unwrap();
    sandbox.put_file("a/b/step", b"#!/bin/sh\nnear; pwd; exit 3\n", true).await.unwrap();
    let step = sandbox.run_step(vec!["./step".into()], "a/b", Duration::from_secs(60)).await;
    assert_eq!(step.unwrap().tail, "hello task\n/workspace/a/b\n[exit status 3]");
    assert!(sandbox.is_alive().await, "its facts are as they were");

    sandbox.kill().await;
    store.trim(0, &backend).await;
}

async fn a_build_has_its_limits(backend: Backend) {
    let folder = tempfile::tempdir().unwrap();
    let store = LayerStore::at(folder.path()).unwrap();
    let limits = Limits { workspace_bytes: MIB, ..Limits::default() };
    let spec = Spec { limits, ..spec() }.for_building(Slot::Warm, 4 * MIB);
    let sandbox = backend.start(&spec).await.unwrap();
    let fill = |bytes| format!("head -c {bytes} /dev/zero >/opt/airlock/warm/file");
    assert!(!try_shell(&sandbox, &fill(5 * MIB)).await.ok);
    shell(&sandbox, &fill(3 * MIB)).await;
    assert!(sandbox.export_layer(&store).await.is_ok());

    let slow = sandbox.run_step(vec!["sleep".into(), "60".into()], "", Duration::from_secs(1));
    assert!(slow.await.unwrap().timed_out);
    let usual = "import getpass, pwd, socket; socket.gethostbyname(socket.gethostname()); \
        socket.getfqdn(); getpass.getuser(); pwd.getpwuid(0)";
    assert!(python(&sandbox, usual).await.ok);

    shell(&sandbox, "cd /opt/airlock/warm; touch .wh.file").await;
    let refusal = sandbox.export_layer(&store).await.err().unwrap();
    assert!(matches!(refusal, Error::Failed(why) if why.contains("\".wh.file\" has a name")));
    shell(&sandbox, "cd /opt/airlock/warm; rm .wh.file; truncate -s 1G file").await;
    let refusal = sandbox.export_layer(&store).await.err().unwrap();
    assert!(matches!(refusal, Error::Lost(why) if why.contains("too large")));
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}

#[tokio::test]
async fn a_volume_is_loaded_once_never_used_half_loaded_and_goes_with_its_layer() {
    let Some(backend) = testing::docker().await else { return };
    let folder = tempfile::tempdir().unwrap();
    let store = LayerStore::at(folder.path()).unwrap();
    let layer = build(&backend, &store, Slot::Deps, "echo whole >/opt/airlock/deps/file").await;
    let (id, half) = (layer.id().clone(), format!("airlock-layer-{}", layer.id()));
    let label = format!("airlock.layer={id}");
    assert!(host("docker", &["volume", "create", "--label", &label, &half]).status.success());

    let spec = Spec { layers: [(Slot::Deps, layer)].into(), ..spec() };
    let (first, second) = tokio::try_join!(backend.start(&spec), backend.start(&spec)).unwrap();
    for sandbox in [first, second] {
        assert_eq!(shell(&sandbox, "cat /opt/airlock/deps/file").await, "whole\n");
        sandbox.kill().await;
    }
    let loaded = volumes(&id);
    assert!(loaded.len() == 2 && !loaded.contains(&half), "{loaded:?}");

    drop(spec);
    let evicting = async {
        // A process that another test is starting holds this one's locks for a moment.
        while std::fs::read_dir(&folder).unwrap().next().is_some() {
            store.trim(0, &backend).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), evicting).await.unwrap();
    assert_eq!(volumes(&id), [""; 0]);
}
