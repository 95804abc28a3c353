//! One job, with the workflow's `permissions` and `env` folded in.

use std::collections::{BTreeMap, BTreeSet};

use airlock_domain::CommitId;
use serde_json::Value as Json;

use super::steps::{self, Intake};
use super::{entries, items, scalar};
use crate::expr::{self, Piece};

/// The permissions that are `write`, or `write-all`.
pub(crate) type Writes = BTreeSet<String>;

/// For each `env.<name>`, the contexts that its text comes from.
type Origins = BTreeMap<String, BTreeSet<String>>;

pub(crate) struct JobSpec {
    pub(crate) id: String,
    pub(crate) line: u64,
    /// Empty when there is no `if:`.
    pub(crate) condition: String,
    /// In lower case.
    pub(crate) needs: BTreeSet<String>,
    /// `None` when neither the job nor its workflow has `permissions`.
    pub(crate) writes: Option<Writes>,
    pub(crate) runs_on: Json,
    pub(crate) matrix: Json,
    pub(crate) environment: Option<Json>,
    pub(crate) reads: Reads,
    /// The contexts whose text becomes part of a script.
    pub(crate) in_scripts: BTreeSet<String>,
    pub(crate) intake: Intake,
    pub(crate) unpinned: BTreeSet<String>,
    pub(crate) call: Option<Call>,
}

/// A job that runs a reusable workflow.
pub(crate) struct Call {
    pub(crate) uses: String,
    pub(crate) with: BTreeMap<String, Json>,
    pub(crate) secrets: Secrets,
}

pub(crate) enum Secrets {
    Inherit,
    /// By the upper-case name that the called workflow knows.
    Named(BTreeMap<String, Reads>),
}

/// What some part of a file takes from the `secrets` context.
#[derive(Clone, Default)]
pub(crate) struct Reads {
    /// In upper case, without `GITHUB_TOKEN`, which `permissions` accounts for.
    pub(crate) secrets: BTreeSet<String>,
    pub(crate) every_secret: bool,
    /// Text with an expression that does not parse, and so might read anything.
    pub(crate) malformed: BTreeSet<String>,
}

/// What a workflow gives to each of its jobs.
pub(super) struct Defaults {
    writes: Option<Writes>,
    reads: Reads,
    origins: Origins,
    is_plain: bool,
}

impl Defaults {
    pub(super) fn new(permissions: &Json, env: &Json, defaults: &Json) -> Result<Self, String> {
        let origins = with_env(&Origins::new(), env);
        let is_plain = steps::is_plain_setting(env, defaults);
        Ok(Self { writes: writes(permissions)?, reads: Reads::of(env), origins, is_plain })
    }
}

impl JobSpec {
    pub(super) fn parse(
        id: &str,
        line: u64,
        job: &Json,
        defaults: &Defaults,
    ) -> Result<Self, String> {
        let call = job["uses"].as_str().map(|uses| Call::parse(uses, job));
        if call.is_none() && job["runs-on"].is_null() {
            return Err("it has neither `runs-on` nor `uses`".to_owned());
        }
        let steps = items(&job["steps"]);
        if !steps.iter().all(Json::is_object) {
            return Err("each of its `steps` must be a mapping".to_owned());
        }
        // A workflow's `env` does not pass into the workflows that it calls.
        let mut reads = if call.is_some() { Reads::default() } else { defaults.reads.clone() };
        for (_, value) in entries(job).filter(|(key, _)| call.is_none() || key != "secrets") {
            reads.scan(value);
        }
        for condition in steps.iter().chain([job]).filter_map(|part| part["if"].as_str()) {
            reads.note(condition, expr::condition(condition));
        }
        let used = steps.iter().chain([job]).filter_map(|part| part["uses"].as_str());
        let environment = &job["environment"];
        Ok(Self {
            id: id.to_owned(),
            line,
            condition: scalar(&job["if"]).unwrap_or_default(),
            needs: items(&job["needs"])
                .iter()
                .filter_map(scalar)
                .map(|id| id.to_lowercase())
                .collect(),
            writes: writes(&job["permissions"])?.or_else(|| defaults.writes.clone()),
            runs_on: job["runs-on"].clone(),
            matrix: job["strategy"]["matrix"].clone(),
            environment: Some(environment.get("name").unwrap_or(environment))
                .filter(|name| !name.is_null())
                .cloned(),
            reads,
            in_scripts: in_scripts(steps, &with_env(&defaults.origins, &job["env"])),
            intake: if defaults.is_plain { steps::intake(job) } else { Intake::Anything },
            unpinned: used.filter(|uses| !is_pinned(uses)).map(str::to_owned).collect(),
            call,
        })
    }
}

impl Call {
    fn parse(uses: &str, job: &Json) -> Self {
        let secrets = match &job["secrets"] {
            Json::String(_) => Secrets::Inherit,
            named => Secrets::Named(
                entries(named)
                    .map(|(name, value)| (name.to_uppercase(), Reads::of(value)))
                    .collect(),
            ),
        };
        let with = entries(&job["with"]).map(|(name, value)| (name, value.clone())).collect();
        Self { uses: uses.to_owned(), with, secrets }
    }

    /// The file that is called, if it is in this repository at this commit.
    pub(crate) fn local_path(&self) -> Option<&str> {
        local_path(&self.uses)
    }
}

impl Reads {
    fn of(json: &Json) -> Self {
        let mut reads = Self::default();
        reads.scan(json);
        reads
    }

    fn scan(&mut self, json: &Json) {
        match json {
            Json::String(text) => self.note(text, expr::template(text)),
            Json::Array(items) => items.iter().for_each(|item| self.scan(item)),
            Json::Object(entries) => {
                for (key, value) in entries {
                    self.note(key, expr::template(key));
                    self.scan(value);
                }
            }
            _ => {}
        }
    }

    fn note(&mut self, text: &str, pieces: Option<Vec<Piece>>) {
        let Some(pieces) = pieces else {
            self.malformed.insert(text.to_owned());
            return;
        };
        for path in expr::mentions(&pieces) {
            let mut parts = path.split('.');
            match (parts.next(), parts.next()) {
                (Some("secrets"), None | Some("*")) => self.every_secret = true,
                (Some("secrets"), Some(name)) if name != "github_token" => {
                    self.secrets.insert(name.to_uppercase());
                }
                _ => {}
            }
        }
    }
}

fn writes(permissions: &Json) -> Result<Option<Writes>, String> {
    const PROBLEM: &str = "`permissions` must be `read-all`, `write-all`, or scopes that are `read`, `write` or `none`";
    let mut writes = Writes::new();
    match permissions {
        Json::Null => return Ok(None),
        Json::String(all) if all == "read-all" => {}
        Json::String(all) if all == "write-all" => {
            writes.extend([all.clone(), "id-token".to_owned()])
        }
        Json::Object(_) => {
            for (scope, level) in entries(permissions) {
                match level.as_str() {
                    Some("write") => writes.extend([scope]),
                    Some("read" | "none") => {}
                    _ => return Err(PROBLEM.to_owned()),
                }
            }
        }
        _ => return Err(PROBLEM.to_owned()),
    }
    Ok(Some(writes))
}

fn in_scripts(steps: &[Json], origins: &Origins) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for step in steps {
        let uses = step["uses"].as_str().unwrap_or_default().to_lowercase();
        let is_script = uses.starts_with("actions/github-script@");
        let script = entries(&step["with"]).find(|(name, _)| is_script && name == "script");
        let script = script.map_or(&step["run"], |(_, script)| script);
        if script.as_str().is_some_and(|script| script.contains("${{")) {
            found.extend(traced(script, &with_env(origins, &step["env"])));
        }
    }
    found
}

fn with_env(outer: &Origins, env: &Json) -> Origins {
    let mut origins = outer.clone();
    origins.extend(entries(env).map(|(name, value)| (format!("env.{name}"), traced(value, outer))));
    origins
}

/// The contexts that `text` pastes in, with each `env` variable replaced by where it came from.
fn traced(text: &Json, origins: &Origins) -> BTreeSet<String> {
    let mut paths: BTreeSet<_> =
        expr::pasted(text.as_str().unwrap_or_default()).into_iter().collect();
    let variables: Vec<_> = paths.extract_if(.., |path| expr::overlaps(path, "env")).collect();
    let used =
        origins.iter().filter(|(name, _)| variables.iter().any(|path| expr::overlaps(path, name)));
    paths.extend(used.flat_map(|(_, from)| from.iter().cloned()));
    paths
}

pub(crate) fn local_path(uses: &str) -> Option<&str> {
    uses.strip_prefix("./").or_else(|| uses.strip_prefix("$/"))
}

fn is_pinned(uses: &str) -> bool {
    let is_fixed = |version: &str| {
        version.starts_with("sha256:") || version.to_lowercase().parse::<CommitId>().is_ok()
    };
    local_path(uses).is_some()
        || uses.rsplit_once('@').is_some_and(|(_, version)| is_fixed(version))
}
