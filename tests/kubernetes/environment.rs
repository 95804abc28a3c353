//! A real Python project, whose environment is built in the cluster from a mirror on its node.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use airlock_simulator::github::Change;
use airlock_simulator::model::Step;
use serde_json::json;
use tokio::io::{AsyncBufReadExt as _, BufReader};
use tokio::process::{Child, Command};
use toml::{Table, toml};

use crate::cluster::{step, within};
use crate::release::Release;
use crate::servers::{CERTIFICATE, KEY};

const MODULE: &str = "inflection/__init__.py";
const RIGHT: &str = r#"(r"(?i)(octop|vir)us$", r'\1i'),"#;
const WRONG: &str = r#"(r"(?i)(octop|vir)us$", r'\1uses'),"#;
/// Fails at the first thing that is not as a pod with layers should have it.
const LOOK_AROUND: &str = "set -ex
for layer in tools deps warm; do
  test -n \"$(ls /opt/airlock/$layer)\"
  touch /opt/airlock/$layer/new 2>&1 | grep Read-only
done
test -z \"$HTTPS_PROXY\"
cd /tmp
python -c 'import inflection'
python --version";

pub(crate) struct Mirror {
    pub(crate) address: SocketAddr,
    folder: PathBuf,
    _server: Child,
}

impl Mirror {
    /// With the certificate of the other servers, which is in `keys`.
    pub(crate) async fn start(keys: &Path, ip: std::net::Ipv4Addr) -> Self {
        let folder = env::var_os("AIRLOCK_MIRROR").expect("run `make test-kubernetes`");
        let mut server = Command::new("python3");
        server.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/kubernetes/mirror.py"));
        server.arg("serve").arg(&folder).arg(ip.to_string());
        server.args([CERTIFICATE, KEY].map(|name| keys.join(name)));
        server.stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
        let mut server = server.spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await;
        let address = SocketAddr::new(ip.into(), port.unwrap().unwrap().parse().unwrap());
        Self { address, folder: folder.into(), _server: server }
    }

    pub(crate) fn settings(&self) -> Table {
        let [conda, python] =
            ["conda", "simple"].map(|it| format!("https://{}/{it}/", self.address));
        let ca = format!("/etc/airlock/ca/{CERTIFICATE}");
        let also_ca = ca.clone();
        toml! {
            registries = [
                { name = "conda", ecosystem = "conda", url = conda, replaces_default = true, ca_file = ca },
                { name = "python", ecosystem = "python", url = python, replaces_default = true, ca_file = also_ca },
            ]
        }
    }
}

fn files(top: &Path, folder: &Path) -> Vec<Change> {
    let paths = fs::read_dir(folder).unwrap().map(|found| found.unwrap().path());
    let changes = |path: PathBuf| match path.is_dir() {
        true => files(top, &path),
        false => {
            let name = path.strip_prefix(top).unwrap().to_str().unwrap();
            vec![Change::write(name, fs::read(&path).unwrap())]
        }
    };
    paths.flat_map(changes).collect()
}

pub(crate) async fn a_project_s_own_tests_verify_its_pull_request(release: &Release<'_>) {
    step("build a Python project's environment, and verify a change in it");
    let (servers, project) = (&release.servers, release.servers.mirror.folder.join("project"));
    let (repo, alice) = (&servers.repo, &servers.alice);
    repo.push(alice, "main", "Import inflection", &files(&project, &project)).unwrap();
    let broken = repo.file("main", MODULE).unwrap().replace(RIGHT, WRONG);
    repo.push(alice, "main", "A slip", &[Change::write(MODULE, broken)]).unwrap();

    let script = [
        Step::call("run", json!({ "argv": ["sh", "-c", LOOK_AROUND] })),
        Step::call("run", json!({ "argv": ["pytest", "-q", "--tb=no"] })),
        Step::call("edit", json!({ "path": MODULE, "old": WRONG, "new": RIGHT })),
        Step::call("finish", json!({ "title": "Mend the plural", "summary": "It was wrong." })),
    ];
    servers.model.script_for("the plural", script);
    let issue = repo.silently().open_issue(alice, "Octopuses", "There are too many.");
    repo.thread(issue.number()).unwrap().comment(alice, "@airlock please mend the plural");

    let is_ours = async || repo.pull_requests().into_iter().find(|it| it.title.contains("plural"));
    let pull = within(Duration::from_mins(10), "a verified pull request", is_ours).await;
    let last = servers.model.requests().pop().unwrap();
    let [looked, tested, ..] = &last.results()[..] else { panic!("{}", pull.body) };
    let (looked, tested) = (&looked.text, &tested.text);
    assert!(looked.contains("Python 3.12") && looked.contains("exit status 0"), "{looked}");
    assert!(tested.contains("octopus") && tested.contains(" failed, "), "{tested}");
    assert!(pull.body.contains("pytest") && pull.body.contains("passed"), "{}", pull.body);
    release.wait_for_no_sandboxes().await;
}
