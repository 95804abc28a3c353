//! What a sandbox is to be. All of it but the content of its layers comes from the operator.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use airlock_config::{Config, Profile, SandboxLimits};

use crate::{Error, Layers, Slot};

/// The user and group of every sandbox: `nobody`, which almost every image knows.
pub(crate) const NOBODY: u32 = 65534;

const MIB: u64 = 1024 * 1024;
const LONGEST_DEADLINE: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Debug, Clone, PartialEq)]
pub struct Spec {
    /// Bubblewrap has no images, and shows the host's `/usr` instead.
    pub image: String,
    pub limits: Limits,
    /// How long after its start the sandbox ends, whatever it is doing.
    pub deadline: Duration,
    /// Every command sees these, so none may be a secret.
    pub env: BTreeMap<String, String>,
    /// Host folders that bubblewrap shows besides `/usr`. They must hold no secret or socket.
    pub read_only: Vec<PathBuf>,
    /// Shown read-only, each at its slot's path.
    pub layers: Layers,
    /// The layer that it can write, which starts empty. See [`Spec::for_building`].
    pub building: Option<Slot>,
    /// The runner that starts it. See [`Backend::remove_leftovers`](crate::Backend::remove_leftovers).
    pub owner: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Limits {
    /// Threads count too.
    pub processes: u32,
    pub memory_bytes: u64,
    pub cpus: f64,
    /// The size of `/workspace`, of `/tmp` and of a writable layer. All are held in memory.
    pub workspace_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        SandboxLimits::default().into()
    }
}

impl From<SandboxLimits> for Limits {
    fn from(SandboxLimits { memory, cpus, processes, workspace }: SandboxLimits) -> Self {
        Self { processes, memory_bytes: memory.bytes, cpus, workspace_bytes: workspace.bytes }
    }
}

impl Limits {
    /// With room for a layer of this size, and for the downloads that it is made from.
    pub(crate) fn for_building(self, layer_bytes: u64) -> Self {
        Self {
            memory_bytes: self.memory_bytes.saturating_add(layer_bytes),
            workspace_bytes: self.workspace_bytes.max(layer_bytes),
            ..self
        }
    }

    /// A tar also has headers, and spells out the holes in sparse files.
    pub(crate) fn max_tar_bytes(self) -> u64 {
        self.workspace_bytes.saturating_mul(2)
    }
}

impl Spec {
    pub const DEFAULT_IMAGE: &str = "airlock-sandbox:base";

    /// The default image and limits, for an hour.
    pub fn new(owner: impl Into<String>) -> Self {
        Self {
            image: Self::DEFAULT_IMAGE.to_owned(),
            limits: Limits::default(),
            deadline: Duration::from_secs(3600),
            env: BTreeMap::new(),
            read_only: Vec::new(),
            layers: Layers::new(),
            building: None,
            owner: owner.into(),
        }
    }

    /// What a profile describes, for an hour.
    pub fn of_profile(config: &Config, profile: &Profile, owner: &str) -> Result<Self, Error> {
        let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
        for private in [&config.paths.secrets, &config.paths.cache].map(real) {
            let overlaps =
                |shown: &PathBuf| private.starts_with(shown) || shown.starts_with(&private);
            if let Some(shown) = profile.read_only.iter().map(real).find(overlaps) {
                return Err(Error::unusable(
                    format!(
                        "showing {} to sandboxes would expose {}",
                        shown.display(),
                        private.display()
                    ),
                    "List only a toolchain's own folder in `read_only`.",
                ));
            }
        }
        let spec = Self {
            image: profile.image.clone(),
            limits: profile.limits.into(),
            env: profile.env.clone(),
            read_only: profile.read_only.clone(),
            ..Self::new(owner)
        };
        spec.validate().map(|()| spec)
    }

    /// For a sandbox that makes the layer in `slot`, of at most `layer_bytes`.
    #[must_use]
    pub fn for_building(mut self, slot: Slot, layer_bytes: u64) -> Self {
        self.layers.remove(&slot);
        Self { building: Some(slot), limits: self.limits.for_building(layer_bytes), ..self }
    }

    /// Each is a tmpfs.
    pub(crate) fn writable(&self) -> Vec<&'static str> {
        airlock_toolbox::WRITABLE.into_iter().chain(self.building.map(Slot::path)).collect()
    }

    /// To Docker and to tmpfs, a limit of zero or below means none at all.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let Limits { processes, memory_bytes, cpus, workspace_bytes } = self.limits;
        let bytes = |least| least..=i64::MAX as u64;
        let is_variable = |(name, value): (&String, &String)| {
            !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0')
        };
        let slot_is_free = self.building.is_none_or(|slot| !self.layers.contains_key(&slot));
        let rules = [
            (processes >= 16, "Allow at least 16 processes."),
            (bytes(64 * MIB).contains(&memory_bytes), "Allow at least 64 MiB of memory."),
            (cpus >= 0.01, "Allow at least 0.01 CPUs."),
            (bytes(MIB).contains(&workspace_bytes), "Allow a workspace of at least 1 MiB."),
            (self.deadline <= LONGEST_DEADLINE, "Set a deadline of at most 7 days."),
            (self.env.iter().all(is_variable), "Give each variable a name without = or NUL."),
            (slot_is_free, "Leave out the layer that is being built."),
        ];
        match rules.into_iter().find(|(holds, _)| !holds) {
            Some((_, remedy)) => Err(Error::unusable("the sandbox's settings are invalid", remedy)),
            None => Ok(()),
        }
    }

    pub(crate) fn environment(&self) -> BTreeMap<String, String> {
        let defaults = [
            ("HOME", airlock_toolbox::HOME),
            ("LANG", "C.UTF-8"),
            ("NO_COLOR", "1"),
            // Caches would join the change wherever a repository does not ignore them.
            ("PYTHONDONTWRITEBYTECODE", "1"),
            ("TERM", "dumb"),
        ];
        let defaults = defaults.into_iter().map(|(name, value)| (name.into(), value.into()));
        defaults.chain(self.env.clone()).collect()
    }

    /// Rounded up, so that the host's clock runs out first and can name the cause.
    pub(crate) fn deadline_args(&self) -> [String; 2] {
        ["--deadline-seconds".to_owned(), (self.deadline.as_secs() + 1).to_string()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_cannot_show_the_secrets_or_the_cache() {
        let usable = |shown: &str| {
            let text = format!("profiles.p.read_only = ['{shown}']");
            let config = Config::parse(&text, "/srv/airlock/airlock.toml".as_ref()).unwrap();
            Spec::of_profile(&config, &config.profiles["p"], "test").is_ok()
        };
        assert!(usable("/srv/airlock/toolchain"));
        assert!(
            !usable("/srv")
                && !usable("/srv/airlock/secrets/gate")
                && !usable("/srv/airlock/cache")
        );
    }

    #[test]
    fn a_limit_that_would_mean_no_limit_is_refused() {
        let valid = |limits| Spec { limits, ..Spec::new("test") }.validate().is_ok();
        let least =
            Limits { processes: 16, memory_bytes: 64 * MIB, cpus: 0.01, workspace_bytes: MIB };
        assert!(valid(least));
        assert!(!valid(Limits { processes: 0, ..least }));
        assert!(!valid(Limits { memory_bytes: 0, ..least }));
        assert!(!valid(Limits { memory_bytes: u64::MAX, ..least }));
        assert!(!valid(Limits { cpus: f64::NAN, ..least }));
        assert!(!valid(Limits { workspace_bytes: 0, ..least }));
    }
}
