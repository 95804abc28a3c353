use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Size;

/// The `[sandbox]` table: how a runner starts sandboxes.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub backend: Backend,
    /// Runs at once, on each runner.
    pub capacity: NonZeroUsize,
    /// Docker sandboxes that each runner starts ahead of time, for each profile in use.
    pub pool: usize,
    /// Such as `unix:///run/user/1000/docker.sock`. Unset: `DOCKER_HOST`, or the usual socket.
    pub docker_host: Option<String>,
    /// One of the Docker engine's runtimes. Unset: gVisor's `runsc` if the engine has it.
    pub runtime: Option<String>,
    /// How much source a runner keeps on disk.
    pub source_cache: Size,
    pub environments: Environments,
    pub kubernetes: KubernetesSandbox,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            backend: Backend::Docker,
            capacity: const { NonZeroUsize::new(4).unwrap() },
            pool: 2,
            docker_host: None,
            runtime: None,
            source_cache: Size::gibibytes(2),
            environments: Environments::default(),
            kubernetes: KubernetesSandbox::default(),
        }
    }
}

/// The `[sandbox.environments]` table: the limits on making and keeping environments.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Environments {
    /// How much of them a runner keeps on disk.
    pub cache: Size,
    /// Builds at once, on each runner.
    pub builds: NonZeroUsize,
    /// How long one build may take.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub time: Duration,
    /// A test suite that takes longer on the base is narrowed to the tests near a change.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub suite_time: Duration,
    /// The largest layer. It is held in memory while it is being made.
    pub layer: Size,
    /// Compile anew for each reviewed commit, where one build would serve until a lock file changes.
    pub warm_each_commit: bool,
}

impl Default for Environments {
    fn default() -> Self {
        Self {
            cache: Size::gibibytes(20),
            builds: const { NonZeroUsize::new(2).unwrap() },
            time: Duration::from_mins(45),
            suite_time: Duration::from_mins(3),
            layer: Size::gibibytes(6),
            warm_each_commit: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Docker,
    Bubblewrap,
    Kubernetes,
}

/// The `[sandbox.kubernetes]` table. The Helm chart sets all but the last two.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KubernetesSandbox {
    /// Where the pods go. It must hold no Secret, and deny all traffic.
    pub namespace: String,
    /// An image with `airlock-toolbox` on its `PATH`, of the runner's own release.
    pub toolbox_image: String,
    /// A RuntimeClass with a kernel of its own, such as gVisor's or Kata's.
    pub runtime_class: Option<String>,
    /// The runner's own address, where it listens for each pod's probe.
    pub pod_ip: Option<IpAddr>,
    pub probe_port: u16,
    /// Where Airlock listens on every node, for the same probe. With 0, nodes are not probed.
    pub node_probe_port: u16,
    /// How long a change of network policy may take to reach a pod.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "String")]
    pub policy_wait: Duration,
    /// How much of its limits on CPU and memory a pod requests.
    pub reserve_percent: u8,
}

impl Default for KubernetesSandbox {
    fn default() -> Self {
        Self {
            namespace: "airlock-sandboxes".to_owned(),
            toolbox_image: "airlock:latest".to_owned(),
            runtime_class: None,
            pod_ip: None,
            probe_port: 8470,
            node_probe_port: 8471,
            policy_wait: Duration::from_secs(30),
            reserve_percent: 25,
        }
    }
}
