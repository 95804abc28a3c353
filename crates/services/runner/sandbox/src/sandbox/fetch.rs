//! A sandbox that can download, and therefore cannot be given source or a model's call.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::atomic::Ordering;
use std::time::Duration;

use airlock_toolbox::{MAX_TEXT_BYTES, Request, Response};

use super::building::Step;
use super::{SHORT_TIMEOUT, Sandbox, StepOutcome};
use crate::channel::Data;
use crate::{Draft, Error, LayerStore, Tunnel};

/// Inside the sandbox. The port is below those that the kernel hands out.
const PROXY: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 18470);
const TRUST_ROOTS: &str = "/tmp/.airlock/ca.pem";
const JAVA_TRUST_STORE: &str = "/tmp/.airlock/ca.jks";

const PROXY_VARIABLES: [&str; 7] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "CARGO_HTTP_PROXY",
    "npm_config_proxy",
    "npm_config_https_proxy",
];
const TRUST_VARIABLES: [&str; 10] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "npm_config_cafile",
    "CONDA_SSL_VERIFY",
    "MAMBA_SSL_VERIFY",
];

/// A sandbox whose steps reach broker through a proxy on its loopback. It is the only user of a
/// [`Tunnel`], and never gives up the [`Sandbox`] that it took.
pub struct FetchSandbox {
    sandbox: Sandbox,
    tunnel: Tunnel,
}

impl FetchSandbox {
    pub async fn new(sandbox: Sandbox, tunnel: Tunnel) -> Result<Self, Error> {
        if sandbox.holds_source.load(Ordering::Relaxed) {
            sandbox.kill().await;
            return Err(Error::Uncontained(vec![
                "it holds source, and was to download".to_owned(),
            ]));
        }
        sandbox.put_file(TRUST_ROOTS, tunnel.opened.trust_roots.as_bytes(), false).await?;
        sandbox.put_file(JAVA_TRUST_STORE, &tunnel.opened.java_trust_store, false).await?;
        sandbox.set_variables(&with_proxy(BTreeMap::new())).await?;
        Ok(Self { sandbox, tunnel })
    }

    /// As [`Sandbox::set_variables`]. Those that lead tools to the proxy stay.
    pub async fn set_variables(&self, variables: &BTreeMap<String, String>) -> Result<(), Error> {
        self.sandbox.set_variables(&with_proxy(variables.clone())).await
    }

    /// As [`Sandbox::put_file`], for a manifest, a lock file or a recipe.
    pub async fn put_file(
        &self,
        path: &str,
        content: &[u8],
        executable: bool,
    ) -> Result<(), Error> {
        self.sandbox.put_file(path, content, executable).await
    }

    /// As [`Sandbox::get_file`].
    pub async fn get_file(&self, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>, Error> {
        self.sandbox.get_file(path, max_bytes).await
    }

    /// As [`Sandbox::run_step`]. The proxy listens for as long as the step runs.
    pub async fn run_step(
        &mut self,
        argv: Vec<String>,
        folder: &str,
        time_limit: Duration,
    ) -> Result<StepOutcome, Error> {
        let step = Step::start(argv, folder, time_limit);
        let registries = self.tunnel.opened.loopback_registries.iter().flat_map(|it| it.parse());
        let listeners = [PROXY].into_iter().chain(registries).collect();
        let request = Request::Fetch { command: step.command.clone(), listeners };
        let (data, limit) = (Data::Relay(&mut self.tunnel), step.command.timeout() + SHORT_TIMEOUT);
        match self.sandbox.link.request(request, data, limit).await? {
            Response::Tool(outcome) if outcome.output.len() <= MAX_TEXT_BYTES => {
                Ok(step.end(outcome))
            }
            _ => Err(self.sandbox.wrong_answer().await),
        }
    }

    /// A sentence for each host that was refused or could not be reached since the last call, and
    /// for the tunnel's end. The sandbox chose the hosts' names.
    pub fn take_failures(&mut self) -> Vec<String> {
        self.tunnel.take_failures()
    }

    /// False once a step has seen the tunnel end. That step's failure is not the project's.
    pub fn is_connected(&self) -> bool {
        self.tunnel.is_connected()
    }

    /// As [`Sandbox::export_layer`].
    pub async fn export_layer(&self, store: &LayerStore) -> Result<Draft, Error> {
        self.sandbox.export_layer(store).await
    }

    pub async fn kill(&self) {
        self.sandbox.kill().await;
    }
}

fn with_proxy(mut variables: BTreeMap<String, String>) -> BTreeMap<String, String> {
    let (host, port) = (PROXY.ip(), PROXY.port());
    // Java reads none of the usual variables, and Maven heeds Java's settings only when told to.
    let java = format!(
        "{} -Dhttps.proxyHost={host} -Dhttps.proxyPort={port} -Dhttp.proxyHost={host} \
         -Dhttp.proxyPort={port} -Djavax.net.ssl.trustStore={JAVA_TRUST_STORE} \
         -Djavax.net.ssl.trustStoreType=JKS -Daether.connector.http.useSystemProperties=true",
        variables.get("JAVA_TOOL_OPTIONS").map_or("", String::as_str)
    );
    let others = [
        ("NO_PROXY", String::new()),
        ("no_proxy", String::new()),
        ("NODE_USE_ENV_PROXY", "1".to_owned()),
        ("JAVA_TOOL_OPTIONS", java.trim_start().to_owned()),
        ("AIRLOCK_PROXY_HOST", host.to_string()),
        ("AIRLOCK_PROXY_PORT", port.to_string()),
    ];
    variables.extend(PROXY_VARIABLES.map(|name| (name.to_owned(), format!("http://{PROXY}"))));
    variables.extend(TRUST_VARIABLES.map(|name| (name.to_owned(), TRUST_ROOTS.to_owned())));
    variables.extend(others.map(|(name, value)| (name.to_owned(), value)));
    variables
}
