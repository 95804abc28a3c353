//! What the file tools keep out of. This steers an honest model; a command can still read it all.

use std::fs::File;
use std::io::Read;
use std::path::Path;

const GIT: &str = "it belongs to git. Run git status, diff or log instead.";
const CREDENTIALS: &str = "it may hold credentials. Carry on without it.";
const DEPENDENCIES: &str = "it is part of installed dependencies. Work on the project's own files.";

const CREDENTIAL_NAMES: &[&str] = &[
    ".aws",
    ".envrc",
    ".git-credentials",
    ".gnupg",
    ".htpasswd",
    ".kube",
    ".netrc",
    "_netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".ssh",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const CREDENTIAL_PATHS: &[&str] =
    &[".cargo/credentials", ".cargo/credentials.toml", ".docker/config.json", ".gem/credentials"];
const KEY_STORES: &[&str] = &["jks", "keystore", "p12", "pfx", "ppk"];
const EXAMPLES: &[&str] = &["dist", "example", "sample", "template"];
const DEPENDENCY_NAMES: &[&str] = &[
    ".nox",
    ".tox",
    ".venv",
    "__pypackages__",
    "bower_components",
    "node_modules",
    "site-packages",
];

/// Why `path`, or a folder between it and `workspace`, is off limits.
pub(super) fn reason_within(workspace: &Path, path: &Path) -> Option<&'static str> {
    path.ancestors().take_while(|path| *path != workspace).find_map(reason)
}

/// Why the last part of `path` is off limits.
pub(super) fn reason(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_string_lossy().to_ascii_lowercase();
    let name = name.as_str();
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_env_file = name == ".env" || name.starts_with(".env.") && !EXAMPLES.contains(&extension);
    if name == ".git" {
        Some(GIT)
    } else if DEPENDENCY_NAMES.contains(&name) || path.join("pyvenv.cfg").exists() {
        Some(DEPENDENCIES)
    } else if is_env_file
        || CREDENTIAL_NAMES.contains(&name)
        || CREDENTIAL_PATHS.iter().any(|ending| path.ends_with(ending))
        || KEY_STORES.contains(&extension)
        || matches!(extension, "pem" | "key") && holds_private_key(path)
    {
        Some(CREDENTIALS)
    } else {
        None
    }
}

/// Certificates and public keys use the same extensions, so the content decides.
fn holds_private_key(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(64 * 1024).read_to_end(&mut start)).is_ok()
        && String::from_utf8_lossy(&start).contains("PRIVATE KEY")
}
