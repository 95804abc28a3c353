//! Runs a plan in the same kinds of sandbox as a runner does, with a broker inside this process.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use airlock_broker::packages;
use airlock_command::output::Output;
use airlock_config::{Config, Profile};
use airlock_domain::{Digest, RepoId};
use airlock_environment::{Discovered, Fetch, Plan, Report, Settings, Step, Tree, plan};
use airlock_sandbox::{
    Backend, DockerOptions, Draft, FetchSandbox, LayerStore, Layers, Sandbox, Slot, Spec,
    StepOutcome, Toolbox, Tunnel,
};
use anyhow::{Result, bail};

use super::source::Pack;

/// Where a fetch sandbox gets micromamba, which stays out of the layer.
const INSTALLER: &str = "/tmp/.airlock/bin";

pub(super) struct Stages<'a> {
    config: Arc<Config>,
    repo: RepoId,
    backend: Backend,
    store: LayerStore,
    /// It has the layers that have been built so far.
    spec: Spec,
    pub(super) report: Report,
    output: &'a Output,
}

impl<'a> Stages<'a> {
    /// The layers are kept in `folder` until [`Stages::clean_up`].
    pub(super) async fn new(
        config: Arc<Config>,
        repo: RepoId,
        profile: &Profile,
        image: &str,
        folder: &Path,
        output: &'a Output,
    ) -> Result<Self> {
        let (host, runtime) = (config.sandbox.docker_host.clone(), config.sandbox.runtime.clone());
        let backend = Backend::docker(Toolbox::find()?, DockerOptions { host, runtime }).await?;
        let spec = Spec {
            image: image.to_owned(),
            deadline: config.sandbox.environments.time,
            ..Spec::of_profile(&config, profile, "image-build")?
        };
        let (store, report) = (LayerStore::at(folder)?, Report::default());
        Ok(Self { config, repo, backend, store, spec, report, output })
    }

    pub(super) fn layers(&self) -> &Layers {
        &self.spec.layers
    }

    /// Returns the plan that the layers were built by. A download that fails is an error. A step
    /// that fails on the source is only reported, since mending that may be a task's work.
    pub(super) async fn build(
        &mut self,
        tree: &Tree,
        settings: &Settings,
        source: &Path,
    ) -> Result<Plan> {
        let mut planned = plan(tree, settings, &Discovered::default());
        let pack = Pack::of(source).await?;
        if let Some(tools) = &planned.tools {
            self.fetch(Slot::Tools, tools, &planned).await?;
        }
        if let Some(discovery) = &planned.discovery {
            let sandbox = self.with_source(self.spec.clone(), &pack, &planned).await?;
            let said = self.run_offline(&sandbox, &discovery.steps).await?;
            sandbox.kill().await;
            planned = plan(tree, settings, &Discovered::parse(&said));
        }
        if let Some(deps) = &planned.deps {
            self.fetch(Slot::Deps, deps, &planned).await?;
        }
        if let Some(warm) = &planned.warm {
            let sandbox = self.with_source(self.building(Slot::Warm), &pack, &planned).await?;
            self.run_offline(&sandbox, &planned.prepare).await?;
            self.run_offline(&sandbox, &warm.steps).await?;
            let draft = sandbox.export_layer(&self.store).await?;
            sandbox.kill().await;
            self.keep(Slot::Warm, draft, &warm.digest).await?;
        }
        Ok(planned)
    }

    /// Removes the layers from the engine, which has them in the image by now.
    pub(super) async fn clean_up(mut self) {
        self.spec.layers.clear();
        self.store.trim(0, &self.backend).await;
    }

    async fn fetch(&mut self, slot: Slot, stage: &Fetch, planned: &Plan) -> Result<()> {
        let (requests, responses) = packages::in_process(Arc::clone(&self.config), Some(self.repo));
        let tunnel = Tunnel::open(requests, responses).await?;
        let sandbox = self.backend.start(&self.building(slot)).await?;
        let mut sandbox = FetchSandbox::new(sandbox, tunnel).await?;
        let draft = self.download(&mut sandbox, slot, stage, planned).await;
        sandbox.kill().await;
        self.keep(slot, draft?, &stage.digest).await
    }

    async fn download(
        &mut self,
        sandbox: &mut FetchSandbox,
        slot: Slot,
        stage: &Fetch,
        planned: &Plan,
    ) -> Result<Draft> {
        let mut path = planned.path.clone();
        if slot == Slot::Tools {
            let architecture = std::env::consts::ARCH;
            let program = packages::micromamba(&self.config, Some(self.repo), architecture).await?;
            sandbox.put_file(&format!("{INSTALLER}/micromamba"), &program, true).await?;
            path.push(INSTALLER.to_owned());
        }
        sandbox.set_variables(&BTreeMap::from([("PATH".to_owned(), path.join(":"))])).await?;
        for (name, content) in &stage.files {
            sandbox.put_file(name, content, false).await?;
        }
        for Step { name, run, folder } in &stage.steps {
            self.output.note(format!("Step: {name}"));
            let outcome = sandbox.run_step(run.clone(), folder, self.spec.deadline).await?;
            self.report.read(&outcome.tail);
            if !outcome.ok {
                let causes = [outcome.tail].into_iter().chain(sandbox.take_failures());
                bail!("the step \"{name}\" failed:\n{}", Vec::from_iter(causes).join("\n"));
            }
        }
        Ok(sandbox.export_layer(&self.store).await?)
    }

    async fn with_source(&self, spec: Spec, pack: &Pack, planned: &Plan) -> Result<Sandbox> {
        let sandbox = self.backend.start(&spec).await?;
        sandbox.load(&pack.commit, &[], pack.open().await?).await?;
        // As in the image, where the profile's variables win.
        let mut variables = planned.variables.clone();
        variables.retain(|name, _| !spec.env.contains_key(name));
        variables.insert("PATH".to_owned(), planned.path.join(":"));
        sandbox.set_variables(&variables).await?;
        Ok(sandbox)
    }

    /// Returns what the steps said.
    async fn run_offline(&mut self, sandbox: &Sandbox, steps: &[Step]) -> Result<String> {
        let mut said = String::new();
        for Step { name, run, folder } in steps {
            self.output.note(format!("Step: {name}"));
            let StepOutcome { ok, tail, .. } =
                sandbox.run_step(run.clone(), folder, self.spec.deadline).await?;
            self.report.read(&tail);
            if !ok {
                self.output.note(&tail);
                self.report.problems.push(format!("The step \"{name}\" failed."));
            }
            said = said + &tail + "\n";
        }
        Ok(said)
    }

    fn building(&self, slot: Slot) -> Spec {
        self.spec.clone().for_building(slot, self.config.sandbox.environments.layer.bytes)
    }

    async fn keep(&mut self, slot: Slot, draft: Draft, digest: &Digest) -> Result<()> {
        self.spec.layers.insert(slot, draft.keep(digest, String::new()).await?);
        Ok(())
    }
}
