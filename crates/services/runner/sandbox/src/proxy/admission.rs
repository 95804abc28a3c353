//! Which sandboxes a runner may have: a pure decision.

use std::collections::VecDeque;

use airlock_config::Config;

use super::wire::RequestedSpec;
use crate::{Error, Limits, Spec};

/// How many edited or removed profiles stay admitted.
const MAX_FORMER_PROFILES: usize = 64;

/// The profiles, with those that an edit has replaced: a run keeps its own until it ends.
#[derive(Default)]
pub(super) struct Profiles {
    specs: VecDeque<Spec>,
    /// The largest that a layer has been allowed to be.
    layer_bytes: u64,
}

impl Profiles {
    pub(super) fn learn(&mut self, config: &Config, owner: &str) {
        let specs = config.profiles.values().map(|it| Spec::of_profile(config, it, owner));
        for spec in specs.flatten() {
            self.specs.retain(|known| *known != spec);
            self.specs.push_front(spec);
        }
        self.specs.truncate(config.profiles.len() + MAX_FORMER_PROFILES);
        self.layer_bytes = self.layer_bytes.max(config.sandbox.environments.layer.bytes);
    }

    /// Another image on the engine may hold a secret, and a variable may instruct its runtime.
    /// The specification has no layers yet.
    pub(super) fn admit(&self, requested: &RequestedSpec) -> Result<Spec, Error> {
        let RequestedSpec { processes, memory_bytes, cpus, workspace_bytes, deadline, .. } =
            *requested;
        // The probe brings limits of its own, which may be above those of a tiny profile.
        let usual = Limits::default();
        let fits = |profile: &&Spec| {
            let most = match requested.building {
                Some(_) => profile.limits.for_building(self.layer_bytes),
                None => profile.limits,
            };
            (&profile.image, &profile.env) == (&requested.image, &requested.env)
                && profile.read_only == requested.read_only
                && processes <= most.processes.max(usual.processes)
                && memory_bytes <= most.memory_bytes.max(usual.memory_bytes)
                && cpus <= most.cpus.max(usual.cpus)
                && workspace_bytes <= most.workspace_bytes.max(usual.workspace_bytes)
        };
        let profile = self.specs.iter().find(fits).ok_or_else(|| {
            Error::unusable(
                "the engine's proxy knows no profile with this image, environment, paths and limits",
                "Give the proxy and the runner the same configuration.",
            )
        })?;
        let limits = Limits { processes, memory_bytes, cpus, workspace_bytes };
        let spec = Spec { limits, deadline, building: requested.building, ..profile.clone() };
        spec.validate().map(|()| spec)
    }

    /// No sandbox could have made a larger one.
    pub(super) fn admit_tar(&self, bytes: u64) -> Result<(), Error> {
        let most = |spec: &Spec| spec.limits.for_building(self.layer_bytes).max_tar_bytes();
        if self.specs.iter().any(|spec| bytes <= most(spec)) {
            return Ok(());
        }
        Err(Error::unusable(
            "the layer is larger than the engine's proxy allows",
            "Give the proxy and the runner the same `sandbox.environments.layer`.",
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::Slot;

    fn config(image: &str) -> Config {
        let text = format!("profiles.p = {{ image = '{image}', limits.memory = '64GiB' }}");
        Config::parse(&text, "/srv/airlock.toml".as_ref()).unwrap()
    }

    fn requested(config: &Config) -> RequestedSpec {
        RequestedSpec::from(&Spec::of_profile(config, &config.profiles["p"], "runner").unwrap())
    }

    #[test]
    fn only_a_profile_s_sandbox_within_its_limits_is_admitted() {
        let (config, mut profiles) = (config("tools"), Profiles::default());
        profiles.learn(&config, "proxy");
        let admits = |change: fn(&mut RequestedSpec)| {
            let mut requested = requested(&config);
            change(&mut requested);
            profiles.admit(&requested).is_ok()
        };
        assert_eq!(profiles.admit(&requested(&config)).unwrap().owner, "proxy");
        assert!(admits(|it| it.memory_bytes /= 2));
        let refused: [fn(&mut RequestedSpec); 11] = [
            |it| it.read_only.push("/srv/secrets".into()),
            |it| it.image = "postgres:17".into(),
            |it| it.image = Spec::DEFAULT_IMAGE.into(),
            |it| _ = it.env.insert("NVIDIA_VISIBLE_DEVICES".into(), "all".into()),
            |it| it.memory_bytes += 1,
            |it| it.memory_bytes = 0,
            |it| it.processes += 1,
            |it| it.workspace_bytes += 1,
            |it| it.cpus += 0.5,
            |it| it.cpus = -1.0,
            |it| it.deadline = Duration::MAX,
        ];
        for (index, change) in refused.into_iter().enumerate() {
            assert!(!admits(change), "{index}");
        }
    }

    #[test]
    fn only_a_build_has_room_for_a_layer() {
        let (config, mut profiles) = (config("tools"), Profiles::default());
        profiles.learn(&config, "proxy");
        let layer_bytes = config.sandbox.environments.layer.bytes;
        let spec = Spec::of_profile(&config, &config.profiles["p"], "runner").unwrap();
        let build = |bytes| RequestedSpec::from(&spec.clone().for_building(Slot::Deps, bytes));
        assert_eq!(profiles.admit(&build(layer_bytes)).unwrap().building, Some(Slot::Deps));
        assert!(profiles.admit(&build(layer_bytes + 1)).is_err());
        assert!(profiles.admit(&RequestedSpec { building: None, ..build(layer_bytes) }).is_err());
        assert!(profiles.admit_tar(2 * layer_bytes).is_ok());
        assert!(profiles.admit_tar(2 * layer_bytes + 1).is_err());
    }

    #[test]
    fn an_edited_profile_stays_for_a_while() {
        let mut profiles = Profiles::default();
        for edit in 0..=MAX_FORMER_PROFILES + 1 {
            profiles.learn(&config(&format!("tools:{edit}")), "proxy");
        }
        assert!(profiles.admit(&requested(&config("tools:1"))).is_ok());
        assert!(profiles.admit(&requested(&config("tools:0"))).is_err());
    }
}
