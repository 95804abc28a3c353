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

impl Repo {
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

    /// The slugs of the Apps that have a check suite on `commit`.
    pub async fn check_apps(&self, commit: &CommitId) -> Result<Option<BTreeSet<String>>> {
        #[derive(Deserialize)]
        struct Page {
            check_suites: Vec<Suite>,
        }
        #[derive(Deserialize)]
        struct Suite {
            app: Option<SuiteApp>,
        }
        #[derive(Deserialize)]
        struct SuiteApp {
            slug: Option<String>,
            name: String,
        }

        let request = Request::list(self.path(format!("commits/{commit}/check-suites")));
        Ok(if_permitted(self.pages::<Page>(Purpose::ReadChecks, request).await)?.map(|pages| {
            let apps = pages.into_iter().flat_map(|page| page.check_suites).filter_map(|s| s.app);
            apps.map(|app| app.slug.unwrap_or(app.name)).collect()
        }))
    }

    /// The contexts of the statuses on `commit`.
    pub async fn status_contexts(&self, commit: &CommitId) -> Result<Option<BTreeSet<String>>> {
        #[derive(Deserialize)]
        struct Page {
            statuses: Vec<Status>,
        }
        #[derive(Deserialize)]
        struct Status {
            context: String,
        }

        let request = Request::list(self.path(format!("commits/{commit}/status")));
        Ok(if_permitted(self.pages::<Page>(Purpose::ReadStatuses, request).await)?.map(|pages| {
            pages.into_iter().flat_map(|page| page.statuses).map(|status| status.context).collect()
        }))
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
