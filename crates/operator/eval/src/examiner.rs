//! Runs tests in a fresh sandbox, by playing the model's part in an ordinary run. So they run with
//! the environment, the services and the containment that a task has.

use std::time::Duration;

use airlock_command::output::Output;
use airlock_domain::{Digest, TreeId, text};
use airlock_simulator::model::{Request, Step, ToolResult, Usage};
use airlock_suites::{Captured, Ending, Invocation, REPORT};
use anyhow::{Context as _, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};

use crate::bench::Bench;
use crate::git::Objects;
use crate::process;

const SCRIPT: &str = "/tmp/airlock-eval/examine";
/// Of the output, and of each report.
const MAX_CAPTURE_BYTES: usize = 16 << 20;
/// About 8 kB, which a tool's result shows whole.
const LINES_A_CALL: usize = 100;
/// What a conversation has room for, several times over.
const MAX_PACKED_LINES: usize = 10_000;
const MAX_PATCH_BYTES: usize = 1 << 20;

/// A call to the model, and where its answer goes.
type Turn = (Request, oneshot::Sender<Step>);

pub(crate) struct Examiner<'a> {
    objects: &'a Objects,
    turns: mpsc::Receiver<Turn>,
    reply: Option<oneshot::Sender<Step>>,
    /// What the sandbox's files are now.
    tree: TreeId,
    command_time: Duration,
}

/// Lets `work` use a sandbox at the repository's latest commit, whose tree is `base`. The examiner
/// must be seated. The inner error is about this sandbox, and the outer one about the whole bench.
/// With the result come the environment's problems.
pub(crate) async fn examine<T>(
    bench: &Bench,
    objects: &Objects,
    base: &TreeId,
    output: &Output,
    work: impl AsyncFnOnce(&mut Examiner<'_>) -> Result<T>,
) -> Result<(Result<T>, Vec<String>)> {
    let (sender, turns) = mpsc::channel(1);
    let title = format!("Examination {}", Digest::of(base.as_str()).code());
    bench.demo.model.drive(&title, move |request| {
        let (sender, (reply, step)) = (sender.clone(), oneshot::channel());
        async move {
            _ = sender.send((request, reply)).await;
            step.await.unwrap_or_else(|_| Step::text("The tests have been run."))
        }
    });
    let command_time = bench.demo.stack.config().policy.run.command_time;
    let working = async {
        let mut examiner =
            Examiner { objects, turns, reply: None, tree: base.clone(), command_time };
        examiner.begin().await?;
        work(&mut examiner).await
    };
    let mut running = std::pin::pin!(bench.ask(&title, "Run the tests.", output));
    let found = tokio::select! {
        found = working => found,
        run = &mut running => {
            let run = run?;
            let reason = run.stop_reason.map(|reason| reason.to_string()).unwrap_or_default();
            let error = anyhow!("the run of the tests ended as {reason}. {}", run.detail);
            return if run.calls == 0 { Err(error) } else { Ok((Err(error), Vec::new())) };
        }
    };
    Ok((found, running.await?.environment.map(|it| it.problems).unwrap_or_default()))
}

impl Examiner<'_> {
    async fn begin(&mut self) -> Result<()> {
        self.reply = self.turns.recv().await.map(|(_, reply)| reply);
        let install = ["install", "-D", "/dev/stdin", SCRIPT];
        let call = json!({"argv": install, "stdin": include_str!("examine.sh")});
        succeeded(self.calls([call]).await?).map(drop)
    }

    /// Makes the sandbox's files those of `tree`.
    pub(crate) async fn switch_to(&mut self, tree: &TreeId) -> Result<()> {
        let patch = self.objects.patch(&self.tree, tree).await?;
        ensure!(patch.len() <= MAX_PATCH_BYTES, "the change and its tests are over 1 MiB");
        if !patch.is_empty() {
            let call = json!({"argv": [SCRIPT, "apply"], "stdin": patch});
            succeeded(self.calls([call]).await?).context("the files could not be changed")?;
        }
        self.tree = tree.clone();
        Ok(())
    }

    /// A file outside the workspace whose path ends as `path` does, and that has all of `lines`.
    pub(crate) async fn installed_copy(
        &mut self,
        path: &str,
        lines: &[&str],
    ) -> Result<Option<String>> {
        let last_two = path.rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..]);
        let ending =
            last_two.strip_prefix("src/").filter(|_| path.ends_with(".py")).unwrap_or(last_two);
        let argv = [SCRIPT, "installed", &format!("*/{ending}")];
        let found = succeeded(
            self.calls([json!({"argv": argv, "stdin": lines.join("\n") + "\n"})]).await?,
        )?;
        Ok(found.into_iter().next())
    }

    pub(crate) async fn run(&mut self, tests: &Invocation) -> Result<Captured> {
        let program = tests.argv.iter().map(String::as_str);
        let argv: Vec<_> = [SCRIPT, "test", REPORT].into_iter().chain(program).collect();
        let test = json!({"argv": argv, "timeout_seconds": self.command_time.as_secs()});
        let pack = json!({"argv": [SCRIPT, "pack", REPORT, MAX_CAPTURE_BYTES.to_string()]});
        // A run that timed out still has results.
        let packed = succeeded(self.calls([test, pack]).await?.into_iter().skip(1))?;
        let lines: usize = packed.concat().trim().parse().context("the results were not packed")?;
        ensure!(lines <= MAX_PACKED_LINES, "the tests print too much");

        let send = |first: usize| json!({"argv": [SCRIPT, "send", first.to_string(), (first + LINES_A_CALL - 1).to_string()]});
        let sent = succeeded(self.calls((1..=lines).step_by(LINES_A_CALL).map(send)).await?)?;
        let encoded: String = sent.iter().filter_map(|line| line.split(' ').nth(1)).collect();
        let zipped = BASE64_STANDARD.decode(encoded).context("the results were damaged")?;
        let unzipped = process::filter(Command::new("gzip").arg("-d"), &zipped).await?;
        Ok(unpack(&String::from_utf8_lossy(&unzipped)))
    }

    /// One turn, with these calls of `run`.
    async fn calls(&mut self, all: impl IntoIterator<Item = Value>) -> Result<Vec<ToolResult>> {
        let step = all.into_iter().fold(Step::default(), |step, call| step.and_call("run", call));
        let step = step.with_usage(Usage { input: 1, output: 1, ..Usage::default() });
        let sent = self.reply.take().and_then(|reply| reply.send(step).ok());
        sent.context("agent-loop hung up")?;
        let (request, reply) = self.turns.recv().await.context("the simulator has stopped")?;
        self.reply = Some(reply);
        ensure!(request.turn() > 0, "the tests print too much");
        Ok(request.last_results().into_iter().cloned().collect())
    }
}

/// The marked lines of these results, unless one is a failure.
fn succeeded(results: impl IntoIterator<Item = ToolResult>) -> Result<Vec<String>> {
    let mut marked = Vec::new();
    for ToolResult { text: output, is_error, .. } in results {
        if is_error {
            bail!("{}", text::tail(output.trim(), 300));
        }
        marked.extend(output.lines().filter_map(|line| line.strip_prefix('@')).map(str::to_owned));
    }
    Ok(marked)
}

fn unpack(packed: &str) -> Captured {
    let mut parts = packed.split('\0');
    let ending = match parts.next().unwrap_or_default().trim() {
        "" => Ending::TimedOut,
        "0" => Ending::Succeeded,
        _ => Ending::Failed,
    };
    let is_cut = parts.clone().any(|part| part.len() >= MAX_CAPTURE_BYTES);
    let output = parts.next().unwrap_or_default().to_owned();
    Captured { ending, output, reports: parts.map(str::to_owned).collect(), is_cut }
}
