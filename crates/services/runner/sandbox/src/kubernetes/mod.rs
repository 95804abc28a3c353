//! The Kubernetes back end: each sandbox is a pod, which the runner attaches to.

mod admission;
mod attach;
mod isolation;
mod pod;
mod pods;
mod status;

use std::time::Duration;

use airlock_config::KubernetesSandbox as Settings;
use futures::FutureExt as _;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::isolation::Isolation;
use self::isolation::Listener;
use self::pods::Pods;
use self::status::{Progress, START_TIMEOUT};
use crate::process::{Expected, Process};
use crate::{Error, Spec};

/// The pods of a runner that has died exit by themselves, and only their records are left.
const SWEEP_EVERY: Duration = Duration::from_secs(15);

pub(crate) struct Kubernetes {
    settings: Settings,
    pods: Pods,
    listener: Listener,
    _sweeper: AbortOnDropHandle<()>,
}

impl Kubernetes {
    /// Uses the service account of the pod that it runs in, and never a person's kubeconfig.
    pub(crate) async fn connect(settings: Settings) -> Result<Self, Error> {
        let outside = |cause: String| {
            Error::unusable(
                format!("the kubernetes back end works only in a pod of the cluster: {cause}"),
                "Install the runner with the Helm chart. `airlock probe sandbox --runner` asks it.",
            )
        };
        let config = kube::Config::incluster().map_err(|error| outside(error.to_string()))?;
        let client = config.try_into().map_err(|error: kube::Error| outside(error.to_string()))?;
        let pods = Pods::new(client, &settings.namespace);
        let listener = Listener::open(settings.pod_ip, settings.probe_port).await?;
        let sweeper = AbortOnDropHandle::new(tokio::spawn(sweep(pods.clone())));
        Ok(Self { settings, pods, listener, _sweeper: sweeper })
    }

    pub(crate) fn runtime_class(&self) -> Option<&str> {
        self.settings.runtime_class.as_deref()
    }

    pub(crate) fn probes_nodes(&self) -> bool {
        self.settings.node_probe_port != 0
    }

    pub(crate) async fn launch(&self, spec: &Spec) -> Result<Process, Error> {
        let (name, user) = (pod::name(), rand::random_range(pod::USERS));
        let asked = pod::specification(&self.settings, spec, &name, user, self.pods.owner().await?);
        let started = async {
            admission::require_unchanged(&asked, &self.pods.create(&asked).await?)?;
            if !spec.layers.is_empty() {
                self.send_layers(&name, spec).await?;
            }
            let node = self.pods.wait_until(&name, Progress::Running, spec.deadline).await?;
            Ok((node, attach::streams(self.pods.attach(&name, pod::CONTAINER).await?).await?))
        };
        let started = started.await;
        let (pods, pod_name) = (self.pods.clone(), name.clone());
        let remove = async move { pods.remove(&pod_name).await };
        let (node, attach::Streams { stdin, stdout, stderr, connection }) = match started {
            Ok(started) => started,
            Err(error) => {
                remove.await;
                return Err(error);
            }
        };
        let expected = Expected {
            environment: None,
            // gVisor and Kata put a kernel of their own in the filter's place.
            seccomp: self.runtime_class().is_none(),
            isolation: Some(Isolation {
                pods: self.pods.clone(),
                name,
                runner: self.listener.address(),
                node: self.probes_nodes().then_some((node, self.settings.node_probe_port).into()),
                time_limit: self.settings.policy_wait,
            }),
        };
        let destroy = async move {
            drop(connection);
            remove.await;
        };
        Ok(Process { stdin, stdout, stderr, expected, destroy: destroy.boxed() })
    }

    async fn send_layers(&self, name: &str, spec: &Spec) -> Result<(), Error> {
        let sending = async {
            self.pods.wait_until(name, Progress::Provisioning, spec.deadline).await?;
            attach::send_layers(self.pods.attach(name, pod::PROVISIONER).await?, &spec.layers).await
        };
        let late = || Error::Lost("its pod did not get its layers in time".to_owned());
        timeout(spec.deadline.min(START_TIMEOUT), sending).await.unwrap_or_else(|_| Err(late()))
    }

    pub(crate) async fn remove_leftovers(&self, owner: &str) -> Result<usize, Error> {
        self.pods.remove_leftovers(Some(owner)).await
    }
}

async fn sweep(pods: Pods) {
    loop {
        tokio::time::sleep(SWEEP_EVERY).await;
        match pods.remove_leftovers(None).await {
            Ok(0) => {}
            Ok(count) => tracing::info!(count, "removed leftover sandboxes"),
            Err(error) => tracing::warn!(%error, "could not look for leftover sandboxes"),
        }
    }
}
