//! What builds a repository. Reads return `None` when the App lacks their optional permission.

use std::collections::BTreeSet;

use airlock_domain::CommitId;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{if_permitted, optional};
use crate::http::{Request, segment};
use crate::{Purpose, Repo, Result};

const MAX_DESCRIPTION_BYTES: usize = 140;

#[derive(Debug, Clone, Copy)]
pub struct CommitStatus<'a> {
    pub state: StatusState,
    pub context: &'a str,
    /// Cut to 140 bytes, to fit GitHub's limit.
    pub description: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StatusState {
    Pending,
    Success,
    Failure,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct CheckRun {
    /// For GitHub Actions, also the id of the job.
    pub id: u64,
    pub name: String,
    /// `None` until it has finished.
    pub conclusion: Option<String>,
    app: Option<CheckApp>,
    check_suite: Option<SuiteId>,
    output: CheckOutput,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
struct SuiteId {
    id: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
struct CheckApp {
    slug: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
struct CheckOutput {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

impl CheckRun {
    pub fn is_actions_job(&self) -> bool {
        self.app_slug() == Some("github-actions")
    }

    pub fn app_slug(&self) -> Option<&str> {
        self.app.as_ref()?.slug.as_deref()
    }

    pub fn suite(&self) -> Option<u64> {
        self.check_suite.map(|suite| suite.id)
    }

    /// What its App wrote about it.
    pub fn report(&self) -> String {
        let CheckOutput { title, summary, text } = self.output.clone();
        [title, summary, text].into_iter().flatten().collect::<Vec<_>>().join("\n")
    }
}

/// The latest status of one context.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct ReportedStatus {
    pub context: String,
    pub state: String,
    pub description: Option<String>,
}

impl Repo {
    /// The latest run of each check in each suite on `commit`, superseded suites included.
    pub async fn check_runs(&self, commit: &CommitId) -> Result<Option<Vec<CheckRun>>> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<CheckRun>,
        }
        let request = Request::list(self.path(format!("commits/{commit}/check-runs")));
        let pages = if_permitted(self.pages::<Page>(Purpose::ReadChecks, request).await)?;
        Ok(pages.map(|pages| pages.into_iter().flat_map(|page| page.check_runs).collect()))
    }

    /// How many people and teams are an environment's required reviewers. An environment that does
    /// not exist has none: the first job to name it creates it, unprotected.
    pub async fn environment_reviewers(&self, name: &str) -> Result<Option<usize>> {
        #[derive(Deserialize)]
        struct Environment {
            #[serde(default)]
            protection_rules: Vec<Rule>,
        }
        #[derive(Deserialize)]
        struct Rule {
            #[serde(default)]
            reviewers: Vec<IgnoredAny>,
        }

        let request = Request::get(self.path(format!("environments/{}", segment(name))));
        match if_permitted(optional(self.send(Purpose::ReadEnvironments, &request).await))? {
            Some(Some(reply)) => {
                let rules = reply.json::<Environment>()?.protection_rules;
                Ok(Some(rules.iter().map(|rule| rule.reviewers.len()).sum()))
            }
            Some(None) => Ok(Some(0)),
            None => Ok(None),
        }
    }

    /// The slugs of the Apps that have run a check on `commit`. GitHub also makes an empty suite
    /// for each installed App that could.
    pub async fn check_apps(&self, commit: &CommitId) -> Result<Option<BTreeSet<String>>> {
        #[derive(Deserialize)]
        struct Page {
            check_suites: Vec<Suite>,
        }
        #[derive(Deserialize)]
        struct Suite {
            app: Option<SuiteApp>,
            latest_check_runs_count: u64,
        }
        #[derive(Deserialize)]
        struct SuiteApp {
            slug: Option<String>,
            name: String,
        }

        let request = Request::list(self.path(format!("commits/{commit}/check-suites")));
        Ok(if_permitted(self.pages::<Page>(Purpose::ReadChecks, request).await)?.map(|pages| {
            let suites = pages.into_iter().flat_map(|page| page.check_suites);
            let apps = suites.filter(|it| it.latest_check_runs_count > 0).filter_map(|it| it.app);
            apps.map(|app| app.slug.unwrap_or(app.name)).collect()
        }))
    }

    /// The contexts of the statuses on `commit`.
    pub async fn status_contexts(&self, commit: &CommitId) -> Result<Option<BTreeSet<String>>> {
        let statuses = self.statuses(commit).await?;
        Ok(statuses.map(|statuses| statuses.into_iter().map(|status| status.context).collect()))
    }

    pub async fn statuses(&self, commit: &CommitId) -> Result<Option<Vec<ReportedStatus>>> {
        #[derive(Deserialize)]
        struct Page {
            statuses: Vec<ReportedStatus>,
        }
        let request = Request::list(self.path(format!("commits/{commit}/status")));
        let pages = if_permitted(self.pages::<Page>(Purpose::ReadStatuses, request).await)?;
        Ok(pages.map(|pages| pages.into_iter().flat_map(|page| page.statuses).collect()))
    }

    pub async fn create_status(&self, commit: &CommitId, status: CommitStatus<'_>) -> Result<()> {
        let description = airlock_domain::text::head(status.description, MAX_DESCRIPTION_BYTES);
        let request = Request::post(self.path(format!("statuses/{commit}"))).json(json!({
            "state": status.state,
            "context": status.context,
            "description": description,
        }));
        self.send(Purpose::CommitStatus, &request).await.map(drop)
    }
}
