//! The model's commands on the base, in a sandbox of their own.

use airlock_proto::Fault;
use airlock_sandbox::{Outcome, Sandbox, Tool};
use airlock_toolbox::arguments::Run;

use crate::factory::SandboxFactory;
use crate::source::Source;

/// The sandbox is started for the first command, and kept for the next ones. Nothing in it is ever
/// proposed, and no result of a check comes from it.
pub(crate) struct OnBase {
    source: Source,
    sandbox: Option<Sandbox>,
}

impl OnBase {
    pub(crate) fn new(source: Source) -> Self {
        Self { source, sandbox: None }
    }

    /// The command must have passed the rules. The model's own sandbox outlives a loss of this one.
    pub(crate) async fn run(&mut self, factory: &SandboxFactory<'_>, run: Run) -> Outcome {
        // The model could not read the file that a brief result refers to.
        let tool = Tool::Run(Run { brief: false, ..run });
        self.try_run(factory, &tool).await.unwrap_or_else(|fault| Outcome {
            ok: false,
            output: format!("The command could not be run on the base. {fault}"),
        })
    }

    async fn try_run(
        &mut self,
        factory: &SandboxFactory<'_>,
        tool: &Tool,
    ) -> Result<Outcome, Fault> {
        let sandbox = match self.sandbox.take() {
            Some(sandbox) => sandbox,
            None => factory.fresh(&mut self.source, None).await?.0,
        };
        let outcome = sandbox.tool(tool).await.map_err(crate::faults::of_sandbox)?;
        self.sandbox = Some(sandbox);
        Ok(outcome)
    }

    /// Returns once the sandbox is gone. A run has room for only one beside its own.
    pub(crate) async fn close(&mut self) {
        if let Some(sandbox) = self.sandbox.take() {
            sandbox.kill().await;
        }
    }
}
