use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use airlock_audit::{DetailsKey, Event, Verifier};
use airlock_command::context::Context;
use airlock_command::deployment::Deployment;
use airlock_command::exit::{Failure, OrBadInput as _, Outcome, Status};
use airlock_command::humanize::count;
use airlock_command::output::{Page, bad, dim, plain};
use airlock_config::{Config, Role, Secret, text_file};
use airlock_domain::TaskId;
use airlock_store::audit::{self, Filter, Stored};
use anyhow::Context as _;
use serde::Serialize;
use serde_json::{Value, json};

use super::reader::{self, Finding};

const MAX_KEY_FILE_BYTES: u64 = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    /// An export to read instead of the database, or - for stdin
    file: Option<PathBuf>,
    /// Only this task's records
    #[arg(long)]
    task: Option<TaskId>,
    /// Only records of this kind, such as decision, tool-call or push
    #[arg(long, value_name = "WHAT")]
    action: Option<String>,
    /// Show at most this many, the newest
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    limit: u32,
    /// A key that opens details; may be repeated [default: the operator's]
    #[arg(long = "details-key", value_name = "FILE")]
    details_keys: Vec<PathBuf>,
}

#[derive(Serialize)]
struct ShownRecord {
    seq: Option<u64>,
    at: String,
    #[serde(flatten)]
    event: Event,
    details: Option<Value>,
    /// It has details, and no available key decrypts them.
    locked: bool,
}

pub async fn run(arguments: &Arguments, context: &Context) -> Outcome {
    let task = arguments.task.as_ref().map(TaskId::as_str);
    let filter = Filter { task, what: arguments.action.as_deref() };
    let is_configured = context.names_config() || context.config_path().exists();
    let config = is_configured.then(|| context.config()).transpose()?;
    let keys = keys(&arguments.details_keys, config.as_ref()).or_bad_input()?;
    // One extra record tells whether there are more.
    let wanted = arguments.limit + 1;
    let (mut found, finding) = match &arguments.file {
        Some(file) => from_file(file, filter, wanted)?,
        None => {
            let deployment = Deployment::of(context)?;
            (audit::newest(deployment.database().await?, filter, wanted).await?.into(), None)
        }
    };
    let more = found.len() == wanted as usize && found.pop_front().is_some();
    let records: Vec<_> = found.into_iter().map(|stored| open(stored, &keys)).collect();
    let problem = finding.as_ref().map(ToString::to_string);
    let document = json!({"records": records, "more": more, "problem": problem});
    context.output.result(&document, |page| {
        write(page, &records, task.is_none());
        if more {
            page.text("There are older records: raise --limit to see them.");
        }
        if let Some(problem) = &problem {
            page.line([bad("Broken:"), plain(format!("{problem}. Trust nothing from there on."))]);
        }
    })?;
    Ok(Status::fine_if(finding.is_none()))
}

fn keys(files: &[PathBuf], config: Option<&Config>) -> anyhow::Result<Vec<DetailsKey>> {
    let own = config.map(|config| config.secrets(Role::Operator).path(Secret::AuditDetailsKey));
    let own = own.filter(|path| files.is_empty() && path.exists());
    let read = |path: &PathBuf| {
        let text = text_file::read(path, MAX_KEY_FILE_BYTES)?;
        DetailsKey::parse(&text.into()).with_context(|| path.display().to_string())
    };
    files.iter().chain(&own).map(read).collect()
}

fn from_file(
    file: &Path,
    filter: Filter<'_>,
    wanted: u32,
) -> Result<(VecDeque<Stored>, Option<Finding>), Failure> {
    let mut newest = VecDeque::new();
    let verification = reader::verify(&[file], Verifier::new(Vec::new(), Vec::new()), |record| {
        if filter.matches(&record.event) {
            if newest.len() == wanted as usize {
                newest.pop_front();
            }
            newest.push_back(record.into());
        }
    });
    let finding = verification.or_bad_input()?.err();
    Ok((newest, finding))
}

fn open(Stored { seq, at, event, details: encrypted }: Stored, keys: &[DetailsKey]) -> ShownRecord {
    let details = keys.iter().find_map(|key| key.decrypt(&event, &encrypted)).map(|bytes| {
        serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into())
    });
    ShownRecord { locked: details.is_none() && !encrypted.is_empty(), seq, at, event, details }
}

fn write(page: &mut Page, records: &[ShownRecord], across_tasks: bool) {
    if records.is_empty() {
        return page.text("No record matches.");
    }
    let scope = if across_tasks { "TASK" } else { "RUN" };
    let rows = records.iter().map(|ShownRecord { seq, at, event, details, locked }| {
        let run = event.run.map(|run| run.to_string());
        [
            seq.map_or(dim("unsealed"), plain),
            dim(at.split_once('.').map_or(at.clone(), |(seconds, _)| format!("{seconds}Z"))),
            dim(event.writer.strip_prefix("airlock_").unwrap_or(&event.writer)),
            plain(if across_tasks { event.task.clone() } else { run }.unwrap_or_default()),
            plain(&event.who),
            plain(&event.what),
            plain(&event.outcome),
            details.as_ref().map_or(dim(if *locked { "(encrypted)" } else { "" }), dim),
        ]
    });
    page.table(["RECORD", "WHEN", "WRITER", scope, "WHO", "WHAT", "OUTCOME", "DETAILS"], rows);
    let locked = records.iter().filter(|record| record.locked).count();
    if locked > 0 {
        let records = count(locked, "record");
        page.text(format!("No key at hand opens the details of {records}: give --details-key."));
    }
}
