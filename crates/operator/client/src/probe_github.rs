use std::io::IsTerminal as _;

use airlock_command::context::Context;
use airlock_command::deployment::{Deployment, LONG_TIMEOUT, Operator, answer};
use airlock_command::exit::{Failure, Outcome, Status};
use airlock_command::output::{Page, bad, dim, good, plain, warn};
use airlock_command::{prompt, repos};
use airlock_config::Role;
use airlock_proto::v1::probe_repository_response::{Job, JobState};
use airlock_proto::v1::{ProbeRepositoryRequest, ProbeRepositoryResponse};
use airlock_runtime::clients::within;
use serde_json::{Value, json};

#[derive(clap::Args)]
pub struct Arguments {
    /// A throwaway repository that [[repos]] lists
    repo: String,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
    /// How long workflows are given to start
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=300))]
    watch: u32,
    #[command(flatten)]
    operator: Operator,
}

pub async fn run(arguments: Arguments, context: &Context) -> Outcome {
    let (deployment, output) = (Deployment::of(context)?, &context.output);
    let id = repos::find(&deployment.config, &arguments.repo)?.id;
    if !arguments.yes {
        let name = repos::name(&deployment.config, id);
        output.note(format!(
            "This pushes `agent/probe` to {name} and opens a pull request. Its CI runs, with \
             whatever secrets it has."
        ));
        if !std::io::stdin().is_terminal() || !prompt::confirm(output, "Is it a throwaway?")? {
            return Err(Failure::bad_input("nothing was pushed: confirm it, or pass --yes"));
        }
    }
    output.note(format!("Pushing, and watching for {} seconds ...", arguments.watch));
    let request = ProbeRepositoryRequest {
        by: arguments.operator.name(),
        repository_id: id.qualified(),
        watch_seconds: arguments.watch,
    };
    let found = deployment.publisher().await?.probe_repository(within(LONG_TIMEOUT, request)).await;
    let found = answer(Role::Publisher, found)?;
    output.result(&document(&found), |page| write(page, &found))?;
    Ok(Status::fine_if(found.left_behind.is_none()))
}

fn state(job: &Job) -> &'static str {
    match job.state() {
        JobState::Started | JobState::Unspecified => "started-unapproved",
        JobState::AwaitingApproval => "awaiting-approval",
        JobState::Skipped => "skipped",
    }
}

fn document(found: &ProbeRepositoryResponse) -> Value {
    let jobs = found.jobs.iter().map(
        |job| json!({"workflow": job.workflow, "job": job.name, "event": job.event, "state": state(job)}),
    );
    let questions = found.questions.iter().map(
        |it| json!({"name": it.name, "question": it.question, "settled": it.settled, "answer": it.answer}),
    );
    json!({
        "pull_request": found.pull_request,
        "jobs": jobs.collect::<Value>(),
        "questions": questions.collect::<Value>(),
        "left_behind": found.left_behind,
    })
}

fn write(page: &mut Page, found: &ProbeRepositoryResponse) {
    page.heading(format!("What the push and pull request #{} set off", found.pull_request));
    if found.jobs.is_empty() {
        page.text("No job was seen.");
    }
    page.columns(found.jobs.iter().map(|job| {
        let mark =
            if job.state() == JobState::Started { warn(state(job)) } else { good(state(job)) };
        [mark, plain(&job.workflow), plain(&job.name), dim(format!("on {}", job.event))]
    }));
    page.text("The commit changes no file, so workflows that filter on paths do not show.");
    for (settled, heading) in
        [(true, "What GitHub showed"), (false, "What this probe cannot settle")]
    {
        page.heading(heading);
        for question in found.questions.iter().filter(|question| question.settled == settled) {
            page.text(&question.question);
            page.indented(|page| page.line([dim(&question.answer)]));
        }
    }
    page.gap();
    page.line([match &found.left_behind {
        None => good("The pull request is closed, and the branch is deleted."),
        Some(left) => bad(left),
    }]);
}
