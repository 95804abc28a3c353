//! The operator's decision to live with a job as it is now.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Job;

/// One `[[policy.ci.accepted]]` table. It lapses when the job holds anything not in `holds`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    pub file: String,
    pub job: String,
    pub holds: BTreeSet<String>,
}

impl Acceptance {
    /// Accepts `job` with what it holds now.
    pub fn of(job: &Job) -> Self {
        Self { file: job.file.clone(), job: job.job.clone(), holds: job.holds.clone() }
    }

    /// The table to paste into the configuration.
    pub fn to_toml(&self) -> String {
        let file = toml::Value::from(self.file.as_str());
        let job = toml::Value::from(self.job.as_str());
        let holds = toml::Value::from(self.holds.iter().map(String::as_str).collect::<Vec<_>>());
        format!("[[policy.ci.accepted]]\nfile = {file}\njob = {job}\nholds = {holds}\n")
    }
}
