use airlock_domain::RepoId;
use airlock_forge::protection::ReviewRule;
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Rule {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) ruleset_id: u64,
    pub(crate) parameters: Option<Parameters>,
}

/// Those of each kind of rule that is read. Their names do not overlap.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(crate) struct Parameters {
    #[serde(flatten)]
    pub(crate) reviews: Reviews,
    pub(crate) required_status_checks: Vec<RequiredCheck>,
    pub(crate) workflows: Vec<WorkflowFile>,
}

#[derive(Deserialize)]
pub(crate) struct RequiredCheck {
    pub(crate) context: String,
}

#[derive(Deserialize)]
pub(crate) struct WorkflowFile {
    repository_id: i64,
    path: String,
    #[serde(rename = "ref")]
    reference: Option<String>,
    sha: Option<String>,
}

impl From<WorkflowFile> for airlock_forge::WorkflowFile {
    fn from(wire: WorkflowFile) -> Self {
        let repository_id = RepoId::github(wire.repository_id);
        Self { repository_id, path: wire.path, revision: wire.sha.or(wire.reference) }
    }
}

/// The review settings of a ruleset or of classic protection, which differ in one name.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(crate) struct Reviews {
    required_approving_review_count: u32,
    #[serde(alias = "dismiss_stale_reviews_on_push")]
    dismiss_stale_reviews: bool,
    require_last_push_approval: bool,
    bypass_pull_request_allowances: Allowances,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Allowances {
    apps: Vec<Option<AllowedApp>>,
}

#[derive(Deserialize)]
struct AllowedApp {
    id: u64,
}

impl Reviews {
    pub(crate) fn rule(&self) -> ReviewRule {
        ReviewRule {
            approvals: self.required_approving_review_count,
            dismisses_stale: self.dismiss_stale_reviews,
            last_push_approval: self.require_last_push_approval,
        }
    }

    pub(crate) fn may_be_bypassed_by(&self, app_id: u64) -> bool {
        self.bypass_pull_request_allowances.apps.iter().flatten().any(|app| app.id == app_id)
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(crate) struct ClassicProtection {
    pub(crate) required_pull_request_reviews: Reviews,
    pub(crate) required_signatures: Switch,
}

#[derive(Deserialize, Default)]
pub(crate) struct Switch {
    pub(crate) enabled: bool,
}
