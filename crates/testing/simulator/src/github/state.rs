//! The simulated state, its lock, and the signal that it has changed.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use airlock_domain::{InstallationId, RepoId, UserId, text};
use chrono::{SubsecRound, TimeDelta, Utc};
use tempfile::TempDir;
use tokio::sync::watch;

use super::accounts::Installation;
use super::attachments::Upload;
use super::faults::Injection;
use super::lag::Replication;
use super::manifest::Pending;
use super::repository::Repository;
use super::rest::RateLimits;
use super::webhooks::Hook;
use super::{
    AppKey, Comment, Delivery, Issue, PullRequest, Reaction, RefUpdate, Request, Review, Status,
    Time, Token, User, UserKind,
};

/// Above 2^32, so that a client that keeps ids in 32 bits fails here as it would on GitHub.
const FIRST_ID: i64 = 5_000_000_000;

#[derive(Debug)]
pub(crate) struct App {
    pub id: i64,
    pub client_id: String,
    pub slug: String,
    pub bot: User,
    pub keys: Vec<AppKey>,
}

/// What the controller has overridden for the change in progress.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Overrides {
    pub at: Option<Time>,
    pub silent: bool,
    pub id: Option<i64>,
    pub number: Option<u64>,
}

/// Everything that has happened, in every repository, oldest first.
pub struct State {
    /// Issues and pull requests alike.
    pub issues: Vec<Issue>,
    pub comments: Vec<Comment>,
    pub reviews: Vec<Review>,
    /// Logs and LFS objects, by digest.
    pub(crate) stored: BTreeMap<String, Vec<u8>>,
    /// By UUID.
    pub(crate) uploads: BTreeMap<String, Upload>,
    pub reactions: Vec<Reaction>,
    pub statuses: Vec<Status>,
    pub ref_updates: Vec<RefUpdate>,
    pub tokens: Vec<Token>,
    pub requests: Vec<Request>,
    /// The method and path of each request that a [`Lag`](super::Lag) refused. These are not among
    /// `requests`, and use up no injected fault.
    pub too_early: Vec<String>,
    pub deliveries: Vec<Delivery>,
    pub(crate) app: App,
    pub(crate) api_url: String,
    pub(crate) web_url: String,
    pub(crate) users: Vec<User>,
    pub(crate) installations: BTreeMap<InstallationId, Installation>,
    pub(crate) repos: BTreeMap<RepoId, Repository>,
    pub(crate) hook: Option<Hook>,
    pub(crate) manifest: Option<Pending>,
    pub(crate) injections: Vec<Injection>,
    pub(crate) replication: Replication,
    pub(crate) rate_limits: RateLimits,
    pub(crate) clock_offset: TimeDelta,
    pub(crate) overrides: Overrides,
    pub(crate) folder: TempDir,
    last_id: i64,
}

impl State {
    pub fn pull_requests(&self) -> Vec<PullRequest> {
        self.issues.iter().filter_map(Issue::pull_request).collect()
    }

    pub fn bot_comments(&self) -> Vec<Comment> {
        self.comments.iter().filter(|comment| comment.author == self.app.bot).cloned().collect()
    }

    pub fn bot_ref_updates(&self) -> Vec<RefUpdate> {
        self.ref_updates.iter().filter(|update| update.actor == self.app.bot).cloned().collect()
    }

    pub(crate) fn new(app: App, api_url: String, web_url: String, folder: TempDir) -> Self {
        Self {
            issues: Vec::new(),
            comments: Vec::new(),
            reviews: Vec::new(),
            stored: BTreeMap::new(),
            uploads: BTreeMap::new(),
            reactions: Vec::new(),
            statuses: Vec::new(),
            ref_updates: Vec::new(),
            tokens: Vec::new(),
            requests: Vec::new(),
            too_early: Vec::new(),
            deliveries: Vec::new(),
            users: vec![app.bot.clone(), User::ghost()],
            app,
            api_url,
            web_url,
            installations: BTreeMap::new(),
            repos: BTreeMap::new(),
            hook: None,
            manifest: None,
            injections: Vec::new(),
            replication: Replication::default(),
            rate_limits: RateLimits::default(),
            clock_offset: TimeDelta::zero(),
            overrides: Overrides::default(),
            folder,
            last_id: FIRST_ID,
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.overrides.at.unwrap_or_else(|| Utc::now() + self.clock_offset).trunc_subsecs(0)
    }

    pub(crate) fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    /// The id of the thing that the change in progress creates.
    pub(crate) fn chosen_id(&mut self) -> i64 {
        let id = self.overrides.id.take().unwrap_or_else(|| self.next_id());
        // Later ids must not collide with one that the test chose.
        self.last_id = self.last_id.max(id);
        id
    }

    pub(crate) fn user(&self, login: &str) -> Option<&User> {
        self.users.iter().find(|user| user.login.eq_ignore_ascii_case(login))
    }

    /// The account with this login, which is created if it is new.
    pub(crate) fn account(&mut self, login: &str, kind: UserKind) -> User {
        self.user(login).cloned().unwrap_or_else(|| {
            let user = User { id: UserId::github(self.next_id()), login: login.to_owned(), kind };
            self.users.push(user.clone());
            user
        })
    }

    pub(crate) fn repo(&self, id: RepoId) -> &Repository {
        &self.repos[&id]
    }

    pub(crate) fn repo_mut(&mut self, id: RepoId) -> &mut Repository {
        self.repos.get_mut(&id).expect("repositories are never removed")
    }

    /// The repository that has this name, or else one that had it, and whether it has moved.
    pub(crate) fn repo_named(&self, owner: &str, name: &str) -> Option<(RepoId, bool)> {
        let wanted = format!("{owner}/{name}");
        let is_wanted = |name: &String| name.eq_ignore_ascii_case(&wanted);
        let current = self.repos.values().find(|repo| is_wanted(&repo.full_name()));
        let former = || self.repos.values().find(|repo| repo.former_names.iter().any(is_wanted));
        current.map(|repo| (repo.id, false)).or_else(|| former().map(|repo| (repo.id, true)))
    }

    pub(crate) fn installation_on(&self, account: &User) -> Option<&Installation> {
        self.installations.values().find(|installation| installation.account.id == account.id)
    }

    pub(crate) fn installation_for(&self, repo: RepoId) -> Option<&Installation> {
        let repo = self.repos.get(&repo).filter(|repo| repo.selected)?;
        self.installation_on(&repo.owner)
    }

    /// An issue's index in `issues`, which never changes.
    pub(crate) fn issue_index(&self, repo: RepoId, number: u64) -> Option<usize> {
        self.issues.iter().position(|issue| issue.repo == repo && issue.number == number)
    }
}

/// A summary for the person who reads a failed test.
impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const RECENT: usize = 40;
        for issue in &self.issues {
            let kind = if issue.pull.is_some() { "pull request" } else { "issue" };
            writeln!(f, "{kind} #{} ({}): {}", issue.number, issue.state(), issue.title)?;
        }
        for Comment { number, author, body, .. } in &self.comments {
            writeln!(f, "comment on #{number} by {}: {:?}", author.login, text::head(body, 600))?;
        }
        for RefUpdate { name, new, actor, .. } in &self.ref_updates {
            let target = new.as_ref().map_or("nothing", |commit| commit.short());
            writeln!(f, "{} set {name} to {target}", actor.login)?;
        }
        for Delivery { event, status, .. } in last(&self.deliveries, RECENT) {
            writeln!(f, "webhook {event} -> {status:?}")?;
        }
        for Request { method, path, status, answer, .. } in last(&self.requests, RECENT) {
            let message = answer.as_ref().and_then(|answer| answer["message"].as_str());
            writeln!(f, "{method} {path} -> {status:?} {}", message.unwrap_or_default())?;
        }
        Ok(())
    }
}

fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

/// The state as the servers, the webhook sender and the controller share it.
#[derive(Clone)]
pub(crate) struct Shared {
    state: Arc<Mutex<State>>,
    changed: watch::Sender<()>,
}

impl Shared {
    pub(crate) fn new(state: State) -> Self {
        Self { state: Arc::new(Mutex::new(state)), changed: watch::Sender::new(()) }
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        // A failed assertion inside a test's closure must not take the servers down with it.
        read(&self.state.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock().unwrap_or_else(PoisonError::into_inner));
        self.changed.send_replace(());
        result
    }

    pub(crate) async fn until<T>(&self, mut found: impl FnMut(&State) -> Option<T>) -> T {
        let mut changes = self.changed.subscribe();
        loop {
            if let Some(value) = self.read(&mut found) {
                return value;
            }
            // This cannot fail while `self` holds the sender.
            let _ = changes.changed().await;
        }
    }
}
