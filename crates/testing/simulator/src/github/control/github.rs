//! The running simulator and its App.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::time::Duration;

use airlock_domain::{InstallationId, UserId};
use bytes::Bytes;
use chrono::TimeDelta;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{NewRepo, Repo};
use crate::github::faults::Injection;
use crate::github::server::Server;
use crate::github::state::{App, Shared};
use crate::github::webhooks::{self, Hook};
use crate::github::{
    AppKey, Delivery, Error, Fault, Lag, Manifest, Permissions, Result, State, Surface, User,
    UserKind,
};

#[derive(Debug, Clone)]
pub struct Options {
    /// Where it listens: loopback, unless its callers are in containers.
    pub ip: Ipv4Addr,
    pub app_id: i64,
    pub slug: String,
    /// A path before every API route, such as Enterprise Server's `/api/v3`.
    pub api_prefix: String,
    /// How long [`GitHub::wait_for`] waits.
    pub timeout: Duration,
    /// Where it makes the folder for its repositories.
    pub scratch: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        let timeout = Duration::from_secs(120);
        Self {
            ip: Ipv4Addr::LOCALHOST,
            app_id: 4242,
            slug: "airlock".to_owned(),
            api_prefix: String::new(),
            timeout,
            scratch: std::env::temp_dir(),
        }
    }
}

/// A GitHub with one App, on two ports. Dropping it stops it.
pub struct GitHub {
    shared: Shared,
    options: Options,
    _running: DropGuard,
}

impl GitHub {
    pub async fn start(options: Options) -> Result<Self> {
        let key = tokio::task::spawn_blocking(AppKey::first).await.map_err(|_| Error::Key)??;
        let Options { app_id: id, slug, api_prefix, .. } = options.clone();
        let login = format!("{slug}[bot]");
        let bot = User { id: UserId::github(4_900_000_000 + id), login, kind: UserKind::Bot };
        let app = App { id, client_id: format!("Iv23li{id:014}"), slug, bot, keys: vec![key] };
        let api = TcpListener::bind((options.ip, 0)).await?;
        let git = TcpListener::bind((options.ip, 0)).await?;
        let api_url = format!("http://{}{api_prefix}", api.local_addr()?);
        let git_url = format!("http://{}", git.local_addr()?);
        let folder =
            tempfile::Builder::new().prefix("airlock-github-").tempdir_in(&options.scratch)?;
        let shared = Shared::new(State::new(app, api_url, git_url, folder));
        let stop = CancellationToken::new();
        let sender = webhooks::send_forever(shared.clone(), webhooks::client()?);
        tokio::spawn(stop.clone().run_until_cancelled_owned(sender));
        for (listener, surface, prefix) in
            [(api, Surface::Rest, api_prefix), (git, Surface::Git, String::new())]
        {
            Server { shared: shared.clone(), surface, prefix, stop: stop.clone() }.spawn(listener);
        }
        Ok(Self { shared, options, _running: stop.drop_guard() })
    }

    /// The base of the REST API, without a trailing slash.
    pub fn api_url(&self) -> String {
        self.read(|state| state.api_url.clone())
    }

    /// What comes before `/owner/name.git`.
    pub fn git_url(&self) -> String {
        self.read(|state| state.web_url.clone())
    }

    pub fn app_id(&self) -> i64 {
        self.options.app_id
    }

    pub fn client_id(&self) -> String {
        self.read(|state| state.app.client_id.clone())
    }

    pub fn slug(&self) -> &str {
        &self.options.slug
    }

    pub fn bot(&self) -> User {
        self.read(|state| state.app.bot.clone())
    }

    /// The oldest valid key.
    pub fn key(&self) -> AppKey {
        self.read(|state| state.app.keys[0].clone())
    }

    pub fn add_key(&self) -> Result<AppKey> {
        let key = AppKey::generate()?;
        self.shared.change(|state| state.app.keys.push(key.clone()));
        Ok(key)
    }

    /// Also accepts a key that an earlier simulator handed out, given as [`AppKey::pem`].
    pub fn import_key(&self, pem: &str) -> Result<()> {
        let key = AppKey::parse(pem)?;
        self.shared.change(|state| state.app.keys.push(key));
        Ok(())
    }

    pub fn remove_key(&self, key: &AppKey) -> Result<()> {
        self.shared.change(|state| {
            if state.app.keys.iter().all(|other| other == key) {
                return Err(Error::Refused("an App's last key cannot be deleted".to_owned()));
            }
            state.app.keys.retain(|other| other != key);
            Ok(())
        })
    }

    /// Until this is called, no webhook is sent or logged.
    pub fn set_webhook(&self, url: &str, secret: &str) {
        let hook = Hook { url: url.to_owned(), secret: secret.to_owned() };
        self.shared.change(|state| state.hook = Some(hook));
    }

    /// A person confirms a manifest on GitHub's page. Gives the code that GitHub sends them back with.
    pub fn confirm_manifest(&self, manifest: Manifest) -> Result<String> {
        self.shared.change(|state| state.confirm_manifest(manifest))
    }

    /// Sends these exact bytes as a signed webhook, and waits for the receiver's answer.
    pub async fn deliver(&self, event: &str, body: impl Into<Bytes>) -> Result<Delivery> {
        let id = self.shared.change(|state| state.enqueue(event, body.into()));
        self.delivered(id.ok_or(Error::Missing("webhook URL: call `set_webhook`".into()))?).await
    }

    /// Sends a delivery again under the same GUID, and waits for the receiver's answer.
    pub async fn redeliver(&self, delivery: &Delivery) -> Result<Delivery> {
        let id = self.shared.change(|state| state.redeliver(delivery.id));
        self.delivered(id.ok_or(Error::Missing(format!("delivery {}", delivery.id)))?).await
    }

    async fn delivered(&self, id: i64) -> Result<Delivery> {
        let done = |delivery: &&Delivery| delivery.id == id && delivery.status.is_some();
        let find = |state: &State| state.deliveries.iter().find(done).cloned();
        self.try_wait_for(self.options.timeout, find).await
    }

    /// Waits until every webhook so far has been answered or has failed, and gives them all.
    pub async fn deliveries(&self) -> Vec<Delivery> {
        let settled = |state: &State| state.deliveries.iter().all(|it| it.status.is_some());
        self.wait_for(|state| settled(state).then(|| state.deliveries.clone())).await
    }

    /// The person with this login, who is created if new and has no role anywhere.
    pub fn user(&self, login: &str) -> User {
        self.shared.change(|state| state.account(login, UserKind::User))
    }

    /// Adds an account with a chosen id and type, or renames the one that has this id.
    pub fn add_user(&self, id: i64, login: &str, kind: UserKind) -> User {
        let user = User { id: UserId::github(id), login: login.to_owned(), kind };
        self.shared.change(|state| {
            state.users.retain(|it| it.id != user.id && !it.login.eq_ignore_ascii_case(login));
            state.users.push(user.clone());
        });
        user
    }

    /// Installs the App on an account, in place of any installation there. A new login becomes
    /// an organisation.
    pub fn install(&self, id: InstallationId, account: &str, permissions: Permissions) {
        self.shared.change(|state| {
            let account = state.account(account, UserKind::Organization);
            state.install(id, &account, permissions);
        });
    }

    pub fn set_permissions(&self, id: InstallationId, permissions: Permissions) -> Result<()> {
        self.shared.change(|state| {
            let action = "new_permissions_accepted";
            state.change_installation(id, action, None, |it| it.permissions = permissions)
        })
    }

    /// Suspends or resumes an installation, as the account's owner.
    pub fn set_suspended(&self, id: InstallationId, suspended: bool) -> Result<()> {
        self.shared.change(|state| state.set_suspended(id, None, suspended))
    }

    pub fn is_suspended(&self, id: InstallationId) -> bool {
        self.read(|state| state.installations.get(&id).is_some_and(|it| it.suspended.is_some()))
    }

    pub fn uninstall(&self, id: InstallationId) -> Result<()> {
        self.shared.change(|state| {
            state.change_installation(id, "deleted", None, |_| {})?;
            state.installations.remove(&id);
            Ok(())
        })
    }

    pub fn create_repo(&self, new: NewRepo) -> Result<Repo> {
        let id = self.shared.change(|state| new.create(state))?;
        Ok(Repo::new(self.shared.clone(), id))
    }

    /// Makes the next `times` matching requests, REST or git, meet a fault. In the method and the
    /// path (which has no query), `*` stands for anything: `inject("POST", "*/pulls", 1, ..)`.
    pub fn inject(&self, method: &str, path: &str, times: usize, fault: Fault) {
        let (method, pattern) = (method.to_owned(), path.to_owned());
        let injection = Injection { method, pattern, remaining: times, fault };
        self.shared.change(|state| state.injections.push(injection));
    }

    pub fn clear_faults(&self) {
        self.shared.change(|state| state.injections.clear());
    }

    /// Sets how long new tokens, pushes and pull requests take to be visible.
    pub fn set_lag(&self, lag: Lag) {
        self.shared.change(|state| state.replication.lag = lag);
    }

    /// Sets how many requests an installation may make in an hour.
    pub fn set_rate_limit(&self, per_hour: u32) {
        self.shared.change(|state| state.rate_limits.per_hour = per_hour);
    }

    /// Sets how far GitHub's clock is ahead of this machine's. It judges JWTs as well as tokens,
    /// and shows in the `Date` header.
    pub fn set_clock_offset(&self, seconds: i32) {
        self.shared.change(|state| state.clock_offset = TimeDelta::seconds(seconds.into()));
    }

    /// Ends the life of every token minted so far, leaving the clock alone.
    pub fn expire_tokens(&self) {
        self.shared.change(|state| {
            let now = state.now();
            state.tokens.iter_mut().for_each(|token| token.expires_at = now);
        });
    }

    /// The closure holds the simulator's lock, so it must not call any handle.
    pub fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        self.shared.read(read)
    }

    /// Looks at the state after every change, as [`read`](Self::read) does, until `found` gives
    /// a value.
    ///
    /// # Panics
    /// With a summary of the state, when [`Options::timeout`] runs out.
    pub async fn wait_for<T>(&self, found: impl FnMut(&State) -> Option<T>) -> T {
        let found = self.try_wait_for(self.options.timeout, found).await;
        found.unwrap_or_else(|error| panic!("{error}"))
    }

    pub async fn try_wait_for<T>(
        &self,
        timeout: Duration,
        found: impl FnMut(&State) -> Option<T>,
    ) -> Result<T> {
        let found = tokio::time::timeout(timeout, self.shared.until(found)).await;
        found.map_err(|_| Error::TimedOut(self.read(State::to_string)))
    }
}

impl Drop for GitHub {
    /// The servers' tasks may outlive this handle, and the process may end before they do.
    fn drop(&mut self) {
        let _ = self.read(|state| std::fs::remove_dir_all(&state.folder));
    }
}
