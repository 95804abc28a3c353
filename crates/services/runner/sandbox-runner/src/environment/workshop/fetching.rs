//! The steps that download, each in a sandbox that has a tunnel to broker and no source.

use std::collections::BTreeMap;
use std::time::Duration;

use airlock_environment::{Fetch, Report, Step, Tree};
use airlock_proto::Fault;
use airlock_sandbox::{Draft, FetchSandbox, Layers, Slot};

use super::{Ran, Workshop, export_failed};
use crate::environment::failure::Failure;
use crate::environment::sponsors::Sponsor;
use crate::faults;

/// Outside the layer, so that no task's sandbox has it.
const INSTALLER_FOLDER: &str = "/tmp/airlock-installer";
/// Broker may learn that a run has ended this much sooner than the runner does.
const LEASE_LAG: Duration = Duration::from_secs(2);

impl Workshop<'_> {
    /// Runs a stage that downloads. Broker ends its tunnel with the run whose grant opened it, so
    /// then it starts again for the next.
    pub(in crate::environment) async fn fetch(
        &self,
        stage: &Fetch,
        path: &[String],
        layers: &Layers,
        slot: Slot,
    ) -> Result<(Ran, Draft), Fault> {
        loop {
            let sponsor = self.sponsors.first(&self.facilities.config).await;
            let attempt = async {
                let mut sandbox = self.fetch_sandbox(&sponsor, path, layers, Some(slot)).await?;
                for (path, content) in &stage.files {
                    sandbox.put_file(path, content, false).await.map_err(faults::of_sandbox)?;
                }
                let ran = self.run_online(&mut sandbox, &stage.steps).await?;
                if !sandbox.is_connected() {
                    tokio::time::sleep(LEASE_LAG).await;
                }
                let draft = sandbox.export_layer(&self.facilities.layers).await;
                sandbox.kill().await;
                Ok((ran, draft.map_err(export_failed)?))
            };
            tokio::select! {
                biased;
                () = sponsor.leaves() => {}
                outcome = Box::pin(attempt) => return outcome,
            }
        }
    }

    /// Runs a stage that downloads and makes no layer, and reads `outputs` from its workspace. It is
    /// one run's own, and ends with that run.
    pub(in crate::environment) async fn fetch_files(
        &self,
        stage: &Fetch,
        path: &[String],
        layers: &Layers,
        outputs: &[&str],
    ) -> Result<(Ran, Vec<Option<Vec<u8>>>), Fault> {
        let sponsor = self.sponsors.first(&self.facilities.config).await;
        let mut sandbox = self.fetch_sandbox(&sponsor, path, layers, None).await?;
        for (path, content) in &stage.files {
            sandbox.put_file(path, content, false).await.map_err(faults::of_sandbox)?;
        }
        let ran = self.run_online(&mut sandbox, &stage.steps).await?;
        let mut files = Vec::new();
        for path in outputs {
            let content = sandbox.get_file(path, Tree::MAX_FILE_BYTES).await;
            files.push(content.map_err(faults::of_sandbox)?);
        }
        sandbox.kill().await;
        Ok((ran, files))
    }

    /// A sandbox that can download. It has neither source nor the layer that is made from it.
    async fn fetch_sandbox(
        &self,
        sponsor: &Sponsor,
        path: &[String],
        layers: &Layers,
        building: Option<Slot>,
    ) -> Result<FetchSandbox, Fault> {
        let broker = &self.facilities.broker;
        let installer = match building {
            Some(Slot::Tools) => Some(broker.micromamba(&sponsor.token()).await?),
            _ => None,
        };
        let mut layers = layers.clone();
        layers.remove(&Slot::Warm);
        let sandbox = self.start(layers, building).await?;
        let sandbox = broker.fetch_sandbox(&sponsor.token(), sandbox).await?;
        let path = Vec::from_iter([INSTALLER_FOLDER.to_owned()].into_iter().chain(path.to_vec()));
        let variables = BTreeMap::from([("PATH".to_owned(), path.join(":"))]);
        sandbox.set_variables(&variables).await.map_err(faults::of_sandbox)?;
        if let Some(program) = installer {
            let path = format!("{INSTALLER_FOLDER}/micromamba");
            sandbox.put_file(&path, &program, true).await.map_err(faults::of_sandbox)?;
        }
        Ok(sandbox)
    }

    async fn run_online(&self, sandbox: &mut FetchSandbox, steps: &[Step]) -> Result<Ran, Fault> {
        let mut ran = Ran::default();
        for step in steps {
            self.announce(&step.name);
            let outcome = sandbox.run_step(step.argv(), "", self.time_left()).await;
            let (outcome, refusals) =
                (outcome.map_err(faults::of_sandbox)?, sandbox.take_failures());
            // A recipe may go on without a package, which is a failure if its host was out of reach.
            let mut report = Report::default();
            report.read(&outcome.tail);
            let has_failed = !outcome.ok || !(refusals.is_empty() || report.problems.is_empty());
            let failure = || Failure::of_download(&step.name, &outcome.tail, &refusals);
            if !self.note(&mut ran, step, &outcome.tail, has_failed.then(failure)) {
                break;
            }
        }
        Ok(ran)
    }
}
