//! One run's sandbox, and the answer to each request about it.

use airlock_domain::Digest;
use airlock_proto::v1::session_request::{self, Action, Open};
use airlock_proto::v1::session_response::{
    Observation, Opened, Proposed, Result as Answer, Workspace,
};
use airlock_proto::{Fault, MAX_BUNDLE_BYTES};
use airlock_sandbox::{Bundle, Error, Outcome, Sandbox};

use crate::calls::{self, Ruling};
use crate::verify::Verifier;
use crate::workshop::Workshop;
use crate::{faults, notes};

pub(crate) struct Session<'a> {
    workshop: &'a Workshop<'a>,
    sandbox: Sandbox,
    /// The command that a person approved, until it has been run.
    approved: Option<Digest>,
    verifier: Verifier,
}

impl<'a> Session<'a> {
    pub(crate) async fn open(workshop: &'a Workshop<'a>, open: &Open) -> Result<Self, Fault> {
        let (sandbox, mut source) = workshop.start_and_fetch(&open.grant).await?;
        source.load_into(&sandbox).await?;
        if !open.workspace.is_empty() {
            sandbox.restore(&open.workspace[..]).await.map_err(faults::of_sandbox)?;
        }
        let approved = workshop.grant.approved_command.clone();
        Ok(Self { workshop, sandbox, approved, verifier: Verifier::default() })
    }

    pub(crate) async fn introduction(&self) -> Result<Opened, Fault> {
        let found = self.sandbox.instructions().await.map_err(faults::of_sandbox)?;
        let command_time = self.workshop.grant.command_time;
        let notes = notes::for_model(&self.workshop.profile()?, command_time, found.as_ref());
        let (instructions_path, instructions) =
            found.map(|found| (found.path, found.text)).unwrap_or_default();
        Ok(Opened { instructions_path, instructions, notes })
    }

    pub(crate) async fn answer(&mut self, action: Action) -> Result<Answer, Fault> {
        match action {
            Action::Open(_) => Err(Fault::invalid("The session is open already.")),
            Action::Tool(call) => self.tool(&call).await,
            Action::Snapshot(_) => match self.sandbox.bundle(MAX_BUNDLE_BYTES).await {
                Ok(bundle) => Ok(Answer::Workspace(workspace(bundle))),
                Err(error) => to_mend(error),
            },
            Action::Propose(propose) => self.propose(&propose.grant).await,
        }
    }

    /// Returns once the sandbox is gone.
    pub(crate) async fn close(self) {
        self.sandbox.kill().await;
    }

    async fn tool(&mut self, call: &session_request::Tool) -> Result<Answer, Fault> {
        let grant = self.workshop.grant;
        let longest = grant.command_time.min(self.workshop.time_left());
        let tool = match calls::rule_on(call, &self.workshop.profile()?, longest) {
            Ruling::Run(tool) => tool,
            Ruling::Refuse(observation) => return Ok(Answer::Observation(observation)),
            Ruling::Ask(command, tool) => {
                match self.approved.take_if(|approved| *approved == command.digest(grant.run)) {
                    Some(_) => tool,
                    None => return Ok(Answer::Ask(command)),
                }
            }
        };
        let Outcome { ok, output } = self.sandbox.tool(&tool).await.map_err(faults::of_sandbox)?;
        Ok(Answer::Observation(Observation { ok, output, denied: false }))
    }

    async fn propose(&mut self, grant: &str) -> Result<Answer, Fault> {
        let bundle = match self.sandbox.bundle(MAX_BUNDLE_BYTES).await {
            Ok(bundle) => bundle,
            Err(error) => return to_mend(error),
        };
        let verifications = match &bundle {
            Some(bundle) => {
                self.verifier.verify(self.workshop, grant, &self.sandbox, bundle).await?
            }
            None => Vec::new(),
        };
        Ok(Answer::Proposed(Proposed { workspace: Some(workspace(bundle)), verifications }))
    }
}

fn workspace(bundle: Option<Bundle>) -> Workspace {
    let parts = bundle.map(|bundle| (bundle.bytes.into(), bundle.change.tree.to_string()));
    let (bundle, tree) = parts.unwrap_or_default();
    Workspace { bundle, tree }
}

fn to_mend(error: Error) -> Result<Answer, Fault> {
    if !error.sandbox_survives() {
        return Err(faults::of_sandbox(error));
    }
    let output = format!("The changed files could not be collected: {error}.");
    Ok(Answer::Observation(Observation { ok: false, output, denied: false }))
}
