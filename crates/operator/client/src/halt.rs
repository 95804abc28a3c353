//! `halt`, and the incident runbook that can follow it.

use airlock_command::context::Context;
use airlock_command::deployment::{Deployment, LONG_TIMEOUT, answer};
use airlock_command::exit::{Outcome, Status};
use airlock_command::humanize::count;
use airlock_command::output::{Page, bad, dim, good, plain};
use airlock_config::Role;
use airlock_domain::causes;
use airlock_proto::v1::{DropQueueRequest, PurgeRequest};
use airlock_runtime::clients::within;
use serde::Serialize;
use serde_json::json;

use crate::controls;

#[derive(clap::Args)]
pub struct Arguments {
    /// Also drop the queue, revoke tokens, close the bot's pull requests and delete its branches
    #[arg(long)]
    purge: bool,
    /// Only list what the purge would do. Nothing changes, and nothing is halted
    #[arg(long, requires = "purge")]
    dry_run: bool,
    /// End the purge by suspending the App's installations
    #[arg(long, requires = "purge")]
    suspend: bool,
    #[command(flatten)]
    switch: controls::Arguments,
}

#[derive(Serialize)]
struct Action {
    kind: String,
    target: String,
    error: Option<String>,
}

impl Action {
    fn done(kind: &str, target: String) -> Self {
        Self { kind: kind.to_owned(), target, error: None }
    }

    fn failed(kind: &str, error: &anyhow::Error) -> Self {
        Self { error: Some(causes(error.as_ref())), ..Self::done(kind, String::new()) }
    }
}

pub async fn run(arguments: Arguments, context: &Context) -> Outcome {
    let Arguments { purge, dry_run, suspend, switch } = arguments;
    let (deployment, output) = (Deployment::of(context)?, &context.output);
    if !purge {
        let halted = controls::halt(&deployment, &switch, output).await?;
        output.result(&halted, |page| halted.write(page))?;
        return Ok(Status::Fine);
    }

    // In an incident, a step that fails must not keep the later ones from being tried.
    let (mut halted, mut actions) = (None, Vec::new());
    if !dry_run {
        match controls::halt(&deployment, &switch, output).await {
            Ok(switched) => {
                _ = output.live(|page| switched.write(page));
                halted = Some(switched);
            }
            Err(error) => actions.push(Action::failed("halt", &error)),
        }
    }
    let by = switch.operator.name();
    let dropped = drop_queue(&deployment, DropQueueRequest { by: by.clone(), dry_run }).await;
    actions.extend(dropped.unwrap_or_else(|error| vec![Action::failed("drop-queue", &error)]));
    let purged = purge_github(&deployment, PurgeRequest { by, dry_run, suspend }).await;
    actions.extend(purged.unwrap_or_else(|error| vec![Action::failed("purge", &error)]));

    let document = json!({ "dry_run": dry_run, "halt": halted, "actions": actions });
    output.result(&document, |page| write(page, &actions, dry_run))?;
    Ok(Status::fine_if(actions.iter().all(|action| action.error.is_none())))
}

async fn drop_queue(
    deployment: &Deployment,
    request: DropQueueRequest,
) -> anyhow::Result<Vec<Action>> {
    let dropped = answer(
        Role::Gate,
        deployment.gate().await?.drop_queue(within(LONG_TIMEOUT, request)).await,
    )?;
    let runs = dropped.task_ids.into_iter().map(|task| Action::done("end-runs", task));
    let deliveries = (dropped.deliveries > 0)
        .then(|| Action::done("set-aside", count(dropped.deliveries, "delivery")));
    Ok(runs.chain(deliveries).collect())
}

async fn purge_github(
    deployment: &Deployment,
    request: PurgeRequest,
) -> anyhow::Result<Vec<Action>> {
    let purged = deployment.publisher().await?.purge(within(LONG_TIMEOUT, request)).await;
    let actions = answer(Role::Publisher, purged)?.actions.into_iter().map(|action| Action {
        kind: action.kind,
        target: action.target,
        error: Some(action.error).filter(|error| !error.is_empty()),
    });
    Ok(actions.collect())
}

fn write(page: &mut Page, actions: &[Action], dry_run: bool) {
    page.columns(actions.iter().map(|Action { kind, target, error }| match error {
        Some(error) => [bad("failed"), plain(kind), plain(format!("{target} {error}").trim())],
        None if dry_run => [dim("would"), plain(kind), plain(target)],
        None => [good("done"), plain(kind), plain(target)],
    }));
    page.gap();
    let failures = actions.iter().filter(|action| action.error.is_some()).count();
    page.line([match failures {
        _ if dry_run => plain("This was a dry run: nothing has changed, and nothing was halted."),
        0 => good("The purge is complete."),
        _ => bad(format!("{} failed. Mend the cause and purge again.", count(failures, "step"))),
    }]);
}
