//! Goes through a plan's stages. Each is taken from the cache, or else run and kept there.

use std::time::SystemTime;

use airlock_domain::{CommitId, Digest};
use airlock_environment::{Discovered, Fetch, Offline, Plan, Report, Step};
use airlock_proto::Fault;
use airlock_sandbox::{Draft, Layers, Slot};
use tokio::time::timeout;

use super::failure::{self, Failure};
use super::kept::{Kept, LayerRecord};
use super::trial::Tried;
use super::workshop::{Ran, Stop, Workshop, export_failed};
use super::{Environment, trial};
use crate::{faults, provision};

const MAX_PROBLEMS: usize = 10;

pub(super) struct Made {
    pub(super) environment: Environment,
    pub(super) failures: Vec<Failure>,
}

struct Stages<'a> {
    workshop: &'a Workshop<'a>,
    plan: Plan,
    environment: Environment,
    failures: Vec<Failure>,
    /// What recipes and trials said, without failing.
    remarks: Vec<String>,
    /// Not all of it came from the cache.
    is_new: bool,
    /// A step passed, and left some out.
    lacks_packages: bool,
}

/// Stops at the first stage that leaves no layer, with those that there are.
pub(super) async fn make(workshop: &Workshop<'_>, plan: Plan, digest: Digest) -> Made {
    let mut stages = Stages::new(workshop, plan);
    stages.environment.digest = Some(digest);
    let ending = stages.run().await;
    let Stages { plan, mut environment, mut failures, remarks, is_new, lacks_packages, .. } =
        stages;
    match ending {
        Ok(()) => {}
        Err(Stop::Failed(failure)) => {
            failures.push(failure);
            // If the layers were the cause, they would keep the task's own sandbox from starting.
            if !Box::pin(workshop.can_show(&environment.layers)).await {
                let digest = environment.digest.take();
                environment = Environment { digest, ..Environment::default() };
            }
        }
        Err(Stop::OwnImage) => {
            return Made { environment: Environment::default(), failures: vec![] };
        }
    }
    let remarks = plan.problems.iter().chain(&remarks).map(|remark| failure::one_line(remark));
    let problems = failures.iter().map(ToString::to_string).chain(remarks);
    environment.problems = problems.take(MAX_PROBLEMS).collect();
    environment.built = is_new && failures.is_empty() && !lacks_packages;
    Made { environment, failures }
}

/// Only the first stage, with the first of its steps that failed.
pub(super) async fn tools(
    workshop: &Workshop<'_>,
    plan: Plan,
) -> Result<(Layers, Option<Failure>), Stop> {
    let mut stages = Stages::new(workshop, plan);
    stages.tools().await?;
    Ok((stages.environment.layers, stages.failures.into_iter().next()))
}

impl<'a> Stages<'a> {
    fn new(workshop: &'a Workshop<'a>, plan: Plan) -> Self {
        let (environment, failures, remarks) = Default::default();
        Self {
            workshop,
            plan,
            environment,
            failures,
            remarks,
            is_new: false,
            lacks_packages: false,
        }
    }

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
        let Kept { layer, record } = match self.cached(key).await {
            Some(kept) if !kept.record.is_due(SystemTime::now()) => kept,
            old => match (self.build_once(slot, key, name, build).await, old) {
                (Ok(kept), _) => kept,
                // An old layer with a gap is better than none. The failure delays the next try.
                (Err(Stop::Failed(failure)), Some(old)) => {
                    self.failures.push(failure);
                    old
                }
                (Err(stop), _) => return Err(stop),
            },
        };
        self.lacks_packages |= slot == Slot::Deps && !record.report.problems.is_empty();
        self.environment.layers.insert(slot, layer);
        self.environment.toolchains.extend(record.report.installed);
        self.remarks.extend(record.report.problems);
        Ok(())
    }

    async fn cached(&self, key: &Digest) -> Option<Kept> {
        self.workshop.facilities.layers.get(key).await.and_then(Kept::of)
    }

    /// Another repository's build, or another runner's, may be making the same layer.
    async fn build_once(
        &mut self,
        slot: Slot,
        key: &Digest,
        name: &str,
        build: impl Future<Output = Result<(Ran, Draft), Fault>>,
    ) -> Result<Kept, Stop> {
        let (workshop, store) = (self.workshop, &self.workshop.facilities.layers);
        let disk_failed = |error: std::io::Error| {
            Failure::outage(name, format_args!("the runner cannot use its `paths.cache`: {error}"))
        };
        workshop.open(name).await?;
        workshop.announce(name);
        let locked = timeout(workshop.time_left(), store.lock(key)).await;
        let _lock = locked.map_err(|_| Failure::out_of_time(name))?.map_err(disk_failed)?;
        self.is_new = true;
        let earlier = match self.cached(key).await {
            Some(kept) if !kept.record.is_due(SystemTime::now()) => return Ok(kept),
            old => old,
        };
        let (ran, draft) = build.await.map_err(|fault| workshop.failure(&fault))?;
        let is_complete = ran.failures.is_empty();
        self.failures.extend(ran.failures);
        let record = match earlier {
            // A failed attempt to fill a gap must not replace the layer that works.
            Some(old) if !is_complete => return Ok(old),
            old => {
                LayerRecord::new(slot, ran.report, is_complete, old.as_ref().map(|it| &it.record))
            }
        };
        let text = serde_json::to_string(&record).unwrap_or_default();
        let layer = draft.keep(key, text).await.map_err(disk_failed)?;
        store.trim(workshop.recipe.limits.cache.bytes, &workshop.facilities.backend).await;
        Ok(Kept { layer, record })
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
        let recorded = records.get::<(Option<CommitId>, Vec<Tried>)>(&key);
        let is_first_trial = recorded.is_none();
        let mut trials = match recorded {
            Some((commit, trials)) if commit == recipe.commit => trials,
            Some((_, trials)) => trial::without_dead_ends(&self.plan, trials),
            None => Vec::new(),
        };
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
            // After a failed step, they say nothing about the complete environment.
            if self.failures.is_empty() {
                records.put(&key, &(&recipe.commit, &trials));
            }
            self.is_new |= is_first_trial;
        }
        let chosen = trial::choose(&self.plan, &trials);
        (self.environment.verify, self.environment.formatters) = (chosen.verify, chosen.formatters);
        self.remarks.extend(chosen.problems);
        Ok(())
    }
}

/// A stage is named after its first step until that starts.
pub(super) fn first_name(steps: &[Step]) -> &str {
    steps.first().map_or("make the environment", |step| &step.name)
}
