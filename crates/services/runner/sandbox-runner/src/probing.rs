//! The runner's probes of itself: before it trusts a profile with work, and when the operator asks.

use std::sync::Arc;

use airlock_config::Config;
use airlock_domain::ErrorCode;
use airlock_proto::Fault;
use airlock_proto::v1::sandbox_operator_service_server::SandboxOperatorService;
use airlock_proto::v1::{ProbeRequest, ProbeResponse, probe_response};
use airlock_sandbox::{Backend, Error, Layers, Probe, Spec};
use anyhow::Context as _;
use tokio::sync::Mutex;
use tonic::{Request, Response, Status};

use crate::{Runner, faults};

/// The specifications that have passed the probe. An edited profile is a new one.
#[derive(Default)]
pub(crate) struct Proven(Mutex<Vec<Spec>>);

impl Proven {
    pub(crate) async fn require(
        &self,
        backend: &Backend,
        spec: &Spec,
        config: &Config,
    ) -> Result<(), Error> {
        // Layers are read-only files, and change nothing that the probe tries.
        let spec = Spec { layers: Layers::new(), ..spec.clone() };
        let mut proven = self.0.lock().await;
        if !proven.contains(&spec) {
            Probe::new(backend, &spec, config).run_briefly().await?.require_contained()?;
            proven.push(spec);
        }
        Ok(())
    }

    /// Probes each profile in use. A leak is an error; one that cannot start at all, for want of
    /// its image, say, holds up only its own repositories.
    pub(crate) async fn at_start(
        backend: &Backend,
        config: &Config,
        owner: &str,
    ) -> anyhow::Result<Self> {
        let names = config.profiles_in_use();
        let (proven, mut unusable) = (Self::default(), 0);
        for (name, profile) in
            config.profiles.iter().filter(|(name, _)| names.contains(name.as_str()))
        {
            let probed = async {
                proven.require(backend, &Spec::of_profile(config, profile, owner)?, config).await
            };
            match probed.await {
                Err(error @ Error::Unusable { .. }) if unusable + 1 < names.len() => {
                    unusable += 1;
                    tracing::error!(profile = name, %error, "a profile cannot be used");
                }
                probed => probed.with_context(|| {
                    format!("taking no work, because profile {name} failed the probe")
                })?,
            }
        }
        Ok(proven)
    }
}

fn engine_is_local(config: &Config) -> bool {
    let host = config.sandbox.docker_host.clone().or_else(|| std::env::var("DOCKER_HOST").ok());
    host.is_none_or(|host| host.starts_with("unix:"))
}

pub(crate) struct Operator {
    runner: Arc<Runner>,
    /// Probes do not count against the capacity, so they run one at a time.
    one_at_a_time: Mutex<()>,
}

impl Operator {
    pub(crate) fn new(runner: Arc<Runner>) -> Self {
        Self { runner, one_at_a_time: Mutex::default() }
    }
}

#[tonic::async_trait]
impl SandboxOperatorService for Operator {
    async fn probe(
        &self,
        request: Request<ProbeRequest>,
    ) -> Result<Response<ProbeResponse>, Status> {
        let (config, backend) = (self.runner.config.get(), &self.runner.backend);
        let name = request.into_inner().profile.unwrap_or_else(|| config.policy.profile.clone());
        let profile = config.profiles.get(&name).ok_or_else(|| {
            Fault::not_found(
                ErrorCode::NoSuchProfile,
                format!("The runner has no [profiles.{name}]."),
            )
        })?;
        let spec =
            Spec::of_profile(&config, profile, &self.runner.name).map_err(faults::of_sandbox)?;
        let _guard = self.one_at_a_time.lock().await;
        let report = Probe::new(backend, &spec, &config).run().await.map_err(faults::of_sandbox)?;
        if report.require_contained().is_err() {
            self.runner.proven.0.lock().await.clear();
        }
        let checks = report.findings.into_iter().map(|finding| probe_response::Check {
            name: finding.check.name().to_owned(),
            passed: finding.passed,
            detail: finding.detail,
        });
        Ok(Response::new(ProbeResponse {
            backend: backend.to_string(),
            checks: checks.collect(),
            image_record: report.image_record.unwrap_or_default(),
            rootful_engine: backend.has_rootful_engine(),
            engine_is_local: engine_is_local(&config),
            machine: airlock_runtime::machine(),
            not_enforced: backend.not_enforced().iter().map(ToString::to_string).collect(),
        }))
    }
}
