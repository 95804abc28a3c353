//! One build for each recipe, shared by the runs that need it. It lasts as long as one of them
//! waits, so a stop ends it only for the last, and a halt always does.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use airlock_bus::Bus;
use airlock_config::{Config, Profile};
use airlock_domain::{CommitId, Dependency, Digest, RepoId};
use airlock_environment::{Discovered, Plan};
use airlock_runtime::LiveConfig;
use airlock_runtime::clients::{self, Publisher};
use airlock_sandbox::{Backend, LayerStore, Spec};
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Instrument as _;

use super::failure::{self, Failure};
use super::recipe::Recipe;
use super::records::Records;
use super::sponsors::{Sponsor, Sponsors};
use super::stages::{self, Made};
use super::workshop::{Facilities, Workshop};
use super::{Additions, Environment, manifests};
use crate::broker::Broker;
use crate::source::Sources;

/// Each keeps its layers in the cache.
const MAX_INCOMPLETE: usize = 32;

pub(crate) struct Environments {
    publisher: Publisher,
    facilities: Facilities,
    under_way: Mutex<HashMap<Digest, Weak<Build>>>,
    /// In memory only, so that a restart is a way to try again at once.
    incomplete: Mutex<HashMap<Digest, Incomplete>>,
}

/// What a run asks for.
pub(crate) struct Request<'a> {
    pub(crate) config: &'a Config,
    pub(crate) repo: RepoId,
    pub(crate) profile: &'a Profile,
    pub(crate) spec: &'a Spec,
    /// What people approved for the run. `None` for unasked work, which can have none.
    pub(crate) dependencies: Option<&'a [Dependency]>,
    /// The run's latest grant.
    pub(crate) token: watch::Receiver<String>,
    /// Is told each step, and none if all is in the cache.
    pub(crate) progress: &'a watch::Sender<Option<String>>,
}

struct Build {
    step: watch::Receiver<Option<String>>,
    result: watch::Receiver<Option<Environment>>,
    sponsors: Sponsors,
    _cancel_on_drop: DropGuard,
}

/// An environment whose build had failures. It is used as it is until it is time to try again.
struct Incomplete {
    environment: Environment,
    attempts: u32,
    retry_at: Instant,
}

impl Environments {
    pub(crate) fn new(
        config: LiveConfig,
        backend: Backend,
        bus: &Bus,
        sources: Arc<Sources>,
    ) -> io::Result<Self> {
        let settings = config.get();
        let facilities = Facilities {
            config,
            backend,
            broker: Broker(clients::broker(bus)),
            sources,
            layers: LayerStore::at(&settings.paths.cache.join("layers"))?,
            records: Records { folder: settings.paths.cache.join("environments") },
            turns: Arc::new(Semaphore::new(settings.sandbox.environments.builds.get())),
        };
        let (under_way, incomplete) = Default::default();
        Ok(Self { publisher: clients::publisher(bus), facilities, under_way, incomplete })
    }

    /// Never fails: what went wrong is among the environment's problems.
    pub(crate) async fn get(self: &Arc<Self>, request: Request<'_>) -> Environment {
        let Request { config, repo, profile, spec, dependencies, token, progress } = request;
        let grant = token.borrow().clone();
        let mut manifests = match manifests::read(&self.publisher, &grant).await {
            Ok(Some(manifests)) => manifests,
            Ok(None) => return Environment::default(),
            Err(fault) => return nothing_but(&Failure::of_fault("read the manifests", &fault)),
        };
        let image = (spec, self.facilities.backend.image_id(spec).await);
        let mut recipe =
            Recipe::new(config, repo, profile, image, manifests.tree).at(&manifests.commit);
        let sponsor = Sponsor { token, commit: manifests.commit.clone() };
        let additions = match dependencies {
            Some(approved) => Some(self.add(approved, &mut recipe, &sponsor, progress).await),
            None => None,
        };
        manifests.differing.retain(|path| !recipe.overlay.contains_key(path));
        let plan = recipe.plan(&Discovered::default());
        if plan.projects.is_empty() {
            return Environment { problems: plan.problems, ..Environment::default() };
        }
        let digest = recipe.digest(&plan);
        let mut environment = match self.incomplete(&digest) {
            Some(environment) => environment,
            None => self.join(digest, recipe, plan, sponsor).wait(progress).await,
        };
        environment.additions = additions.map(Arc::new);
        environment.can_add_dependencies = environment.additions.is_some()
            && !environment.layers.is_empty()
            && self.facilities.broker.is_running().await;
        if environment.digest.is_some() && !manifests.differing.is_empty() {
            environment.problems.push(unreviewed(&manifests.commit, &manifests.differing));
        }
        environment
    }

    async fn add(
        &self,
        approved: &[Dependency],
        recipe: &mut Recipe,
        sponsor: &Sponsor,
        progress: &watch::Sender<Option<String>>,
    ) -> Additions {
        if approved.is_empty() {
            return Additions::none(recipe);
        }
        let sponsors = Sponsors::default();
        sponsors.add(sponsor.clone());
        let workshop = Workshop::new(&self.facilities, recipe, sponsors, progress.clone());
        let additions = Box::pin(Additions::make(&workshop, approved)).await;
        // With it goes its turn, for which the build is about to wait.
        drop(workshop);
        additions.amend(recipe);
        additions
    }

    fn incomplete(&self, digest: &Digest) -> Option<Environment> {
        let all = locked(&self.incomplete);
        let known = all.get(digest).filter(|known| Instant::now() < known.retry_at)?;
        Some(known.environment.clone())
    }

    fn join(
        self: &Arc<Self>,
        digest: Digest,
        recipe: Recipe,
        plan: Plan,
        sponsor: Sponsor,
    ) -> Arc<Build> {
        let mut under_way = locked(&self.under_way);
        under_way.retain(|_, build| build.strong_count() > 0);
        if let Some(build) = under_way.get(&digest).and_then(Weak::upgrade) {
            build.sponsors.add(sponsor);
            return build;
        }
        let (sponsors, cancel) = (Sponsors::default(), CancellationToken::new());
        sponsors.add(sponsor);
        let ((announce, step), (deliver, result)) = (watch::channel(None), watch::channel(None));
        let _cancel_on_drop = cancel.clone().drop_guard();
        let build = Arc::new(Build { step, result, sponsors: sponsors.clone(), _cancel_on_drop });
        under_way.insert(digest.clone(), Arc::downgrade(&build));

        let this = Arc::clone(self);
        let make = async move {
            let workshop = Workshop::new(&this.facilities, &recipe, sponsors, announce);
            let made = Box::pin(stages::make(&workshop, plan, digest.clone())).await;
            this.remember(digest, &made);
            deliver.send_replace(Some(made.environment));
        };
        let task = async move {
            if cancel.run_until_cancelled(make).await.is_none() {
                tracing::info!("ended a build for which no run waits");
            }
        };
        tokio::spawn(task.in_current_span());
        build
    }

    fn remember(&self, digest: Digest, Made { environment, failures }: &Made) {
        let mut all = locked(&self.incomplete);
        let attempts = all.remove(&digest).map_or(1, |earlier| earlier.attempts.saturating_add(1));
        if failures.is_empty() {
            return;
        }
        let soonest = all.iter().min_by_key(|(_, it)| it.retry_at).map(|(key, _)| key.clone());
        if let Some(soonest) = soonest.filter(|_| all.len() >= MAX_INCOMPLETE) {
            all.remove(&soonest);
        }
        let retry_at = Instant::now() + failure::backoff(failures, attempts);
        all.insert(digest, Incomplete { environment: environment.clone(), attempts, retry_at });
    }
}

impl Build {
    async fn wait(&self, progress: &watch::Sender<Option<String>>) -> Environment {
        let (mut step, mut result) = (self.step.clone(), self.result.clone());
        let relay = async {
            loop {
                progress.send_replace(step.borrow_and_update().clone());
                if step.changed().await.is_err() {
                    break;
                }
            }
        };
        let made = async { result.wait_for(Option::is_some).await.ok().and_then(|it| it.clone()) };
        let ((), made) = tokio::join!(relay, made);
        progress.send_replace(None);
        let lost = || nothing_but(&Failure::outage("make the environment", "its build was lost"));
        made.unwrap_or_else(lost)
    }
}

fn nothing_but(failure: &Failure) -> Environment {
    Environment { problems: vec![failure.to_string()], ..Environment::default() }
}

fn unreviewed(commit: &CommitId, differing: &[String]) -> String {
    format!(
        "It has the dependencies of the reviewed commit {}, and not what this branch changes in {}",
        commit.short(),
        failure::one_line(&differing.join(", "))
    )
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
