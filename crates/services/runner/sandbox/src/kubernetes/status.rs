//! What a pod's record says of it.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt as _;

use super::pod::OWNER_LABEL;
use crate::Error;

/// Enough for a new node and a large image.
pub(super) const START_TIMEOUT: Duration = Duration::from_mins(5);
/// Covers clocks that differ, so that a live runner always gives a pod up before others do.
const MARGIN: Duration = Duration::from_mins(2);

/// Reasons for which a waiting container will never start.
const FATAL_REASONS: [&str; 4] =
    ["ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError"];

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Running,
    /// Its init container runs.
    Provisioning,
    Waiting(String),
}

pub(super) fn progress(pod: &Pod) -> Result<Progress, Error> {
    let status = pod.status.clone().unwrap_or_default();
    let unusable = |reason: Option<String>, message: Option<String>| {
        Error::unusable(
            format!("a sandbox's pod cannot start: {}", words(reason, message)),
            "Check that the nodes can pull and run both the profile's image and Airlock's.",
        )
    };
    let mut first = status.init_container_statuses.iter().flatten();
    let is_provisioning = first.any(|it| it.state.as_ref().is_some_and(|it| it.running.is_some()));
    let containers = [status.init_container_statuses, status.container_statuses];
    for state in containers.into_iter().flatten().flatten().filter_map(|status| status.state) {
        if let Some(waiting) = state.waiting
            && waiting.reason.as_deref().is_some_and(|reason| FATAL_REASONS.contains(&reason))
        {
            return Err(unusable(waiting.reason, waiting.message));
        }
        // Above 128 is a signal, as when a node is drained.
        if let Some(ended) = state.terminated.filter(|ended| (1..=128).contains(&ended.exit_code)) {
            return Err(unusable(ended.reason, ended.message));
        }
    }
    match status.phase.as_deref() {
        Some("Running") => Ok(Progress::Running),
        Some("Succeeded" | "Failed") => {
            Err(Error::Lost(format!("its pod ended: {}", words(status.reason, status.message))))
        }
        _ if is_provisioning => Ok(Progress::Provisioning),
        _ => {
            let unmet = status.conditions.into_iter().flatten().find(|it| it.status == "False");
            Ok(Progress::Waiting(unmet.map(|it| words(it.reason, it.message)).unwrap_or_default()))
        }
    }
}

fn words(reason: Option<String>, message: Option<String>) -> String {
    let parts: Vec<_> = reason.into_iter().chain(message).collect();
    parts.join(": ").trim().replace(char::is_control, " ")
}

/// Whether it is `owner`'s, or is of no use to any runner: a pod whose runner has died has ended.
pub(super) fn is_leftover(pod: &Pod, owner: Option<&str>, now: Timestamp) -> bool {
    let is_older_than = |limit: Duration| {
        let age = pod.creation_timestamp().map(|created| now.duration_since(created.0));
        age.and_then(|age| Duration::try_from(age).ok()).is_some_and(|age| age > limit + MARGIN)
    };
    let deadline = pod.spec.as_ref().and_then(|spec| spec.active_deadline_seconds);
    let is_spent = match pod.status.as_ref().and_then(|status| status.phase.as_deref()) {
        Some("Succeeded" | "Failed") => true,
        // Kubelet enforces the deadline, so a pod without a node has none.
        Some("Pending") => is_older_than(START_TIMEOUT),
        _ => deadline.is_some_and(|it| is_older_than(Duration::from_secs(it.unsigned_abs()))),
    };
    let is_own = owner.is_some() && pod.labels().get(OWNER_LABEL).map(String::as_str) == owner;
    pod.metadata.deletion_timestamp.is_none() && (is_own || is_spent)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn pod(status: Value) -> Pod {
        serde_json::from_value(json!({
            "metadata": { "creationTimestamp": "1970-01-01T00:00:00Z", "labels": { OWNER_LABEL: "a" } },
            "spec": { "containers": [], "activeDeadlineSeconds": 3600 },
            "status": status,
        }))
        .unwrap()
    }

    #[test]
    fn a_live_replicas_pod_is_no_leftover() {
        for (phase, minutes, owner, expected) in [
            ("Running", 61, Some("b"), false),
            ("Running", 61, None, false),
            ("Running", 63, None, true),
            ("Running", 0, Some("a"), true),
            ("Pending", 6, None, false),
            ("Pending", 8, None, true),
            ("Succeeded", 0, None, true),
            ("Failed", 0, None, true),
        ] {
            let now = Timestamp::from_second(minutes * 60).unwrap();
            let found = is_leftover(&pod(json!({ "phase": phase })), owner, now);
            assert_eq!(found, expected, "{phase} after {minutes} minutes");
        }
    }

    #[test]
    fn only_what_the_operator_must_fix_is_unusable() {
        let pending = |state| {
            progress(&pod(json!({ "phase": "Pending", "containerStatuses": [{ "state": state }] })))
        };
        let waiting = |reason| pending(json!({ "waiting": { "reason": reason } }));
        assert!(matches!(waiting("ErrImagePull"), Ok(Progress::Waiting(_))));
        assert!(matches!(waiting("ImagePullBackOff"), Err(Error::Unusable { .. })));
        let crashed = pending(json!({ "terminated": { "exitCode": 1, "message": "no /tmp" } }));
        assert!(crashed.unwrap_err().to_string().contains("no /tmp"));
        let evicted = progress(&pod(json!({ "phase": "Failed", "reason": "Evicted" })));
        assert!(matches!(evicted, Err(Error::Lost(why)) if why.contains("Evicted")));
    }
}
