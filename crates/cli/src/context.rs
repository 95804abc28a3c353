use std::path::{Path, PathBuf};

use airlock_config::Config;

use crate::exit::{Failure, OrBadInput as _};
use crate::output::Output;

/// What every command is given.
pub(crate) struct Context {
    config_file: Option<PathBuf>,
    pub(crate) output: Output,
}

impl Context {
    pub(crate) fn new(config_file: Option<PathBuf>, output: Output) -> Self {
        Self { config_file, output }
    }

    /// The file that was named, or else the one that the services would read.
    pub(crate) fn config_path(&self) -> &Path {
        self.config_file.as_deref().unwrap_or(Path::new("airlock.toml"))
    }

    pub(crate) fn names_config(&self) -> bool {
        self.config_file.is_some()
    }

    /// For a command that is run inside a repository, whose own airlock.toml must loosen nothing.
    pub(crate) fn config_or_defaults(&self) -> Result<Config, Failure> {
        if self.names_config() { self.config() } else { Ok(Config::default()) }
    }

    /// For a command that cannot work without a configuration.
    pub(crate) fn config(&self) -> Result<Config, Failure> {
        if self.config_file.is_none() && !self.config_path().exists() {
            return Err(Failure::bad_input(
                "there is no airlock.toml here: name the file with --config or AIRLOCK_CONFIG",
            ));
        }
        Config::load(self.config_path()).or_bad_input()
    }
}
