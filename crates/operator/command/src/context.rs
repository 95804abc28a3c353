use std::path::{Path, PathBuf};

use airlock_config::Config;
use airlock_runtime::{ConfigFile, Loaded};

use crate::exit::Failure;
use crate::output::Output;

/// What every command is given.
pub struct Context {
    config_file: Option<PathBuf>,
    pub output: Output,
}

impl Context {
    pub fn new(config_file: Option<PathBuf>, output: Output) -> Self {
        Self { config_file, output }
    }

    /// The file that was named, or else the one that the services would read.
    pub fn config_path(&self) -> &Path {
        self.config_file.as_deref().unwrap_or(Path::new("airlock.toml"))
    }

    pub fn config_file(&self) -> ConfigFile {
        self.config_path().to_owned().into()
    }

    pub fn names_config(&self) -> bool {
        self.config_file.is_some()
    }

    /// For a command that is run inside a repository, whose own airlock.toml is untrusted.
    pub fn config_or_defaults(&self) -> Result<Config, Failure> {
        if self.names_config() { self.config() } else { Ok(Config::default()) }
    }

    /// For a command that cannot work without a configuration.
    pub fn config(&self) -> Result<Config, Failure> {
        Config::load(self.config_path()).map_err(|mistake| self.unusable(mistake))
    }

    /// For a command that acts on a deployment. Like the services, it falls back to the last valid
    /// version of the file.
    pub fn last_good_config(&self) -> Result<Loaded, Failure> {
        let loaded = self.config_file().load().map_err(|mistake| self.unusable(mistake))?;
        if let Some(mistake) = &loaded.mistake {
            self.output.warning(format!("{mistake}\nGoing on with the last good configuration."));
        }
        Ok(loaded)
    }

    fn unusable(&self, mistake: airlock_config::Error) -> Failure {
        if self.config_file.is_none() && !self.config_path().exists() {
            return Failure::bad_input(
                "there is no airlock.toml here: name the file with --config or AIRLOCK_CONFIG",
            );
        }
        Failure::BadInput(mistake.into())
    }
}
