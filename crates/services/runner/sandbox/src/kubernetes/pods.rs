//! Every call to the API server, each with a limit on its time.

use std::net::IpAddr;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt as _;
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::jiff::Timestamp;
use kube::api::{AttachParams, AttachedProcess, ListParams, Patch, WatchEvent, WatchParams};
use kube::{Api, Client, Resource as _, ResourceExt as _};
use serde_json::json;
use tokio::time::timeout;

use super::attach::BUFFER_BYTES;
use super::pod::OWNER_LABEL;
use super::status::{self, Progress, START_TIMEOUT};
use crate::Error;

/// Amazon's network plugin applies no policy to a pod without an owner.
const OWNER: &str = "sandboxes";
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_secs(3);

/// The pods of the sandbox namespace.
#[derive(Clone)]
pub(super) struct Pods(Api<Pod>, Api<ConfigMap>);

impl Pods {
    pub(super) fn new(client: Client, namespace: &str) -> Self {
        Self(Api::namespaced(client.clone(), namespace), Api::namespaced(client, namespace))
    }

    /// Asked for each pod, since one whose owner has been replaced is deleted at once.
    pub(super) async fn owner(&self) -> Result<OwnerReference, Error> {
        let found = call(self.1.get_opt(OWNER)).await?;
        found.and_then(|owner| owner.owner_ref(&())).ok_or_else(|| {
            Error::unusable(
                format!("the sandbox namespace has no ConfigMap {OWNER} to own its pods"),
                "Upgrade the Helm chart, which makes it.",
            )
        })
    }

    /// Returns the pod as the cluster admitted it.
    pub(super) async fn create(&self, pod: &Pod) -> Result<Pod, Error> {
        call(self.0.create(&Default::default(), pod)).await
    }

    /// Returns the address of its node.
    pub(super) async fn wait_until(
        &self,
        name: &str,
        wanted: Progress,
        most: Duration,
    ) -> Result<IpAddr, Error> {
        let (only, mut obstacle) = (format!("metadata.name={name}"), String::new());
        let running = async {
            loop {
                let found = call(self.0.list(&ListParams::default().fields(&only))).await?;
                match found.items.first().map(status::progress).transpose()? {
                    Some(progress) if progress == wanted => return node_address(&found.items),
                    Some(Progress::Running | Progress::Provisioning) => {}
                    Some(Progress::Waiting(why)) => obstacle = why,
                    None => return Err(Error::Lost("its pod was deleted".to_owned())),
                }
                self.wait_for_change(&only, &found.metadata.resource_version.unwrap_or_default())
                    .await;
            }
        };
        let outcome = timeout(most.min(START_TIMEOUT), running).await;
        outcome.unwrap_or_else(|_| Err(Error::Lost(format!("its pod did not start: {obstacle}"))))
    }

    /// Only a hint that it is time to look again, so a watch that fails costs a little time.
    async fn wait_for_change(&self, fields: &str, since: &str) {
        let change = async {
            if let Ok(events) = self.0.watch(&WatchParams::default().fields(fields), since).await
                && let Some(Ok(WatchEvent::Modified(_))) = pin!(events).next().await
            {
                return;
            }
            std::future::pending().await
        };
        _ = timeout(POLL_INTERVAL, change).await;
    }

    pub(super) async fn attach(
        &self,
        name: &str,
        container: &str,
    ) -> Result<AttachedProcess, Error> {
        let streams = AttachParams::default()
            .container(container)
            .stdin(true)
            .max_stdin_buf_size(BUFFER_BYTES)
            .max_stdout_buf_size(BUFFER_BYTES);
        call(self.0.attach(name, &streams)).await
    }

    pub(super) async fn unlabel(&self, name: &str, label: &str) -> Result<(), Error> {
        let patch = Patch::Merge(json!({ "metadata": { "labels": { label: null } } }));
        call(self.0.patch(name, &Default::default(), &patch)).await.map(drop)
    }

    /// If this fails, closed stdin, the pod's deadline and the next sweep remain.
    pub(super) async fn remove(&self, name: &str) {
        let removal = async {
            match self.0.delete(name, &Default::default()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                outcome => outcome.map(drop),
            }
        };
        if let Err(error) = call(removal).await {
            tracing::warn!(pod = name, %error, "could not remove a sandbox");
        }
    }

    /// Removes all of `owner`'s, and anyone's that no runner can be using.
    pub(super) async fn remove_leftovers(&self, owner: Option<&str>) -> Result<usize, Error> {
        let sandboxes = call(self.0.list(&ListParams::default().labels(OWNER_LABEL))).await?;
        let (now, mut count) = (Timestamp::now(), 0);
        for pod in sandboxes.iter().filter(|pod| status::is_leftover(pod, owner, now)) {
            self.remove(&pod.name_any()).await;
            count += 1;
        }
        Ok(count)
    }
}

fn node_address(found: &[Pod]) -> Result<IpAddr, Error> {
    let address = found.first().and_then(|pod| pod.status.as_ref()?.host_ip.as_ref()?.parse().ok());
    address.ok_or_else(|| Error::Lost("its pod's node has no address".to_owned()))
}

/// A refusal needs the operator. Anything else, a full quota included, may be transient.
async fn call<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    match timeout(CALL_TIMEOUT, call).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status)))
            if matches!(status.code, 400 | 403 | 422) && !status.message.contains("quota") =>
        {
            Err(Error::unusable(
                format!("Kubernetes refused: {}", status.message),
                "Check `sandbox.kubernetes` and the runner's Role in that namespace.",
            ))
        }
        Ok(Err(kube::Error::Api(status))) => {
            Err(Error::Lost(format!("Kubernetes answered: {}", status.message)))
        }
        Ok(Err(error)) => Err(Error::Lost(format!("Kubernetes failed: {error}"))),
        Err(_) => Err(Error::Lost("Kubernetes did not answer".to_owned())),
    }
}
