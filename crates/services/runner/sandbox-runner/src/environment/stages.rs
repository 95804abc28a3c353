//! Goes through a plan's stages. Each is taken from the cache, or else run and kept there.

use airlock_domain::Digest;
use airlock_environment::{Discovered, Fetch, Offline, Plan, Report, Step};
use airlock_proto::Fault;
use airlock_sandbox::{Draft, Layer, Layers, Slot};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::failure::{self, Failure};
use super::workshop::{Ran, Stop, Workshop, export_failed};
use super::{Environment, trial};
use crate::{faults, provision};

const MAX_PROBLEMS: usize = 10;

pub(super) struct Made {
    pub(super) environment: Environment,
    pub(super) failures: Vec<Failure>,
}

/// What is kept with a layer.
#[derive(Default, Serialize, Deserialize)]
struct LayerRecord {
    report: Report,
    /// No step failed. Any other layer serves only the build that made it.
    is_complete: bool,
}

struct Stages<'a> {
    workshop: &'a Workshop<'a>,
    plan: Plan,
    environment: Environment,
    failures: Vec<Failure>,
    /// What recipes and trials said that no retry would change.
    remarks: Vec<String>,
}

/// Stops at the first stage that leaves no layer, with those that there are.
pub(super) async fn make(workshop: &Workshop<'_>, plan: Plan, digest: Digest) -> Made {
    let environment = Environment { digest: Some(digest), ..Environment::default() };
    let mut stages = Stages { workshop, plan, environment, failures: vec![], remarks: vec![] };
    let ending = stages.run().await;
    let Stages { plan, mut environment, mut failures, remarks, .. } = stages;
    match ending {
        Ok(()) => {}
        Err(Stop::Failed(failure)) => failures.push(failure),
        Err(Stop::OwnImage) => {
            return Made { environment: Environment::default(), failures: vec![] };
        }
    }
    let remarks = plan.problems.iter().chain(&remarks).map(|remark| failure::one_line(remark));
    let problems = failures.iter().map(ToString::to_string).chain(remarks);
    environment.problems = problems.take(MAX_PROBLEMS).collect();
    environment.built = workshop.has_worked() && failures.is_empty();
    Made { environment, failures }
}

/// Only the first stage.
pub(super) async fn tools(workshop: &Workshop<'_>, plan: Plan) -> Result<Layers, Stop> {
    let environment = Environment::default();
    let mut stages = Stages { workshop, plan, environment, failures: vec![], remarks: vec![] };
    stages.tools().await?;
    Ok(stages.environment.layers)
}

impl Stages<'_> {
    async fn run(&mut self) -> Result<(), Stop> {
        let recipe = self.workshop.recipe;
        self.tools().await?;
        self.take_settings_from_plan();
        if let Some(discovery) = self.plan.discovery.clone() {
            self.plan = recipe.plan(&self.discover(&discovery).await?);
            self.take_settings_from_plan();
        }
        if let Some(deps) = self.plan.deps.clone() {
            let key = recipe.fetched_key(&deps.digest, &self.environment.layers);
            self.fetch(Slot::Deps, &key, &deps).await?;
        }
        if let Some(warm) = self.plan.warm.clone() {
            self.warm(&warm).await?;
        }
        self.try_commands().await
    }

    async fn tools(&mut self) -> Result<(), Stop> {
        match self.plan.tools.clone() {
            Some(tools) => self.fetch(Slot::Tools, &tools.digest, &tools).await,
            None => Ok(()),
        }
    }

    fn take_settings_from_plan(&mut self) {
        self.environment.variables = self.workshop.recipe.variables(&self.plan);
        self.environment.prepare.clone_from(&self.plan.prepare);
    }

    async fn fetch(&mut self, slot: Slot, key: &Digest, stage: &Fetch) -> Result<(), Stop> {
        let (workshop, path, below) =
            (self.workshop, self.plan.path.clone(), self.environment.layers.clone());
        self.layer(
            slot,
            key,
            first_name(&stage.steps),
            Box::pin(workshop.fetch(stage, &path, &below, slot)),
        )
        .await
    }

    async fn warm(&mut self, stage: &Offline) -> Result<(), Stop> {
        let (workshop, so_far) = (self.workshop, self.environment.clone());
        let key = workshop.recipe.source_key(&stage.digest, &so_far.layers);
        let build = async {
            let sandbox = workshop.offline_sandbox(&so_far.layers, Some(Slot::Warm)).await?;
            so_far.install_in(&sandbox, workshop.time_left()).await.map_err(faults::of_sandbox)?;
            let ran = workshop.run_offline(&sandbox, &stage.steps).await?;
            let draft = sandbox.export_layer(&workshop.facilities.layers).await;
            sandbox.kill().await;
            Ok((ran, draft.map_err(export_failed)?))
        };
        self.layer(Slot::Warm, &key, first_name(&stage.steps), Box::pin(build)).await
    }

    /// Adds the layer under `key`. `build` runs only if the cache lacks it.
    async fn layer(
        &mut self,
        slot: Slot,
        key: &Digest,
        name: &str,
        build: impl Future<Output = Result<(Ran, Draft), Fault>>,
    ) -> Result<(), Stop> {
        let (layer, record) = match self.cached(key).await {
            Some(found) => found,
            None => self.build_once(key, name, build).await?,
        };
        self.environment.layers.insert(slot, layer);
        self.environment.toolchains.extend(record.report.installed);
        self.remarks.extend(record.report.problems);
        Ok(())
    }

    async fn cached(&self, key: &Digest) -> Option<(Layer, LayerRecord)> {
        let layer = self.workshop.facilities.layers.get(key).await?;
        let record: LayerRecord = serde_json::from_str(layer.record()).ok()?;
        record.is_complete.then_some((layer, record))
    }

    /// Another repository's build, or another runner's, may be making the same layer.
    async fn build_once(
        &mut self,
        key: &Digest,
        name: &str,
        build: impl Future<Output = Result<(Ran, Draft), Fault>>,
    ) -> Result<(Layer, LayerRecord), Stop> {
        let (workshop, store) = (self.workshop, &self.workshop.facilities.layers);
        let disk_failed = |error: std::io::Error| {
            Failure::outage(name, format_args!("the runner cannot use its `paths.cache`: {error}"))
        };
        workshop.open(name).await?;
        workshop.announce(name);
        let locked = timeout(workshop.time_left(), store.lock(key)).await;
        let _lock = locked.map_err(|_| Failure::out_of_time(name))?.map_err(disk_failed)?;
        if let Some(found) = self.cached(key).await {
            return Ok(found);
        }
        let (ran, draft) = build.await.map_err(|fault| workshop.failure(&fault))?;
        let record = LayerRecord { report: ran.report, is_complete: ran.failures.is_empty() };
        self.failures.extend(ran.failures);
        let text = serde_json::to_string(&record).unwrap_or_default();
        let layer = draft.keep(key, text).await.map_err(disk_failed)?;
        store.trim(workshop.recipe.limits.cache.bytes, &workshop.facilities.backend).await;
        Ok((layer, record))
    }

    /// Asks build scripts for their dependencies, where they can reach nothing.
    async fn discover(&mut self, stage: &Offline) -> Result<Discovered, Stop> {
        let (workshop, so_far, name) = (self.workshop, &self.environment, first_name(&stage.steps));
        let key = workshop.recipe.source_key(&stage.digest, &so_far.layers);
        if let Some((output, report)) = workshop.facilities.records.get::<(String, Report)>(&key) {
            self.remarks.extend(report.problems);
            return Ok(Discovered::parse(&output));
        }
        workshop.open(name).await?;
        workshop.announce(name);
        let ran = async {
            let sandbox = workshop.offline_sandbox(&so_far.layers, None).await?;
            sandbox.set_variables(&so_far.variables).await.map_err(faults::of_sandbox)?;
            workshop.run_offline(&sandbox, &stage.steps).await
        };
        let ran = Box::pin(ran).await.map_err(|fault| workshop.failure(&fault))?;
        if ran.failures.is_empty() {
            workshop.facilities.records.put(&key, &(&ran.output, &ran.report));
        }
        self.failures.extend(ran.failures);
        self.remarks.extend(ran.report.problems);
        Ok(Discovered::parse(&ran.output))
    }

    async fn try_commands(&mut self) -> Result<(), Stop> {
        const NAME: &str = "try the project's commands";
        let (workshop, so_far) = (self.workshop, &self.environment);
        let (recipe, records) = (workshop.recipe, &workshop.facilities.records);
        let key = recipe.trial_key(&self.plan, &so_far.layers);
        let mut trials: Vec<_> = records.get(&key).unwrap_or_default();
        if trial::next(&self.plan, &recipe.profile, &trials).is_some() {
            workshop.open(NAME).await?;
            workshop.announce(NAME);
            let tried = async {
                let sandbox = workshop.offline_sandbox(&so_far.layers, None).await?;
                provision::provision(&sandbox, &recipe.profile, so_far, workshop.time_left())
                    .await?;
                trial::run(workshop, &sandbox, &self.plan, &mut trials).await
            };
            Box::pin(tried).await.map_err(|fault| workshop.failure(&fault))?;
            // A command that the build's own limit cut short was not too slow.
            if workshop.time_left().is_zero() {
                return Err(Failure::out_of_time(NAME).into());
            }
            records.put(&key, &trials);
        }
        let chosen = trial::choose(&self.plan, &trials);
        (self.environment.verify, self.environment.format) = (chosen.verify, chosen.format);
        self.remarks.extend(chosen.problems);
        Ok(())
    }
}

/// A stage is named after its first step until that starts.
pub(super) fn first_name(steps: &[Step]) -> &str {
    steps.first().map_or("make the environment", |step| &step.name)
}
