//! The repositories of the configuration, as people name them.

use airlock_config::{Config, Repo};
use airlock_domain::RepoId;
use airlock_policy::Policy;

use crate::exit::Failure;

#[derive(clap::Args)]
pub struct Choice {
    /// Use the policy of this [[repos]] entry [default: the only entry, or else [policy]]
    #[arg(long = "for", value_name = "OWNER/NAME")]
    name: Option<String>,
}

impl Choice {
    pub fn repo<'c>(&self, config: &'c Config) -> Result<Option<&'c Repo>, Failure> {
        match &self.name {
            Some(name) => find(config, name).map(Some),
            None => Ok(only(config)),
        }
    }

    pub fn policy<'c>(&self, config: &'c Config) -> Result<&'c Policy, Failure> {
        Ok(self.repo(config)?.map_or(&config.policy, |repo| &repo.policy))
    }
}

pub fn only(config: &Config) -> Option<&Repo> {
    config.repos.first().filter(|_| config.repos.len() == 1)
}

/// By name, in any case, or by id.
pub fn find<'c>(config: &'c Config, name: &str) -> Result<&'c Repo, Failure> {
    let named = |repo: &&Repo| repo.name.eq_ignore_ascii_case(name) || repo.id.to_string() == name;
    config.repos.iter().find(named).ok_or_else(|| {
        let listed: Vec<_> = config.repos.iter().map(|repo| self::name(config, repo.id)).collect();
        let listed = if listed.is_empty() { "none".to_owned() } else { listed.join(", ") };
        Failure::bad_input(format!("{name} is not in [[repos]], which lists {listed}"))
    })
}

/// The name in the configuration, or else the id.
pub fn name(config: &Config, id: RepoId) -> String {
    let repo = config.repo(id).filter(|repo| !repo.name.is_empty());
    repo.map_or_else(|| id.to_string(), |repo| repo.name.clone())
}
