//! The sandboxes in which one build runs its steps, and its limits.
//!
//! A sandbox gets a way out or the source, never both. Those with a way out are in `fetching`.

mod fetching;

use std::sync::Arc;
use std::time::Duration;

use airlock_domain::ErrorCode;
use airlock_environment::{Report, Step};
use airlock_proto::Fault;
use airlock_runtime::LiveConfig;
use airlock_sandbox::{Backend, Error, LayerStore, Layers, Sandbox, Slot, Spec};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{Instant, timeout};

use super::failure::Failure;
use super::recipe::Recipe;
use super::records::Records;
use super::sponsors::Sponsors;
use crate::broker::Broker;
use crate::faults;
use crate::source::Sources;

/// How long a sandbox outlasts the build's time, to hand over what it has made.
const EXPORT_TIME: Duration = Duration::from_mins(10);
/// Far beyond any build, and small enough to add to a clock.
const LONGEST_BUILD: Duration = Duration::from_hours(24);

/// What all builds share.
pub(super) struct Facilities {
    pub(super) config: LiveConfig,
    pub(super) backend: Backend,
    pub(super) broker: Broker,
    pub(super) sources: Arc<Sources>,
    pub(super) layers: LayerStore,
    pub(super) records: Records,
    pub(super) turns: Arc<Semaphore>,
}

pub(super) struct Workshop<'a> {
    pub(super) facilities: &'a Facilities,
    pub(super) recipe: &'a Recipe,
    sponsors: Sponsors,
    progress: watch::Sender<Option<String>>,
    /// Taken at the first stage that is not in the cache, with the time by which all must be done.
    turn: OnceCell<(OwnedSemaphorePermit, Instant)>,
}

/// Why a build goes no further.
pub(super) enum Stop {
    Failed(Failure),
    /// `airlock image build` made the image, so it has an environment, and holds what was compiled
    /// from source.
    OwnImage,
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// What a stage's steps came to.
#[derive(Default)]
pub(super) struct Ran {
    pub(super) report: Report,
    pub(super) failures: Vec<Failure>,
    /// The end of each step's output.
    pub(super) output: String,
}

impl<'a> Workshop<'a> {
    pub(super) fn new(
        facilities: &'a Facilities,
        recipe: &'a Recipe,
        sponsors: Sponsors,
        progress: watch::Sender<Option<String>>,
    ) -> Self {
        Self { facilities, recipe, sponsors, progress, turn: OnceCell::new() }
    }

    /// Waits for the build's turn, unless it has it.
    pub(super) async fn open(&self, step: &str) -> Result<(), Stop> {
        let time = self.recipe.limits.time.min(LONGEST_BUILD);
        let take_turn = || async {
            if self.image_has_record().await.map_err(|fault| Failure::of_fault(step, &fault))? {
                return Err(Stop::OwnImage);
            }
            if self.facilities.turns.available_permits() == 0 {
                self.announce("wait for other builds");
            }
            match timeout(time, Arc::clone(&self.facilities.turns).acquire_owned()).await {
                Ok(Ok(permit)) => Ok((permit, Instant::now() + time)),
                _ => Err(Failure::outage(step, "the runner was busy with other builds").into()),
            }
        };
        self.turn.get_or_try_init(take_turn).await.map(drop)
    }

    pub(super) fn time_left(&self) -> Duration {
        let left = |(_, end): &(_, Instant)| end.saturating_duration_since(Instant::now());
        self.turn.get().map_or(self.recipe.limits.time.min(LONGEST_BUILD), left)
    }

    pub(super) fn announce(&self, step: &str) {
        tracing::info!(step, "making an environment");
        self.progress.send_replace(Some(step.to_owned()));
    }

    /// Blames the step under way.
    pub(super) fn failure(&self, fault: &Fault) -> Failure {
        Failure::of_fault(self.progress.borrow().as_deref().unwrap_or_default(), fault)
    }

    /// A sandbox with the reviewed commit's source, and so with no way out.
    pub(super) async fn offline_sandbox(
        &self,
        layers: &Layers,
        building: Option<Slot>,
    ) -> Result<Sandbox, Fault> {
        let Facilities { config, sources, .. } = self.facilities;
        let mut source = loop {
            let sponsor = self.sponsors.first(config).await;
            let (token, repo) = (sponsor.token(), self.recipe.repo);
            let largest = self.recipe.spec.limits.workspace_bytes;
            let kept = config.get().sandbox.source_cache.bytes;
            match sources.fetch_reviewed(&token, repo, &sponsor.commit, largest, kept).await {
                Err(_) if sponsor.has_left() => {}
                fetched => break fetched?,
            }
        };
        let sandbox = self.start(layers.clone(), building).await?;
        source.load_into(&sandbox).await?;
        for (path, content) in &self.recipe.overlay {
            sandbox.put_file(path, content, false).await.map_err(faults::of_sandbox)?;
        }
        Ok(sandbox)
    }

    pub(super) async fn run_offline(
        &self,
        sandbox: &Sandbox,
        steps: &[Step],
    ) -> Result<Ran, Fault> {
        let mut ran = Ran::default();
        for step in steps {
            self.announce(&step.name);
            let outcome = sandbox.run_step(step.argv(), "", self.time_left()).await;
            let outcome = outcome.map_err(faults::of_sandbox)?;
            let failure = || Failure::of_output(&step.name, &outcome.tail);
            if !self.note(&mut ran, step, &outcome.tail, (!outcome.ok).then(failure)) {
                break;
            }
        }
        Ok(ran)
    }

    /// Whether there is time for another step, which may be another project's.
    fn note(&self, ran: &mut Ran, step: &Step, output: &str, failure: Option<Failure>) -> bool {
        let known = ran.report.problems.len();
        ran.report.read(output);
        for problem in &mut ran.report.problems[known..] {
            *problem = format!("In the step \"{}\": {problem}", step.name);
        }
        ran.output.extend([output, "\n"]);
        let Some(failure) = failure else { return true };
        let redactor = airlock_redact::Redactor::default();
        tracing::warn!(step = step.name, output = %redactor.redact(output), "a step failed");
        let has_time = !self.time_left().is_zero();
        ran.failures.push(if has_time { failure } else { Failure::out_of_time(&step.name) });
        has_time
    }

    async fn start(&self, layers: Layers, building: Option<Slot>) -> Result<Sandbox, Fault> {
        let deadline = self.time_left() + EXPORT_TIME;
        let mut spec = Spec { deadline, layers, ..self.recipe.spec.clone() };
        if let Some(slot) = building {
            spec = spec.for_building(slot, self.recipe.limits.layer.bytes);
        }
        // Boxed, as are the stages: nested, these futures outgrow a thread's stack.
        Box::pin(self.facilities.backend.start(&spec)).await.map_err(faults::of_sandbox)
    }

    /// Whether the back end can start a sandbox with these layers.
    pub(super) async fn can_show(&self, layers: &Layers) -> bool {
        layers.is_empty() || self.start(layers.clone(), None).await.is_ok()
    }

    async fn image_has_record(&self) -> Result<bool, Fault> {
        let sandbox = self.start(Layers::new(), None).await?;
        Ok(sandbox.image_record().await.map_err(faults::of_sandbox)?.is_some())
    }
}

pub(super) fn export_failed(error: Error) -> Fault {
    let Error::Failed(why) = &error else { return faults::of_sandbox(error) };
    let message = format!("{why}. See `sandbox.environments.layer` and the runner's disk.");
    Fault::refused(ErrorCode::WorkspaceFailed, message)
}
