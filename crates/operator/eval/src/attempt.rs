//! One run of a model, or of the oracle, on a task.

use airlock_command::output::Output;
use airlock_domain::{Money, StopReason, Usage};
use airlock_report::Outcome;
use airlock_simulator::model::{self, Step};
use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::bench::{Bench, Player};
use crate::contender::Contender;
use crate::git::{self, Objects};
use crate::task::Task;

/// `finish` comes back once for each of: a failing old test, a missing new one, an instruction file.
const ORACLE_FINISHES: usize = 4;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) stop_reason: StopReason,
    /// Why there was no pull request.
    pub(crate) detail: String,
    pub(crate) calls: u64,
    pub(crate) tokens: u64,
    pub(crate) cost: Money,
    /// Of the pull request, or empty.
    pub(crate) patch: String,
}

impl Attempt {
    pub(crate) async fn make(
        bench: &mut Bench,
        objects: &Objects,
        contender: &Contender,
        task: &Task,
        output: &Output,
    ) -> Result<Self> {
        bench.seat(Player::Contender(contender)).await?;
        if let (None, Some(solution)) = (&contender.model, &task.solution) {
            bench
                .demo
                .model
                .script(oracle(&objects.patch(&task.base_tree, &solution.fixed).await?));
        }
        let rest = task.request.strip_prefix(task.title());
        // A first line that is too long for a title stays whole in the body.
        let is_whole = |rest: &&str| rest.lines().next().is_none_or(|end| end.trim().is_empty());
        let body = rest.filter(is_whole).unwrap_or(&task.request);
        let run = bench.ask(task.title(), body.trim(), output).await?;
        let (patch, detail) = match run.outcome {
            Some(Outcome::Published(published)) => {
                let (repository, head) = (bench.demo.repo.path(), published.commit.to_string());
                (git::patch(&repository, task.base.as_str(), &head).await?, String::new())
            }
            Some(Outcome::Dropped(dropped)) => (String::new(), dropped.message),
            _ => (String::new(), run.detail),
        };
        let usage = Usage {
            input: run.input_tokens,
            output: run.output_tokens,
            cache_read: run.cache_read_tokens,
            cache_write: run.cache_write_tokens,
        };
        Ok(Self {
            stop_reason: run.stop_reason.context("the run has not ended")?,
            detail,
            calls: run.calls,
            tokens: if contender.model.is_some() { usage.weighted() } else { 0 },
            cost: Money { micros: run.cost_micros.unwrap_or_default() },
            patch,
        })
    }

    /// The model never got to work, as with a wrong key.
    pub(crate) fn never_began(&self) -> bool {
        is_fault(self.stop_reason) && self.tokens == 0
    }
}

/// Whether a run that ends so says more about the set-up than about the model.
pub(crate) fn is_fault(reason: StopReason) -> bool {
    use StopReason::{CannotPublish, HookDenied, ModelError, SandboxError, WorkerLost};
    matches!(reason, ModelError | SandboxError | CannotPublish | HookDenied | WorkerLost)
}

/// Applies the real change to the code. The real tests are laid over it when it is scored.
fn oracle(patch: &str) -> Vec<Step> {
    let apply = json!({"argv": ["git", "apply", "--whitespace=nowarn"], "stdin": patch});
    let finish = json!({"title": "Apply the real fix", "summary": "The oracle played it."});
    let finishes = vec![Step::call("finish", finish); ORACLE_FINISHES];
    let steps = [Step::call("run", apply)].into_iter().chain(finishes);
    steps
        .map(|step| step.with_usage(model::Usage { input: 1, output: 1, ..Default::default() }))
        .collect()
}
