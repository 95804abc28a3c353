//! The configuration file, and a copy of its last valid text. With that copy, a typo neither keeps
//! a service from starting again nor disables the kill switch.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::net::{TcpStream, ToSocketAddrs as _};
use std::os::unix::fs::{MetadataExt as _, OpenOptionsExt as _};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use airlock_config::{Config, Error};
use axum::http::Uri;

/// Names the file of the last valid text, where the configuration's own folder is read-only.
const LAST_GOOD: &str = "AIRLOCK_LAST_GOOD";
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct ConfigFile {
    /// Errors name it, and relative paths start at its folder.
    path: PathBuf,
    /// Where the text is read.
    source: PathBuf,
    last_good: PathBuf,
}

#[derive(Debug)]
pub struct Loaded {
    pub config: Config,
    pub text: String,
    /// Why the file itself was not used.
    pub mistake: Option<Error>,
}

impl From<PathBuf> for ConfigFile {
    fn from(path: PathBuf) -> Self {
        let last_good = std::env::var_os(LAST_GOOD).map_or_else(|| beside(&path), PathBuf::from);
        Self { source: path.clone(), last_good, path }
    }
}

impl ConfigFile {
    /// For a service that may not look into the configuration's folder.
    pub fn through_copy(self, copy: PathBuf) -> Self {
        Self { last_good: beside(&copy), source: copy, ..self }
    }

    pub fn read_text(&self) -> Result<String, Error> {
        Config::read_text(&self.source)
    }

    /// Parses the file's text, and remembers it if it is valid.
    pub fn accept(&self, text: &str) -> Result<Config, Error> {
        // An editor empties the file before it writes it, and a full disk leaves it so.
        if text.trim().is_empty() && self.last_good.exists() {
            return Err(Error::new(&self.path, None, "the file is empty"));
        }
        let config = Config::parse(text, &self.path)?;
        let earlier = Config::read_text(&self.last_good).ok().filter(|earlier| earlier != text);
        if let Some(earlier) = earlier.and_then(|text| Config::parse(&text, &self.path).ok())
            && let Some(key) = unreachable_key(&config, &earlier)
        {
            let message = format!("{key}: nothing is there, while the earlier value still works");
            return Err(Error::new(&self.path, None, message));
        }
        self.remember(text);
        Ok(config)
    }

    /// The file if it is valid, or else the last version that was.
    pub fn load(&self) -> Result<Loaded, Error> {
        let current = self.read_text().and_then(|text| Ok((self.accept(&text)?, text)));
        let mistake = match current {
            Ok((config, text)) => return Ok(Loaded { config, text, mistake: None }),
            Err(mistake) => mistake,
        };
        let earlier = Config::read_text(&self.last_good)
            .and_then(|text| Ok((Config::parse(&text, &self.path)?, text)));
        match earlier {
            Ok((config, text)) => Ok(Loaded { config, text, mistake: Some(mistake) }),
            Err(_) => Err(mistake),
        }
    }

    /// Best effort: a process that may not write the copy relies on one that may.
    pub fn remember(&self, text: &str) {
        let is_known = || Config::read_text(&self.last_good).is_ok_and(|known| known == text);
        if text.trim().is_empty() || is_known() {
            return;
        }
        let mode = fs::metadata(&self.source).map_or(0o644, |file| file.mode() & 0o644);
        if let Err(error) = replace(&self.last_good, text, mode) {
            tracing::debug!(%error, "cannot keep a copy of the configuration");
        }
    }
}

/// The first key whose new value is unreachable while its old one works. A typo in one of these
/// is valid TOML, and would disconnect from a running deployment.
fn unreachable_key(new: &Config, old: &Config) -> Option<&'static str> {
    fn broke<T: PartialEq + ?Sized>(new: &T, old: &T, works: impl Fn(&T) -> bool) -> bool {
        new != old && !works(new) && works(old)
    }
    if broke(new.paths.secrets.as_path(), &old.paths.secrets, Path::is_dir) {
        Some("paths.secrets")
    } else if broke(new.postgres.url.as_str(), old.postgres.url.as_str(), |it| listens(it, 5432)) {
        Some("postgres.url")
    } else {
        broke(new.nats.url.as_str(), &old.nats.url, |it| listens(it, 4222)).then_some("nats.url")
    }
}

fn listens(url: &str, default_port: u16) -> bool {
    let Ok(url) = url.parse::<Uri>() else { return false };
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let addresses = (host, url.port_u16().unwrap_or(default_port)).to_socket_addrs();
    addresses.into_iter().flatten().any(|it| TcpStream::connect_timeout(&it, TIMEOUT).is_ok())
}

fn beside(file: &Path) -> PathBuf {
    let mut name = OsString::from(".");
    name.extend([file.file_name().unwrap_or_default(), ".last-good".as_ref()]);
    file.with_file_name(name)
}

/// Replaces a file in one step, also while other processes do the same.
pub fn replace(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let (process, number) = (std::process::id(), DRAFTS.fetch_add(1, Ordering::Relaxed));
    let draft = path.with_added_extension(format!("{process}-{number}"));
    let mut file = File::options().write(true).create_new(true).mode(mode).open(&draft)?;
    let written = file.write_all(text.as_bytes()).and_then(|()| fs::rename(&draft, path));
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_valid_value_that_leads_nowhere_is_a_typo_while_the_earlier_one_works() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("airlock.toml");
        let is_taken = |text: String| {
            fs::write(&path, text).unwrap();
            ConfigFile::from(path.clone()).load().unwrap().mistake.is_none()
        };
        let listen = || std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        for key in ["postgres", "nats"] {
            let (first, second, closed) = (listen(), listen(), listen().local_addr().unwrap());
            // Neither default address may be tried.
            _ = fs::remove_file(beside(&path));
            let at = |address| format!("{key}.url = '{key}://{address}/'");
            assert!(is_taken(at(first.local_addr().unwrap())) && !is_taken(at(closed)));
            assert!(is_taken(at(second.local_addr().unwrap())));
            drop(second);
            assert!(is_taken(at(closed)));
        }
        fs::remove_file(beside(&path)).unwrap();
        assert!(is_taken("paths.secrets = '.'".into()) && !is_taken("paths.secrets = 'x'".into()));
    }

    #[test]
    fn a_broken_empty_or_missing_file_gives_way_to_the_last_valid_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("airlock.toml");
        let load = |text: Option<&str>| {
            text.map_or_else(|| fs::remove_file(&path), |text| fs::write(&path, text)).unwrap();
            ConfigFile::from(path.clone()).load()
        };
        assert!(load(Some("github.bto = 'typo'")).is_err());
        for bot in ["first", "second"] {
            assert!(load(Some(&format!("github.bot = '{bot}'"))).unwrap().mistake.is_none());
            for broken in [Some("github.bto = 'typo'"), Some("[github"), Some("\n"), None] {
                let Loaded { config, mistake, .. } = load(broken).unwrap();
                assert_eq!(config.github.bot, bot);
                assert_eq!(config.paths.secrets, folder.path().join("secrets"));
                assert!(mistake.unwrap().to_string().contains("airlock.toml"));
            }
        }
    }
}
