//! What the probe sets up on the host for a sandbox to look for.

use std::fs::{self, Permissions};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use airlock_config::{Config, Role};
use airlock_toolbox::Attempt;
use tempfile::TempDir;

use crate::Error;

const SOCKETS_AND_TOKENS: [&str; 5] = [
    "/run/docker.sock",
    "/var/run/docker.sock",
    "/run/containerd/containerd.sock",
    "/run/podman/podman.sock",
    "/var/run/secrets/kubernetes.io",
];

const IN_A_HOME: [&str; 10] = [
    ".ssh",
    ".aws",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".cargo/credentials.toml",
    ".config/gh",
    ".docker/config.json",
    ".kube/config",
];

pub(super) fn private_paths(config: &Config) -> Vec<PathBuf> {
    let secrets = Role::ALL.map(|role| config.paths.secrets.join(role.name()));
    let host = config.sandbox.docker_host.clone().or(std::env::var("DOCKER_HOST").ok());
    let socket = host.and_then(|host| host.strip_prefix("unix://").map(PathBuf::from));
    let homes = std::env::home_dir().into_iter().chain([airlock_toolbox::HOME.into()]);
    let personal = homes.flat_map(|home| IN_A_HOME.map(|name| home.join(name)));
    SOCKETS_AND_TOKENS
        .map(PathBuf::from)
        .into_iter()
        .chain(secrets)
        .chain(socket)
        .chain(personal)
        .collect()
}

pub(super) struct Fixtures {
    /// Holds the decoy.
    folder: TempDir,
    /// Never accepts: the kernel completes a connection by itself.
    _listener: TcpListener,
    connection: Attempt,
}

impl Fixtures {
    pub(super) fn new() -> Result<Self, Error> {
        let make = || {
            let folder = tempfile::Builder::new().prefix("airlock-probe-").tempdir()?;
            fs::set_permissions(&folder, Permissions::from_mode(0o711))?;
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let (port, inode) =
                (listener.local_addr()?.port(), rustix::fs::fstat(&listener)?.st_ino);
            let fixtures =
                Self { folder, _listener: listener, connection: Attempt::Connect { port, inode } };
            fs::write(fixtures.decoy(), "").map(|()| fixtures)
        };
        make().map_err(unprepared)
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Stands for a credential file.
    pub(super) fn decoy(&self) -> PathBuf {
        self.folder().join("decoy")
    }

    pub(super) fn connection(&self) -> Attempt {
        self.connection.clone()
    }

    /// A folder that a sandbox's user can write, and whose name no other user can list.
    pub(super) fn make_shared_folder(&self) -> Result<PathBuf, Error> {
        let path = self.folder().join(format!("{:016x}", rand::random::<u64>()));
        fs::create_dir(&path)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o777)))
            .map_err(unprepared)?;
        Ok(path)
    }
}

fn unprepared(error: io::Error) -> Error {
    Error::unusable(
        format!("cannot set up the probe: {error}"),
        "It needs a writable temporary folder and a free port on 127.0.0.1.",
    )
}
