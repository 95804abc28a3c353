//! A cluster's admission webhooks can add sidecars, tokens and variables to a pod. The toolbox sees
//! neither a sidecar nor whose variables it has, so the pod's record is judged instead.

use k8s_openapi::api::core::v1::{Container, Pod, PodSpec};

use crate::Error;

pub(super) fn require_unchanged(asked: &Pod, admitted: &Pod) -> Result<(), Error> {
    let [asked, admitted] = [asked, admitted].map(|pod| pod.spec.clone().unwrap_or_default());
    let same = |part: fn(&Container, &Container) -> bool| {
        containers(&asked).zip(containers(&admitted)).all(|(ours, theirs)| part(ours, theirs))
    };
    let empty_dirs = |pod: &PodSpec| -> Vec<_> {
        let volumes = pod.volumes.iter().flatten();
        volumes.map(|volume| volume.empty_dir.as_ref().map(|it| it.medium.clone())).collect()
    };
    let PodSpec { host_network, host_pid, host_ipc, .. } = admitted;
    let parts = [
        ("containers", containers(&asked).count() == containers(&admitted).count()),
        ("commands", same(|a, b| a.command == b.command && a.args == b.args)),
        ("variables", same(|a, b| a.env == b.env && a.env_from == b.env_from)),
        ("mounts", same(|a, b| a.volume_mounts == b.volume_mounts)),
        ("volumes", empty_dirs(&asked) == empty_dirs(&admitted)),
        ("namespaces", ![host_network, host_pid, host_ipc].contains(&Some(true))),
        (
            "RuntimeClass",
            asked.runtime_class_name.is_none()
                || asked.runtime_class_name == admitted.runtime_class_name,
        ),
    ];
    let changed: Vec<_> = parts.iter().filter(|(_, kept)| !kept).map(|(part, _)| *part).collect();
    if changed.is_empty() {
        return Ok(());
    }
    Err(Error::Uncontained(vec![format!(
        "the cluster changed the pod's {}; exempt the sandbox namespace from what injects them",
        changed.join(", ")
    )]))
}

fn containers(pod: &PodSpec) -> impl Iterator<Item = &Container> {
    pod.init_containers.iter().flatten().chain(&pod.containers)
}

#[cfg(test)]
mod tests {
    use super::super::{Settings, pod};
    use super::*;
    use crate::Spec;

    fn judged(change: fn(&mut PodSpec)) -> Result<(), String> {
        let settings = Settings { runtime_class: Some("gvisor".into()), ..Settings::default() };
        let asked =
            pod::specification(&settings, &Spec::new("runner"), "name", 1, Default::default());
        let mut admitted = asked.clone();
        change(admitted.spec.as_mut().unwrap());
        require_unchanged(&asked, &admitted).map_err(|error| error.to_string())
    }

    #[test]
    fn a_cluster_may_place_a_pod_and_mirror_its_image() {
        assert_eq!(judged(|pod| pod.node_name = Some("node".into())), Ok(()));
        assert_eq!(judged(|pod| pod.containers[0].image = Some("mirror/image".into())), Ok(()));
    }

    #[test]
    fn whatever_is_injected_is_named() {
        let refuses = |part: &str, change| {
            assert!(judged(change).unwrap_err().contains(&format!("pod's {part};")), "{part}");
        };
        refuses("containers", |pod| pod.containers.push(Container::default()));
        refuses("commands", |pod| pod.containers[0].args = Some(vec!["wrapped".into()]));
        refuses("variables", |pod| pod.containers[0].env_from = Some(vec![Default::default()]));
        refuses("mounts", |pod| pod.containers[0].volume_mounts = None);
        refuses("volumes", |pod| pod.volumes.as_mut().unwrap()[2].empty_dir = None);
        refuses("namespaces", |pod| pod.host_network = Some(true));
        refuses("RuntimeClass", |pod| pod.runtime_class_name = None);
    }
}
