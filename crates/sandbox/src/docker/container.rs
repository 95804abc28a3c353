//! The whole specification of a container, built from nothing.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use airlock_toolbox::WORKSPACE;
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig};

use crate::spec::NOBODY;
use crate::{Spec, Toolbox};

pub(super) const OWNER_LABEL: &str = "airlock.owner";
/// In seconds since 1970.
pub(super) const EXPIRY_LABEL: &str = "airlock.expires";

pub(super) fn specification(
    spec: &Spec,
    image: &str,
    runtime: Option<&str>,
    engine_cpus: f64,
) -> ContainerCreateBody {
    let limits = spec.limits;
    // Docker's default for a tmpfs forbids running what a build has made.
    let tmpfs = format!(
        "rw,exec,nosuid,nodev,size={},uid={NOBODY},gid={NOBODY},mode=0755",
        limits.workspace_bytes
    );
    let host = HostConfig {
        network_mode: Some("none".into()),
        ipc_mode: Some("private".into()),
        readonly_rootfs: Some(true),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(vec!["no-new-privileges".into()]),
        pids_limit: Some(limits.processes.into()),
        memory: Some(limits.memory_bytes.cast_signed()),
        // The total with swap, so no swap.
        memory_swap: Some(limits.memory_bytes.cast_signed()),
        // The engine rejects more than it has.
        nano_cpus: Some((limits.cpus.min(engine_cpus) * 1e9) as i64),
        tmpfs: Some([WORKSPACE, "/tmp"].map(|path| (path.into(), tmpfs.clone())).into()),
        // Stdout carries source code, which must not end up in the engine's logs.
        log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
        auto_remove: Some(true),
        // The toolbox is process 1, even where the engine would add its own.
        init: Some(false),
        runtime: runtime.map(Into::into),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image.into()),
        entrypoint: Some(vec![Toolbox::PATH.into()]),
        cmd: Some(spec.deadline_args().into()),
        user: Some(format!("{NOBODY}:{NOBODY}")),
        hostname: Some("localhost".into()),
        // Not the workspace: the engine would make that folder, and its mode would win.
        working_dir: Some("/".into()),
        env: Some(
            spec.environment().iter().map(|(name, value)| format!("{name}={value}")).collect(),
        ),
        labels: Some(labels(&spec.owner, spec.deadline)),
        healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
        // Stdin closes with the runner's connection, and the toolbox exits when it does.
        open_stdin: Some(true),
        stdin_once: Some(true),
        attach_stdin: Some(true),
        attach_stdout: Some(true),
        attach_stderr: Some(true),
        tty: Some(false),
        host_config: Some(host),
        ..Default::default()
    }
}

pub(super) fn labels(owner: &str, lifetime: Duration) -> HashMap<String, String> {
    let expiry = (since_1970() + lifetime).as_secs().to_string();
    [(OWNER_LABEL.into(), owner.into()), (EXPIRY_LABEL.into(), expiry)].into()
}

pub(super) fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
