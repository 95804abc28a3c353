//! What a sandbox is asked when an environment is made or used.

use std::collections::BTreeMap;
use std::time::Duration;

use airlock_domain::text;
use airlock_toolbox::layer::Slot;
use airlock_toolbox::{Outcome, Request, Response, Tool};
use tokio::time::Instant;

use super::{LONG_TIMEOUT, Sandbox};
use crate::channel::Data;
use crate::{Draft, Error, LayerStore, Spec};

const MAX_TAIL_BYTES: usize = 8 << 10;

/// The layer that a sandbox can write.
#[derive(Clone, Copy)]
pub(super) struct Building {
    slot: Slot,
    max_tar_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StepOutcome {
    pub ok: bool,
    pub timed_out: bool,
    /// The end of its output, and how it ended. The sandbox wrote it.
    pub tail: String,
}

pub(super) struct Step {
    pub(super) command: Tool,
    started: Instant,
}

impl Step {
    pub(super) fn start(argv: Vec<String>, folder: &str, time_limit: Duration) -> Self {
        let mut command = Tool::run(argv, time_limit);
        if let Tool::Run(run) = &mut command {
            run.cwd = (!folder.is_empty()).then(|| folder.to_owned());
        }
        Self { command, started: Instant::now() }
    }

    pub(super) fn end(&self, Outcome { ok, output }: Outcome) -> StepOutcome {
        let timed_out = !ok && self.started.elapsed() >= self.command.timeout();
        StepOutcome { ok, timed_out, tail: text::tail(&output, MAX_TAIL_BYTES).to_owned() }
    }
}

impl Sandbox {
    pub(crate) fn made_for(mut self, spec: &Spec) -> Self {
        let max_tar_bytes = spec.limits.max_tar_bytes();
        self.building = spec.building.map(|slot| Building { slot, max_tar_bytes });
        // That layer is made from source.
        self.holds_source = spec.layers.contains_key(&Slot::Warm).into();
        self
    }

    /// Gives these to every later command and service, in place of any that were set before. The
    /// value of `PATH` goes in front of the sandbox's own.
    pub async fn set_variables(&self, variables: &BTreeMap<String, String>) -> Result<(), Error> {
        self.command(Request::SetVariables(variables.clone()), Data::None).await
    }

    /// Makes or replaces a file, and its folders. A relative path is in the workspace.
    pub async fn put_file(
        &self,
        path: &str,
        mut content: &[u8],
        executable: bool,
    ) -> Result<(), Error> {
        let request = Request::PutFile { path: path.to_owned(), executable };
        self.command(request, Data::Send(&mut content)).await
    }

    /// A file in the workspace, if there is one. The sandbox wrote it.
    pub async fn get_file(&self, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>, Error> {
        let mut bytes = Vec::new();
        let request = Request::GetFile { path: path.to_owned(), max_bytes: max_bytes as u64 + 1 };
        let data = Data::Receive { into: &mut bytes, max: max_bytes };
        match self.link.request(request, data, LONG_TIMEOUT).await? {
            Response::Found(_) if bytes.len() > max_bytes => {
                Err(Error::Failed(format!("{path} is too large")))
            }
            Response::Found(found) => Ok(found.then_some(bytes)),
            _ => Err(self.wrong_answer().await),
        }
    }

    /// Runs a command in a folder of the workspace.
    pub async fn run_step(
        &self,
        argv: Vec<String>,
        folder: &str,
        time_limit: Duration,
    ) -> Result<StepOutcome, Error> {
        let step = Step::start(argv, folder, time_limit);
        Ok(step.end(self.tool(&step.command).await?))
    }

    /// Streams out the layer that it was started to build, and checks it.
    pub async fn export_layer(&self, store: &LayerStore) -> Result<Draft, Error> {
        let failed = |error| Error::Failed(format!("the layer cannot be stored: {error}"));
        let Some(Building { slot, max_tar_bytes }) = self.building else {
            return Err(Error::Failed("the sandbox has no writable layer".to_owned()));
        };
        let mut incoming = store.incoming().map_err(failed)?;
        let data = Data::Store { into: &mut incoming.file, room: max_tar_bytes };
        self.command(Request::ExportLayer(slot), data).await?;
        incoming.check().await.map_err(failed)
    }
}
