use std::time::Duration;

use airlock_domain::text;
use airlock_store::column::from_count;
use serde::Serialize;
use serde_json::json;
use sqlx::PgPool;
use airlock_command::exit::{Outcome, Status};
use airlock_command::output::{Output, Page, bold, dim, plain, warn};
use airlock_command::humanize::{ago, duration};

use crate::records::{Run, RunView, Step, Task};

pub(super) async fn list(db: &PgPool, limit: u32, output: &Output) -> Outcome {
    #[derive(Serialize)]
    struct Entry<'a> {
        #[serde(flatten)]
        task: &'a Task,
        last_run: RunView<'a>,
    }

    let runs = Run::latest(db, limit).await?;
    let tasks = Task::with_ids(db, &Vec::from_iter(runs.iter().map(|run| &*run.task_id))).await?;
    let task_of = |run: &Run| tasks.iter().find(|task| task.id == run.task_id);
    let rows = Vec::from_iter(runs.iter().filter_map(|run| Some((task_of(run)?, run))));
    let entries = rows.iter().map(|(task, run)| Entry { task, last_run: run.view() });
    output.result(&json!({ "tasks": Vec::from_iter(entries) }), |page| {
        if rows.is_empty() {
            return page.text("There are no tasks yet.");
        }
        page.table(
            ["TASK", "STATUS", "WHERE", "BY", "WHEN", "TITLE"],
            rows.iter().map(|(task, run)| {
                [
                    bold(&task.id),
                    run.status().label(),
                    plain(format!("{}#{}", task.repository, task.thread)),
                    plain(&run.requester),
                    dim(ago(run.created_at)),
                    plain(shortened(&task.title, 60)),
                ]
            }),
        );
    })?;
    Ok(Status::Fine)
}

/// A run and its steps, as JSON shows them.
#[derive(Serialize)]
pub(super) struct WithSteps<'a> {
    #[serde(flatten)]
    pub(super) run: RunView<'a>,
    pub(super) steps: &'a [Step],
}

pub(super) async fn show(db: &PgPool, task: &Task, output: &Output) -> Outcome {
    let mut runs = Vec::new();
    for run in Run::of_task(db, &task.id).await? {
        runs.push((Step::of_run(db, run.id, None).await?, run));
    }
    let mut document = serde_json::to_value(task)?;
    let views = runs.iter().map(|(steps, run)| WithSteps { run: run.view(), steps });
    document["runs"] = serde_json::to_value(Vec::from_iter(views))?;
    output.result(&document, |page| {
        write_task(page, task);
        for (steps, run) in &runs {
            page.gap();
            write_run_heading(page, run);
            page.indented(|page| {
                write_steps(page, steps);
                run.status().write(page);
                page.line([dim(run.spent())]);
            });
        }
    })?;
    Ok(Status::Fine)
}

pub(super) fn write_task(page: &mut Page, task: &Task) {
    page.columns([[bold(&task.id), plain(&task.title)]]);
    let mut facts = vec![("Thread", format!("{}#{}", task.repository, task.thread))];
    facts.push(match task.rules.as_slice() {
        [] => ("Asked by", task.requester.clone()),
        rules => ("Rules", format!("{}, on what {} wrote", rules.join(", "), task.requester)),
    });
    let state = match (task.merged, task.closed_at) {
        (true, _) => " (merged)",
        (false, Some(_)) => " (closed)",
        (false, None) => "",
    };
    facts
        .extend(task.pull_request_url.as_ref().map(|url| ("Pull request", format!("{url}{state}"))));
    page.indented(|page| page.columns(facts.iter().map(|(name, fact)| [dim(name), plain(fact)])));
}

pub(super) fn write_run_heading(page: &mut Page, run: &Run) {
    let origin = format!("({} by {}, {})", run.cause, run.requester, ago(run.created_at));
    page.line([bold(format!("Run {}", run.id)), dim(origin)]);
    if !run.canary.is_empty() {
        let signs = format!("its input had signs of an injection: {}", run.canary.join(", "));
        page.indented(|page| page.line([warn(signs)]));
    }
}

/// The widths are fixed, so that steps line up though they are printed as they come.
pub(super) fn write_steps(page: &mut Page, steps: &[Step]) {
    for step in steps {
        let time = duration(Duration::from_millis(from_count(step.milliseconds)));
        let outcome = format!("{:<7}", step.outcome);
        page.columns([[
            dim(format!("{:>3}", step.number)),
            bold(format!("{:<6}", step.tool)),
            if step.outcome == "ok" { plain(outcome) } else { warn(outcome) },
            dim(format!("{time:>7}")),
            plain(shortened(&step.arguments, 120)),
        ]]);
    }
}

fn shortened(whole: &str, max_bytes: usize) -> String {
    match text::head(whole, max_bytes) {
        start if start.len() < whole.len() => format!("{start}…"),
        _ => whole.to_owned(),
    }
}
