//! The whole specification of a pod, built from nothing.

use std::collections::BTreeMap;
use std::ops::Range;

use airlock_toolbox::pod::{
    BUILDING, ENCRYPT_OUTPUT, PROVISION, TERMINATION_LOG, TOOLBOX, TOOLS, WORKSPACE_FOLDER,
};
use airlock_toolbox::{WORKSPACE, layer};
use k8s_openapi::api::core::v1::{
    Capabilities, Container, EmptyDirVolumeSource, EnvVar, Pod, PodDNSConfig, PodSecurityContext,
    PodSpec, ResourceRequirements, SeccompProfile, SecurityContext, Volume, VolumeMount,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;

use super::Settings;
use crate::{Limits, Spec};

pub(super) const OWNER_LABEL: &str = "airlock.owner";
/// The chart's policies let a pod with this label reach Airlock's listeners, and nothing else.
pub(super) const PROBING_LABEL: &str = "airlock.probing";
pub(super) const CONTAINER: &str = "sandbox";
pub(super) const PROVISIONER: &str = "toolbox";

/// A pod has no limit on processes, and the one that the toolbox sets counts all of a user's on the
/// node. So each sandbox has a user of its own.
pub(super) const USERS: Range<i64> = 1_000_000_000..2_000_000_000;
const TOOLS_BYTES: u64 = 32 << 20;

/// Autoscalers would otherwise move a working sandbox to save a node.
const NOT_TO_BE_EVICTED: [(&str, &str); 2] = [
    ("karpenter.sh/do-not-disrupt", "true"),
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
];

/// Amazon's network plugin takes all before the last dash to name a group of pods with the same
/// rules. Each sandbox must be a group of its own.
pub(super) fn name() -> String {
    format!("sandbox-{:016x}-0", rand::random::<u64>())
}

pub(super) fn specification(
    settings: &Settings,
    spec: &Spec,
    name: &str,
    user: i64,
    owner: OwnerReference,
) -> Pod {
    let labels = [(OWNER_LABEL, spec.owner.as_str()), (PROBING_LABEL, "true")];
    let pod = PodSpec {
        init_containers: Some(vec![provisioner(settings, spec)]),
        containers: vec![sandbox(settings, spec)],
        volumes: Some(volumes(spec)),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: Some(user),
            run_as_group: Some(user),
            seccomp_profile: Some(SeccompProfile {
                type_: "RuntimeDefault".into(),
                localhost_profile: None,
            }),
            ..Default::default()
        }),
        runtime_class_name: settings.runtime_class.clone(),
        automount_service_account_token: Some(false),
        enable_service_links: Some(false),
        // A lookup fails at once, where the cluster's server would leave it waiting.
        dns_policy: Some("None".into()),
        dns_config: Some(PodDNSConfig {
            nameservers: Some(vec!["127.0.0.1".into()]),
            ..Default::default()
        }),
        hostname: Some("localhost".into()),
        restart_policy: Some("Never".into()),
        active_deadline_seconds: Some(spec.deadline.as_secs().cast_signed() + 1),
        termination_grace_period_seconds: Some(1),
        ..Default::default()
    };
    Pod {
        metadata: ObjectMeta {
            name: Some(name.into()),
            labels: Some(labels.map(|(key, value)| (key.into(), value.into())).into()),
            annotations: Some(
                NOT_TO_BE_EVICTED.map(|(key, value)| (key.into(), value.into())).into(),
            ),
            owner_references: Some(vec![owner]),
            ..Default::default()
        },
        spec: Some(pod),
        status: None,
    }
}

fn volumes(spec: &Spec) -> Vec<Volume> {
    let bytes = spec.limits.workspace_bytes;
    let mut volumes = vec![
        in_memory("tools", TOOLS_BYTES),
        in_memory("workspace", bytes),
        in_memory("tmp", bytes),
    ];
    volumes.extend(spec.building.map(|_| in_memory("building", bytes)));
    if !spec.layers.is_empty() {
        // On the node's disk, which only the provisioner can write.
        let empty_dir = Some(EmptyDirVolumeSource::default());
        volumes.push(Volume { name: "layers".into(), empty_dir, ..Default::default() });
    }
    volumes
}

/// Brings the toolbox in from Airlock's image, so that the sandbox's own image needs only git. There
/// is no registry for layers, so it unpacks them from its stdin.
fn provisioner(settings: &Settings, spec: &Spec) -> Container {
    let has_layers = !spec.layers.is_empty();
    let layers = spec.layers.keys().map(|slot| slot.name());
    let command = ["airlock-toolbox", PROVISION].into_iter().chain(layers);
    let mut mounts = vec![mount("tools", TOOLS), mount("workspace", WORKSPACE)];
    mounts.extend(spec.building.map(|_| mount("building", BUILDING)));
    mounts.extend(has_layers.then(|| mount("layers", layer::ROOT)));
    Container {
        command: Some(command.map(String::from).collect()),
        volume_mounts: Some(mounts),
        stdin: has_layers.then_some(true),
        stdin_once: has_layers.then_some(true),
        ..restricted(PROVISIONER, &settings.toolbox_image, settings, spec.limits)
    }
}

fn sandbox(settings: &Settings, spec: &Spec) -> Container {
    let processes = ["--processes".to_owned(), spec.limits.processes.to_string()];
    let command = [TOOLBOX, ENCRYPT_OUTPUT].map(String::from).into_iter();
    let mut variables = spec.environment();
    // The image has no name for the user, and programs that want one look here first.
    variables.entry("USER".into()).or_insert("sandbox".into());
    let variable = |(name, value): (String, String)| EnvVar {
        name,
        // Kubelet would expand `$(NAME)`.
        value: Some(value.replace('$', "$$")).filter(|value| !value.is_empty()),
        value_from: None,
    };
    let folder_of = |volume, folder: &str, path| VolumeMount {
        sub_path: Some(folder.into()),
        ..mount(volume, path)
    };
    let read_only = |mount| VolumeMount { read_only: Some(true), ..mount };
    let mut mounts = vec![
        read_only(mount("tools", TOOLS)),
        folder_of("workspace", WORKSPACE_FOLDER, WORKSPACE),
        mount("tmp", "/tmp"),
    ];
    mounts.extend(spec.building.map(|slot| folder_of("building", WORKSPACE_FOLDER, slot.path())));
    let layers = spec.layers.keys().map(|slot| folder_of("layers", slot.name(), slot.path()));
    mounts.extend(layers.map(read_only));
    Container {
        command: Some(command.chain(spec.deadline_args()).chain(processes).collect()),
        working_dir: Some("/".into()),
        env: Some(variables.into_iter().map(variable).collect()),
        volume_mounts: Some(mounts),
        termination_message_path: Some(TERMINATION_LOG.into()),
        // Stdin closes with the runner's connection, and the toolbox exits when it does.
        stdin: Some(true),
        stdin_once: Some(true),
        ..restricted(CONTAINER, &spec.image, settings, spec.limits)
    }
}

fn restricted(name: &str, image: &str, settings: &Settings, limits: Limits) -> Container {
    let share = |percent: u8| {
        let of = |whole: f64| (whole * f64::from(percent) / 100.0).ceil();
        BTreeMap::from([
            ("cpu".to_owned(), Quantity(format!("{}m", of(limits.cpus * 1000.0)))),
            ("memory".to_owned(), Quantity(of(limits.memory_bytes as f64).to_string())),
        ])
    };
    Container {
        name: name.into(),
        image: Some(image.into()),
        image_pull_policy: Some("IfNotPresent".into()),
        resources: Some(ResourceRequirements {
            limits: Some(share(100)),
            requests: Some(share(settings.reserve_percent)),
            claims: None,
        }),
        security_context: Some(SecurityContext {
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
            ..Default::default()
        }),
        termination_message_policy: Some("FallbackToLogsOnError".into()),
        ..Default::default()
    }
}

fn in_memory(name: &str, bytes: u64) -> Volume {
    let source = EmptyDirVolumeSource {
        medium: Some("Memory".into()),
        size_limit: Some(Quantity(bytes.to_string())),
    };
    Volume { name: name.into(), empty_dir: Some(source), ..Default::default() }
}

fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.into(), mount_path: path.into(), ..Default::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_names_agree_up_to_their_last_dash() {
        let group = || name().rsplit_once('-').unwrap().0.to_owned();
        assert_ne!(group(), group());
    }

    #[test]
    fn the_profile_and_the_settings_reach_the_pod_as_written() {
        let settings = Settings { runtime_class: Some("gvisor".into()), ..Settings::default() };
        let spec = Spec { env: [("A".into(), "$(HOME)".into())].into(), ..Spec::new("runner") };
        let pod =
            specification(&settings, &spec, "name", USERS.start, Default::default()).spec.unwrap();
        assert_eq!(pod.runtime_class_name.as_deref(), Some("gvisor"));
        assert_eq!(pod.active_deadline_seconds, Some(3601));

        let Container { env, resources, .. } = pod.containers[0].clone();
        assert_eq!(env.unwrap()[0].value.as_deref(), Some("$$(HOME)"));
        let ResourceRequirements { limits, requests, .. } = resources.unwrap();
        let amounts = |of: Option<BTreeMap<_, Quantity>>| -> Vec<_> {
            of.unwrap().into_values().map(|amount| amount.0).collect()
        };
        assert_eq!(amounts(limits), ["2000m", "4294967296"]);
        assert_eq!(amounts(requests), ["500m", "1073741824"]);
    }
}
