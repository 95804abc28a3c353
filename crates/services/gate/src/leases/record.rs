use airlock_domain::{StopReason, text};
use airlock_policy::budget::RunLimits;
use airlock_proto::v1::record_response::{Answer, Requeued};
use airlock_proto::v1::{self, StepOutcome};
use airlock_proto::Fault;
use airlock_store::Signal;
use airlock_store::audit::Entry;
use airlock_store::column::{self, count};
use serde_json::json;

use crate::context::{GATE, Gate, Result, Tx};
use crate::losses::Loss;
use crate::run::{Run, State, rows, wire_tally};
use crate::{grants, spend};

const MAX_STEPS: usize = 1_000;
const MAX_SHORTFALLS: usize = 10;
const MAX_ARGUMENT_BYTES: usize = 4_000;

/// A run that has just ended still takes its own worker's last record, so that no work and no cost is lost.
pub(crate) async fn record(gate: &Gate, request: v1::RecordRequest) -> Result<Answer> {
    let config = gate.config.get();
    let (mut tx, mut run) = super::lock_granted(gate, &config, &request.grant).await?;
    if matches!(run.state, State::Queued | State::Parked) {
        return Err(Fault::stale_epoch().into());
    }
    let before = run.clone();
    let policy = config.policy_of(run.thread.repo);
    let limits = policy.unwrap_or(&config.policy).run;

    let progress = request.progress.unwrap_or_default();
    let usage = progress.usage.unwrap_or_default().into();
    let mut added = run.absorb(progress.calls, usage, config.prices().as_ref());
    // A heartbeat says nothing of the call under way.
    if request.progress.is_some() {
        run.call_estimate = 0;
    }
    if let Some(loss) = Loss::of(request.restart()) {
        loss.tell(gate, &mut tx, &run).await?;
    }
    store_steps(gate, &mut tx, &mut run, &limits, &request.steps).await?;
    if let Some(checkpoint) = &request.checkpoint {
        super::checkpoint::store(&mut tx, run.id, checkpoint).await?;
        run.has_checkpoint = true;
    }

    if !request.sandbox_warnings.is_empty() {
        let bounded = |v1::SandboxWarning { kind, subject }| v1::SandboxWarning {
            kind,
            subject: text::head(&subject, 200).to_owned(),
        };
        run.sandbox_warnings =
            request.sandbox_warnings.into_iter().take(MAX_SHORTFALLS).map(bounded).collect();
    }
    if run.state == State::Running {
        match (policy, run.limit_reached(&limits, request.before_model_call)) {
            (None, _) => {
                run.end(StopReason::Stopped, "The repository is no longer in the configuration.")
            }
            (_, Some(reason)) => run.end(reason, ""),
            (_, None) => run.due_in(config.gate.lease),
        }
    }
    if run.state == State::Running && request.before_model_call {
        spend::add(&mut *tx, run.thread.repo, std::mem::take(&mut added)).await?;
        if spend::funded(&config, &mut *tx).await?.contains(&run.thread.repo) {
            run.call_estimate = request.call_estimate;
        } else {
            tracing::info!(task = %run.task, run = %run.id, "the day's budget is spent, so the run waits");
            let entry = Entry::new(GATE, "grant", "daily-budget").run(&run.task, run.id);
            gate.audit.write(&mut *tx, entry).await?;
            run.wait_for_budget();
        }
    }
    let answer = match run.stop_reason {
        Some(reason) => Answer::StopReason(reason.to_string()),
        None if run.state == State::Queued => Answer::Requeued(Requeued {}),
        None => Answer::Lease(grants::lease(&config, &limits, &run)?),
    };
    if (run.state != State::Running && run != before)
        || run.sandbox_warnings != before.sandbox_warnings
    {
        rows::transition(gate, &mut tx, &run).await?;
    } else {
        rows::save(&mut tx, &run).await?;
    }
    // Last, because every run of the repository wants this row.
    spend::add(&mut *tx, run.thread.repo, added).await?;
    tx.commit().await?;
    Ok(answer)
}

async fn store_steps(
    gate: &Gate,
    tx: &mut Tx,
    run: &mut Run,
    limits: &RunLimits,
    steps: &[v1::Step],
) -> Result<()> {
    if steps.len() > MAX_STEPS {
        return Err(Fault::invalid(format!("A record may hold {MAX_STEPS} steps at most.")).into());
    }
    let left = wire_tally(&limits.left(&run.spent()));
    for step in steps {
        let outcome = match step.outcome() {
            StepOutcome::Ok => "ok",
            StepOutcome::Denied => "denied",
            StepOutcome::Failed | StepOutcome::Unspecified => "failed",
        };
        if !run.count_step(step.number, step.outcome() == StepOutcome::Denied) {
            continue;
        }
        let (tool, arguments) =
            (text::head(&step.tool, 80), text::head(&step.arguments, MAX_ARGUMENT_BYTES));
        sqlx::query("insert into steps values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)")
            .bind(run.id.0)
            .bind(i64::from(step.number))
            .bind(column::text(tool))
            .bind(column::text(arguments))
            .bind(outcome)
            .bind(count(step.milliseconds))
            .bind(count(step.output_bytes))
            .bind(count(step.tokens))
            .bind(count(left.calls))
            .bind(count(left.tokens))
            .bind(left.cost_micros.map(count))
            .bind(count(left.milliseconds))
            .execute(&mut **tx)
            .await?;
        let details = json!({"step": step.number, "tool": tool, "arguments": arguments, "milliseconds": step.milliseconds});
        gate.audit
            .write(
                &mut **tx,
                Entry::new("model", "tool-call", outcome).run(&run.task, run.id).details(details),
            )
            .await?;
    }
    if !steps.is_empty() {
        Signal::Steps(run.id).send(&mut **tx).await?;
    }
    Ok(())
}
