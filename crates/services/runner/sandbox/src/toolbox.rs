use std::path::Path;
use std::{env, fmt, fs};

use airlock_domain::Digest;
use bytes::Bytes;

use crate::Error;

const NAME: &str = "airlock-toolbox";
const REMEDY: &str = "Install airlock-toolbox beside this program, or in a checkout run \
                      `cargo build -p airlock-toolbox`.";

/// The toolbox's binary, read once so that an upgrade on disk cannot reach a running host.
#[derive(Clone)]
pub struct Toolbox {
    pub(crate) binary: Bytes,
    pub(crate) digest: Digest,
}

impl Toolbox {
    /// Where it appears inside a sandbox.
    pub(crate) const PATH: &str = "/airlock-toolbox";

    pub fn read(path: &Path) -> Result<Self, Error> {
        let binary = fs::read(path).map_err(|error| {
            Error::unusable(format!("cannot read {}: {error}", path.display()), REMEDY)
        })?;
        Ok(Self { digest: Digest::of(&binary), binary: binary.into() })
    }

    /// Reads the one beside the running program.
    pub fn find() -> Result<Self, Error> {
        let mut folder = env::current_exe().map_err(|error| Error::unusable(error, REMEDY))?;
        folder.pop();
        // Cargo keeps test programs one folder below the binaries.
        if folder.ends_with("deps") {
            folder.pop();
        }
        Self::read(&folder.join(NAME))
    }
}

impl fmt::Debug for Toolbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Toolbox({})", self.digest)
    }
}
