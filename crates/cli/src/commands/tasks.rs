mod follow;
mod view;

use airlock_config::Role;
use airlock_proto::v1::{RetryRequest, StopRequest, StopResponse};
use airlock_service::clients::within;
use serde_json::json;

use super::controls::write_landed;
use crate::context::Context;
use crate::deployment::{Deployment, Operator, QUICK, SLOW, answer};
use crate::exit::{Failure, Outcome, Status};
use crate::output::Output;
use crate::records::Task;

const LISTED: u32 = 30;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    operator: Operator,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the tasks that were active last (the default)
    List {
        /// How many
        #[arg(long, value_name = "N", default_value_t = LISTED)]
        limit: u32,
    },
    /// Show a task with its runs and their steps
    Show(Named),
    /// Print the diff of a task's last proposal
    Diff {
        #[command(flatten)]
        task: Named,
        /// Keep control characters, for `git apply`. A terminal is still spared them
        #[arg(long)]
        raw: bool,
    },
    /// Print a task's steps as they happen, until its run has an outcome
    Follow(Named),
    /// End a task's runs and drop its unpublished proposals
    Stop(Named),
    /// Queue a new run of a task
    Retry {
        #[command(flatten)]
        task: Named,
        /// Go on from the last checkpoint instead of starting afresh
        #[arg(long)]
        resume: bool,
    },
}

#[derive(clap::Args)]
struct Named {
    /// A task's id, or the start of it
    task: String,
}

pub(super) async fn run(Arguments { action, operator }: Arguments, context: &Context) -> Outcome {
    let (deployment, output) = (Deployment::of(context)?, &context.output);
    let db = deployment.database().await?;
    let find = async |named: Named| Task::find(db, &named.task).await;
    match action.unwrap_or(Action::List { limit: LISTED }) {
        Action::List { limit } => view::list(db, limit, output).await,
        Action::Show(task) => view::show(db, &find(task).await?, output).await,
        Action::Diff { task, raw } => diff(db, &find(task).await?, raw, output).await,
        Action::Follow(task) => follow::follow(db, &find(task).await?, output).await,
        Action::Stop(task) => {
            let request = StopRequest { by: operator.name(), task_id: find(task).await?.id };
            stop(&deployment, request, output).await
        }
        Action::Retry { task, resume } => {
            let request =
                RetryRequest { by: operator.name(), task_id: find(task).await?.id, resume };
            retry(&deployment, request, output).await
        }
    }
}

async fn diff(db: &sqlx::PgPool, task: &Task, raw: bool, output: &Output) -> Outcome {
    let query = "select run_id, state, code, diff from proposals where task_id = $1
                 order by run_id desc limit 1";
    let proposal: Option<(i64, String, Option<String>, Vec<u8>)> =
        sqlx::query_as(query).bind(&task.id).fetch_optional(db).await?;
    let Some((run, state, code, diff)) = proposal else {
        return Err(Failure::failed(format!(
            "{} has no diff: it has proposed nothing, or its proposal is no longer kept",
            task.id
        )));
    };
    let text = String::from_utf8_lossy(&diff);
    if output.is_json() {
        let document =
            json!({ "task": task.id, "run": run, "state": state, "code": code, "diff": text });
        output.result(&document, |_| {})?;
    } else if raw {
        output.data(&diff)?;
    } else {
        output.marked(&text)?;
    }
    match code.filter(|_| state == "held") {
        Some(code) => output.note(format!("This is held. `airlock approve {code}` publishes it.")),
        None => output.note(format!("This is the proposal of run {run}, which is {state}.")),
    }
    Ok(Status::Fine)
}

async fn stop(deployment: &Deployment, request: StopRequest, output: &Output) -> Outcome {
    let task = request.task_id.clone();
    let StopResponse { stopped, landed } =
        answer(Role::Gate, deployment.gate().await?.stop(within(SLOW, request)).await)?;
    output.result(&json!({ "task": task, "stopped": stopped, "landed": landed }), |page| {
        match stopped {
            0 => page.text(format!("{task} had nothing under way.")),
            _ => page.text(format!("Stopped {task}.")),
        }
        write_landed(page, &landed);
    })?;
    Ok(Status::Fine)
}

async fn retry(deployment: &Deployment, request: RetryRequest, output: &Output) -> Outcome {
    let task = request.task_id.clone();
    let run =
        answer(Role::Gate, deployment.gate().await?.retry(within(QUICK, request)).await)?.run_id;
    output.result(&json!({ "task": task, "run": run }), |page| {
        page.text(format!("Queued run {run}. Watch it with `airlock tasks follow {task}`."));
    })?;
    Ok(Status::Fine)
}
