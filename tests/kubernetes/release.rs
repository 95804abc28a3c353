//! The installed chart, and the operator's folder that it was installed from.

use std::collections::BTreeSet;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use airlock_config::{Config, Role, Secret, Secrets};
use airlock_e2e::records;
use airlock_local::Nats;
use airlock_simulator::model;
use k8s_openapi::api::core::v1::Pod;
use secrecy::ExposeSecret as _;
use serde_json::{Value, json};
use sqlx::PgPool;
use tempfile::TempDir;
use toml::{Table, toml};

use crate::cluster::{Cluster, run, until};
use crate::servers::{self, Addresses, CERTIFICATE, Servers};

/// Of the release, and of its namespace.
pub(crate) const NAME: &str = "airlock";
pub(crate) const SANDBOXES: &str = "airlock-sandboxes";
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/helm/airlock");

pub(crate) struct Release<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) servers: Servers,
    pub(crate) settings: Table,
    values: Value,
    pub(crate) pool: PgPool,
    pub(crate) webhook_url: String,
    _nats: Nats,
    folder: TempDir,
}

impl<'a> Release<'a> {
    /// Returns once all but the runner are ready.
    pub(crate) async fn install(cluster: &'a Cluster) -> Self {
        let folder = airlock_local::scratch_folder().unwrap();
        let servers = Servers::start(folder.path(), cluster.node_ip).await;
        let settings = init(folder.path(), &servers).await;
        let (nats, nats_address) = servers::start_nats(folder.path(), cluster.node_ip).await;
        let values = values(&servers.for_pods, nats_address);
        let config = Config::load(&folder.path().join("airlock.toml")).unwrap();
        // The roles and the database only: the tables are left to the chart's job.
        airlock_store::provision(&config, &servers.postgres.admin_url("postgres")).await.unwrap();
        let pool = airlock_store::connect(&config, Role::Operator, 2).await.unwrap();
        let webhook_url = String::new();
        let mut this =
            Self { cluster, servers, settings, values, pool, webhook_url, _nats: nats, folder };

        cluster.kubectl(NAME, &["create", "namespace", NAME]).await;
        let restricted = "pod-security.kubernetes.io/enforce=restricted";
        cluster.kubectl(NAME, &["label", "namespace", NAME, restricted]).await;
        let certificate = format!("--from-file={}", this.path(CERTIFICATE));
        cluster.kubectl(NAME, &["create", "configmap", "authorities", &certificate]).await;
        for role in Role::ALL {
            this.send_secrets("create", role).await;
        }
        this.upgrade().await;
        for role in [Role::Ingest, Role::Gate, Role::AgentLoop, Role::Publisher, Role::Broker] {
            until(role.name(), async || this.pods(role).await.into_iter().find(is_ready)).await;
        }

        let address = ["get", "service", "airlock-ingest", "--output=jsonpath={.spec.clusterIP}"];
        this.webhook_url = format!("http://{}/webhook", cluster.kubectl(NAME, &address).await);
        let secret = this.secrets(Role::Ingest).read(Secret::Webhook).unwrap();
        let secret = secret.expose_secret();
        until("the Service", async || this.accepts_webhooks_with(secret).await.then_some(())).await;
        this
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub(crate) fn secrets(&self, role: Role) -> Secrets {
        Secrets::new(self.path("secrets").as_ref(), role)
    }

    pub(crate) async fn upload_secrets(&self, role: Role) {
        self.send_secrets("replace", role).await;
    }

    async fn send_secrets(&self, verb: &str, role: Role) {
        let name = format!("{NAME}-{}", role.name());
        let files = match role {
            Role::Operator => self.path("secrets/operator/postgres.password"),
            _ => self.path(&format!("secrets/{}", role.name())),
        };
        let create = ["create", "secret", "generic", &name, "--from-file", &files];
        let draft = [&create[..], &["--dry-run=client", "--output=yaml"]].concat();
        let secret = self.cluster.kubectl(NAME, &draft).await;
        run("kubectl", &["--namespace", NAME, verb, "--filename=-"], &secret).await.unwrap();
    }

    /// Installs the chart, or hands it the current settings.
    pub(crate) async fn upgrade(&self) {
        let (values, config) = (self.path("values.yaml"), self.path("airlock.toml"));
        fs::write(&values, self.values.to_string()).unwrap();
        fs::write(&config, self.settings.to_string()).unwrap();
        let config = format!("config={config}");
        let upgrade = ["upgrade", "--install", NAME, CHART, "--namespace", NAME];
        let args = [&upgrade[..], &["--values", &values, "--set-file", &config]].concat();
        run("helm", &args, "").await.unwrap();
    }

    /// Leaves GitHub signing with `secret`.
    pub(crate) async fn accepts_webhooks_with(&self, secret: &str) -> bool {
        self.servers.github.set_webhook(&self.webhook_url, secret);
        self.servers.github.deliver("ping", "{}").await.unwrap().succeeded()
    }

    /// Moves the autoscaler's floor and ceiling, since the test cluster has no metrics.
    pub(crate) async fn scale_runners(&mut self, count: usize) {
        self.values["autoscaling"] = json!({ "minReplicas": count, "maxReplicas": count });
        self.upgrade().await;
    }

    pub(crate) async fn pods(&self, role: Role) -> Vec<Pod> {
        let mut pods = self.cluster.pods(NAME).await;
        pods.retain(|pod| pod.spec.as_ref().unwrap().containers[0].name == role.name());
        pods
    }

    /// Waits until just that many are ready.
    pub(crate) async fn runners(&self, count: usize) -> Vec<Pod> {
        until("the runners", async || {
            let pods = self.pods(Role::SandboxRunner).await;
            (pods.len() == count && pods.iter().all(is_ready)).then_some(pods)
        })
        .await
    }

    /// The ids of the services' containers, which any restart changes.
    pub(crate) async fn containers(&self) -> BTreeSet<String> {
        let pods = self.cluster.pods(NAME).await.into_iter();
        let statuses = pods.flat_map(|pod| pod.status.unwrap().container_statuses).flatten();
        let running = statuses.filter(|status| status.name != Role::Operator.name());
        running.map(|status| status.container_id.unwrap()).collect()
    }

    pub(crate) async fn sandboxes(&self) -> Vec<Pod> {
        self.cluster.pods(SANDBOXES).await
    }

    pub(crate) async fn wait_for_no_sandboxes(&self) {
        until("the sandboxes to go", async || self.sandboxes().await.is_empty().then_some(())).await
    }

    pub(crate) async fn assert_that_all_went_well(&self) {
        let runs = records::runs(&self.pool).await.unwrap();
        let reasons: Vec<_> = runs.iter().map(|run| run.stop_reason.as_deref()).collect();
        assert_eq!(reasons, [Some("submitted"); 4], "{runs:#?}");
        assert_eq!(self.servers.repo.pull_requests().len(), 4);
        assert_eq!(self.servers.model.rejections(), [""; 0]);
    }
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        eprintln!("--- GitHub\n{}", self.servers.github.read(ToString::to_string));
        for args in [
            "get pods --all-namespaces --output=wide",
            "get events --all-namespaces --field-selector=type=Warning",
            "logs --namespace=airlock --selector=app.kubernetes.io/name --prefix --tail=20",
        ] {
            _ = std::process::Command::new("kubectl").args(args.split(' ')).status();
        }
    }
}

fn is_ready(pod: &Pod) -> bool {
    let conditions = pod.status.iter().flat_map(|status| &status.conditions);
    conditions.flatten().any(|it| it.type_ == "Ready" && it.status == "True")
}

/// Runs `airlock init`, and returns its configuration with the edits that the test needs.
async fn init(folder: &Path, servers: &Servers) -> Table {
    let Servers { github, repo, alice, model, postgres, .. } = servers;
    fs::write(folder.join("app.pem"), github.key().pem()).unwrap();
    fs::write(folder.join("model.key"), model::API_KEY).unwrap();
    let at = |name| folder.join(name).display().to_string();
    let flags = [
        format!("--repo={}={}", repo.full_name(), repo.id()),
        format!("--allow={}={}", alice.login, alice.id),
        format!("--bot={}", github.slug()),
        format!("--app-id={}", github.app_id()),
        format!("--app-key={}", at("app.pem")),
        format!("--github-url={}", github.git_url()),
        format!("--api-url={}", github.api_url()),
        format!("--model-url={}", model.url()),
        format!("--model-key-file={}", at("model.key")),
        format!("--postgres-url={}", postgres.address("airlock")),
        at(""),
    ];
    let fixed = "init --for=kubernetes --offline --provider=anthropic --model=scripted".split(' ');
    let args: Vec<_> = fixed.chain(flags.iter().map(String::as_str)).collect();
    let airlock = airlock_local::programs_folder().unwrap().join("airlock");
    run(airlock.to_str().unwrap(), &args, "").await.unwrap();

    let mut settings = fs::read_to_string(at("airlock.toml")).unwrap().parse().unwrap();
    let edits = toml! {
        model = { idle_timeout = "10m" }
        profiles = { default = { commands = { allow = ["sh"] } } }
        sandbox = { capacity = 1, kubernetes = { policy_wait = "8s", reserve_percent = 5 } }
    };
    airlock_local::settings::merge(&mut settings, edits);
    airlock_local::settings::merge(&mut settings, servers.mirror.settings());
    settings
}

fn values(servers: &Addresses, nats: SocketAddr) -> Value {
    let Addresses { api, git, model, postgres, packages } = servers;
    let to = |address: &SocketAddr| json!({ "ports": [{ "port": address.port() }] });
    json!({
        "image": { "name": std::env::var("AIRLOCK_IMAGE").unwrap_or("airlock:latest".into()) },
        "authorities": "authorities",
        "postgres": {
            "url": format!("postgres://{postgres}/airlock?sslmode=verify-full"),
            "caFile": CERTIFICATE,
        },
        "nats": { "url": format!("tls://{nats}"), "caFile": CERTIFICATE },
        "defaults": { "replicas": 1 },
        "autoscaling": { "minReplicas": 1, "maxReplicas": 1 },
        "ingress": { "enabled": true, "host": "airlock.example.com" },
        "networkPolicy": { "egress": {
            "postgres": [to(postgres)],
            "nats": [to(&nats)],
            "github": [to(api), to(git)],
            "model": [to(model)],
            "packages": [to(packages)],
        } },
    })
}
