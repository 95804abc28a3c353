//! gVisor, on an engine of the test's own, so that the machine's engine stays as it is.

use std::fs;
use std::time::Duration;

use airlock_local::{Process, Program};
use airlock_sandbox::{Backend, Check, DockerOptions, Spec, testing};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{host, host_shell};

const TIMEOUT: Duration = Duration::from_secs(60);

struct Engine {
    process: Process,
    host: String,
    _folder: TempDir,
}

impl Engine {
    async fn start() -> Result<Self, String> {
        let find = |program| {
            let found = host("sh", &["-c", &format!("PATH=$PATH:/usr/sbin; command -v {program}")]);
            let path = String::from_utf8(found.stdout).unwrap().trim().to_owned();
            if path.is_empty() { Err(format!("{program} is not installed")) } else { Ok(path) }
        };
        let (runsc, dockerd) = (find("runsc")?, find("dockerd")?);
        if !host("unshare", &["--net", "--mount", "true"]).status.success() {
            return Err("only root can start a Docker engine for gVisor".to_owned());
        }
        let folder = TempDir::new().unwrap();
        let at = |name| folder.path().join(name);
        let host = format!("unix://{}", at("socket").display());
        let settings = json!({
            "hosts": [host],
            "data-root": at("data"),
            "exec-root": at("exec"),
            "pidfile": at("pid"),
            "containerd-namespace": "airlock-test",
            "containerd-plugins-namespace": "airlock-test-plugins",
            "storage-driver": "vfs",
            "bridge": "none",
            "iptables": false,
            "runtimes": { "runsc": { "path": runsc, "runtimeArgs": ["--network=none"] } },
        });
        fs::write(at("daemon.json"), settings.to_string()).unwrap();
        // Outside a network namespace of its own, it would delete the other engine's bridge.
        let mut process = Program::new("dockerd", find("unshare")?, at("log"))
            .args(["--net", "--mount", &dockerd, "--config-file"])
            .arg(at("daemon.json"))
            .env("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
            .spawn()
            .unwrap();
        process.wait_for_line(TIMEOUT, |line| line.contains("API listen on")).await.unwrap();

        // A few of the host's programs make an image that is quick to copy.
        let import = format!(
            r#"umask 022; mkdir -p root/bin root/tmp; cd root
            for name in sh git chmod rm mkdir head ln; do cp "$(command -v $name)" bin; done
            ldd bin/* | grep -o '/[^ ]*lib[^ ]*' | sort -u | xargs cp --parents -t .
            tar -c . | docker --host {host} import - {}"#,
            Spec::DEFAULT_IMAGE
        );
        host_shell(folder.path(), &import);
        Ok(Self { process, host, _folder: folder })
    }

    async fn backend(&self, runtime: Option<&str>) -> Backend {
        let options =
            DockerOptions { host: Some(self.host.clone()), runtime: runtime.map(Into::into) };
        Backend::docker(testing::toolbox(), options).await.unwrap()
    }
}

#[tokio::test]
async fn gvisor_is_preferred_is_contained_and_does_the_work() {
    let Ok(engine) = Engine::start().await.map_err(testing::left_out) else { return };
    assert_eq!(engine.backend(Some("runc")).await.to_string(), "docker (runc)");
    let backend = engine.backend(None).await;
    assert_eq!(backend.to_string(), "docker (runsc)");

    crate::source::a_checkpoint_resumes_in_another_sandbox(backend.clone()).await;
    let fixed = [Check::NoNewPrivileges, Check::Seccomp, Check::Network];
    crate::probe::assert_proven(&backend, &fixed).await;
    engine.process.stop(TIMEOUT).await;
}
