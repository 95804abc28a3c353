//! A lasting Airlock on one machine, run from the operator's own configuration. Whatever ends is
//! started again.

use std::fs::{self, File, TryLockError};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt as _;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use airlock_config::{Config, Role};
use airlock_infra::{Error, Nats, Postgres, Process, Program};
use anyhow::{Context as _, Result, bail};
use futures::future::{join_all, try_join_all};
use secrecy::ExposeSecret as _;
use tokio::time::{Instant, sleep};
use url::Url;

use crate::service::{self, STOP_ORDER, Service};
use crate::{programs_folder, provision};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A process that has lasted this long starts again with the first pause.
const STEADY: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub enum Event<'a> {
    Started { name: &'a str, pid: u32 },
    Ended { name: &'a str, status: ExitStatus, log: &'a Path },
    NotStarted { error: Error },
}

/// Dropping it kills everything at once. [`Supervisor::shut_down`] lets the services drain first.
pub struct Supervisor {
    services: Vec<Service>,
    nats: Nats,
    postgres: Postgres,
    // Last, so that it is held until the processes are gone.
    _lock: File,
}

impl Supervisor {
    /// Returns once the database is up to date and every service is serving.
    pub async fn start(config: &Config, config_path: &Path) -> Result<Self> {
        let (state, secrets) = (&config.paths.state, &config.paths.secrets);
        let postgres_port = own_port("postgres.url", config.postgres.url.as_str())?;
        let nats_port = own_port("nats.url", &config.nats.url)?;
        let monitors = config.telemetry.listen.map(monitor_addresses).transpose()?;
        let lock = claim(state)?;
        let nats_access = provision::secrets(secrets)?.nats_access;
        let password = provision::admin_password(secrets)?;
        let postgres_access = provision::postgres_access(config);
        let postgres = Postgres::open(state, postgres_port, password, &postgres_access);
        let (postgres, nats) =
            tokio::try_join!(postgres, Nats::start_on(state, nats_port, &nats_access))
                .map_err(with_remedy)?;
        let admin = provision::admin_url(config)?.context("the superuser's password is gone")?;
        airlock_store::provision(config, admin.expose_secret()).await?;
        airlock_store::migrate(config).await?;

        let config_path = std::path::absolute(config_path)?;
        let starts = Role::SERVICES
            .into_iter()
            .enumerate()
            .map(|(place, role)| launch(role, state, &config_path, monitors.map(|all| all[place])));
        Ok(Self { services: try_join_all(starts).await?, nats, postgres, _lock: lock })
    }

    /// Keeps every process running, and never returns.
    pub async fn supervise(&mut self, tell: impl Fn(Event<'_>)) {
        tokio::join!(
            keep(&mut self.postgres, &tell),
            keep(&mut self.nats, &tell),
            join_all(self.services.iter_mut().map(|service| keep(service, &tell))),
        );
    }

    pub fn services(&self) -> &[Service] {
        &self.services
    }

    pub async fn shut_down(&mut self) {
        self.services.sort_by_key(|service| STOP_ORDER.iter().position(|&it| it == service.role()));
        for service in &mut self.services {
            service.stop().await;
        }
        tokio::join!(self.nats.stop(), self.postgres.stop());
    }
}

fn own_port(key: &str, url: &str) -> Result<u16> {
    let url = url.parse::<Url>().ok().filter(|url| url.host_str() == Some("127.0.0.1"));
    url.and_then(|url| url.port()).with_context(|| {
        format!("`up` runs its own Postgres and NATS, so `{key}` must name a port of 127.0.0.1")
    })
}

/// The services share a host, so each takes the port after that of the one before.
fn monitor_addresses(first: SocketAddr) -> Result<[SocketAddr; Role::SERVICES.len()]> {
    let mut addresses = [first; Role::SERVICES.len()];
    // Port 0 already gives each a free one.
    if first.port() != 0 {
        for (address, step) in addresses.iter_mut().zip(0..) {
            address.set_port(first.port().checked_add(step).context(
                "`up` needs five ports in a row, so `telemetry.listen` must name a lower one",
            )?);
        }
    }
    Ok(addresses)
}

/// Makes the folders, and keeps any other supervisor out of them for as long as the file is open.
fn claim(state: &Path) -> Result<File> {
    let open = || {
        // Under root, Postgres is another user, who must pass through.
        fs::DirBuilder::new().recursive(true).mode(0o711).create(state)?;
        for name in ["logs", "tmp"] {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(state.join(name))?;
        }
        File::create(state.join("lock"))
    };
    let lock = open().with_context(|| format!("cannot use {}", state.display()))?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => {
            bail!("another `airlock up` is running in {}: stop that one first", state.display())
        }
        Err(TryLockError::Error(error)) => Err(error).context("cannot lock the state folder"),
    }
}

fn with_remedy(error: Error) -> anyhow::Error {
    let remedy = match &error {
        Error::ClosedFolder(_) => "set `paths.state` to another folder, such as /var/lib/airlock",
        _ if error.is_port_taken() => "choose a free port in `postgres.url` or `nats.url`",
        _ => return error.into(),
    };
    anyhow::Error::new(error).context(remedy)
}

async fn launch(
    role: Role,
    state: &Path,
    config: &Path,
    monitor: Option<SocketAddr>,
) -> Result<Service> {
    let log: PathBuf = state.join(format!("logs/{}.log", role.name()));
    let program = Program::new(role.name(), service::path(&programs_folder()?, role)?, log);
    // The services must read the configuration as we did, overrides included.
    let overrides = std::env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(|name| name.starts_with("AIRLOCK_")));
    let monitor = monitor.map(|it| ("AIRLOCK_TELEMETRY__LISTEN".into(), it.to_string().into()));
    let program = overrides
        .chain(monitor)
        .fold(service::inherit(role, program), |program, (name, value)| program.env(name, value))
        .arg("--config")
        .arg(config)
        .env("TMPDIR", state.join("tmp"))
        .current_dir(state);
    Ok(Service::start(role, program).await?)
}

trait Kept {
    fn running(&self) -> &Process;
    async fn start_again(&mut self) -> Result<(), Error>;
}

macro_rules! kept {
    ($($kind:ty),*) => {$(
        impl Kept for $kind {
            fn running(&self) -> &Process {
                self.process()
            }

            async fn start_again(&mut self) -> Result<(), Error> {
                self.restart().await
            }
        }
    )*};
}

kept!(Postgres, Nats, Service);

async fn keep(kept: &mut impl Kept, tell: &impl Fn(Event<'_>)) {
    let mut pause = FIRST_PAUSE;
    loop {
        let (process, since) = (kept.running(), Instant::now());
        let name = process.name();
        tell(Event::Started { name, pid: process.id() });
        let status = process.exited().await;
        tell(Event::Ended { name, status, log: process.log_path() });
        if since.elapsed() >= STEADY {
            pause = FIRST_PAUSE;
        }
        loop {
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
            match kept.start_again().await {
                Ok(()) => break,
                Err(error) => tell(Event::NotStarted { error }),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_service_gets_a_port_of_its_own() {
        let ports = |first: u16| {
            monitor_addresses(([127, 0, 0, 1], first).into()).map(|all| all.map(|it| it.port()))
        };
        assert_eq!(ports(0).unwrap(), [0; 5]);
        assert_eq!(ports(65531).unwrap(), [65531, 65532, 65533, 65534, 65535]);
        assert!(ports(65532).unwrap_err().to_string().contains("telemetry.listen"));
    }

    #[test]
    fn only_servers_on_this_machine_are_ours_to_run() {
        assert_eq!(own_port("nats.url", "nats://127.0.0.1:4222").unwrap(), 4222);
        for foreign in ["nats://nats:4222", "postgres://127.0.0.1/airlock", "4222"] {
            assert!(own_port("nats.url", foreign).is_err(), "{foreign}");
        }
    }
}
