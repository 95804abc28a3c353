//! The checks and workflows that must pass before a branch takes a pull request.

use std::collections::BTreeSet;

use airlock_domain::{BranchName, CommitId, RepoId};
use serde::Deserialize;

use crate::error::{if_permitted, optional};
use crate::http::{Request, segment};
use crate::{Error, Repo, Result};

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Requirements {
    required_status_checks: Vec<Check>,
    workflows: Vec<WorkflowFile>,
}

#[derive(Deserialize)]
struct Check {
    context: String,
}

/// A workflow that a ruleset runs on each pull request.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct WorkflowFile {
    pub repository_id: RepoId,
    pub path: String,
    #[serde(rename = "ref")]
    reference: Option<String>,
    sha: Option<String>,
}

impl Repo {
    /// The names of the checks and statuses that rulesets or classic protection require.
    pub async fn required_checks(&self, branch: &BranchName) -> Result<BTreeSet<String>> {
        // Unlike the rest of classic protection, this part shows to any reader of the branch.
        #[derive(Deserialize)]
        struct Summary {
            protection: Option<Protection>,
        }
        #[derive(Deserialize)]
        struct Protection {
            required_status_checks: Option<Classic>,
        }
        #[derive(Deserialize)]
        struct Classic {
            contexts: Vec<String>,
        }

        let summary = self.read::<Summary>(format!("branches/{}", segment(branch.as_str())));
        let (summary, rules) = tokio::join!(summary, self.requirements(branch));
        let classic = optional(summary)?.and_then(|it| it.protection?.required_status_checks);
        let ruled = rules?.into_iter().flat_map(|it| it.required_status_checks);
        Ok(ruled
            .map(|it| it.context)
            .chain(classic.into_iter().flat_map(|it| it.contexts))
            .collect())
    }

    pub async fn required_workflows(&self, branch: &BranchName) -> Result<Vec<WorkflowFile>> {
        Ok(self.requirements(branch).await?.into_iter().flat_map(|it| it.workflows).collect())
    }

    /// The repository and the commit from which GitHub would run `file` now. `None` unless that
    /// repository has the App too, or is public.
    pub async fn locate(&self, file: &WorkflowFile) -> Result<Option<(Self, CommitId)>> {
        #[derive(Deserialize)]
        struct Commit {
            sha: CommitId,
        }

        let id = file.repository_id;
        let holder = match self.app.installation(id).await {
            Err(Error::NotInstalled(_)) => Self { id, ..self.clone() },
            found => found.map(|_| self.app.repo(id))?,
        };
        let name = file.sha.as_deref().or(file.reference.as_deref()).unwrap_or("HEAD");
        let name: Vec<_> = name.trim_start_matches("refs/").split('/').map(segment).collect();
        let request = Request::get(holder.path(format!("commits/{}", name.join("/"))));
        let reply = match holder.send(crate::Purpose::Read, &request).await {
            // GitHub's answer about a ref that does not exist.
            Err(Error::Refused { status: Some(409 | 422), .. }) => None,
            reply => if_permitted(optional(reply))?.flatten(),
        };
        reply.map(|reply| Ok((holder, reply.json::<Commit>()?.sha))).transpose()
    }

    async fn requirements(&self, branch: &BranchName) -> Result<Vec<Requirements>> {
        let rules = match self.rules(branch).await {
            Err(Error::PlanLacksFeature) => Vec::new(),
            rules => rules?,
        };
        Ok(rules.into_iter().filter_map(|rule| Some(rule.parameters?.requirements)).collect())
    }
}
