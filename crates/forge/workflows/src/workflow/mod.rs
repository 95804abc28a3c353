//! A workflow file, reduced to what decides its exposure.

mod job;
mod on;
mod steps;
pub(crate) mod yaml;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use job::{Call, JobSpec, Reads, Secrets, Writes, local_path};
pub(crate) use on::On;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_saphyr::Spanned;
pub(crate) use steps::Intake;

const MAX_JOBS: usize = 1000;

pub(crate) struct Workflow {
    /// What `workflow_run` knows it by.
    pub(crate) name: String,
    pub(crate) on: On,
    /// Each job comes after those it needs.
    pub(crate) jobs: Vec<JobSpec>,
}

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    name: Json,
    on: Spanned<Json>,
    #[serde(default)]
    permissions: Json,
    #[serde(default)]
    env: Json,
    #[serde(default)]
    defaults: Json,
    jobs: BTreeMap<String, Spanned<Json>>,
}

impl Workflow {
    /// The error says what is wrong and, where there is one, on which line.
    pub(crate) fn parse(path: &str, bytes: &[u8]) -> Result<Self, String> {
        let document: Document = yaml::read(bytes)?;
        if !(1..=MAX_JOBS).contains(&document.jobs.len()) {
            return Err(format!("`jobs` must hold between 1 and {MAX_JOBS} jobs"));
        }
        let on = On::parse(&document.on.value)
            .map_err(|problem| format!("line {}: {problem}", document.on.referenced.line()))?;
        let defaults =
            job::Defaults::new(&document.permissions, &document.env, &document.defaults)?;
        let jobs = document.jobs.iter().map(|(id, job)| {
            let line = job.referenced.line();
            JobSpec::parse(id, line, &job.value, &defaults)
                .map_err(|problem| format!("line {line}: job `{id}`: {problem}"))
        });
        let jobs = in_order(jobs.collect::<Result<_, _>>()?)?;
        Ok(Self { name: scalar(&document.name).unwrap_or_else(|| path.to_owned()), on, jobs })
    }
}

fn in_order(mut waiting: Vec<JobSpec>) -> Result<Vec<JobSpec>, String> {
    let mut placed = BTreeSet::new();
    let mut ordered = Vec::new();
    while let Some(at) = waiting.iter().position(|job| job.needs.is_subset(&placed)) {
        let job = waiting.remove(at);
        if !placed.insert(job.id.to_lowercase()) {
            return Err(format!("line {}: there are two jobs named `{}`", job.line, job.id));
        }
        ordered.push(job);
    }
    match waiting.first() {
        Some(JobSpec { line, id, .. }) => {
            Err(format!("line {line}: the `needs` of job `{id}` lead to a missing job or a cycle"))
        }
        None => Ok(ordered),
    }
}

pub(crate) fn scalar(json: &Json) -> Option<String> {
    match json {
        Json::String(text) => Some(text.clone()),
        Json::Bool(_) | Json::Number(_) => Some(json.to_string()),
        _ => None,
    }
}

/// Most lists in a workflow may be written as their only item.
pub(crate) fn items(json: &Json) -> &[Json] {
    match json {
        Json::Null => &[],
        Json::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// A mapping's entries, by lower-case name.
fn entries(json: &Json) -> impl Iterator<Item = (String, &Json)> {
    json.as_object().into_iter().flatten().map(|(name, value)| (name.to_lowercase(), value))
}
