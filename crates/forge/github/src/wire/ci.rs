use airlock_forge::{self as forge, Conclusion};
use serde::Deserialize;

/// The App whose checks are GitHub Actions' jobs, and have their ids.
const ACTIONS_APP: &str = "github-actions";

fn conclusion(name: &str) -> Conclusion {
    match name {
        "success" => Conclusion::Success,
        "neutral" => Conclusion::Neutral,
        "skipped" => Conclusion::Skipped,
        "cancelled" => Conclusion::Cancelled,
        "failure" | "error" | "timed_out" => Conclusion::Failure,
        "action_required" => Conclusion::ActionRequired,
        "startup_failure" => Conclusion::StartupFailure,
        _ => Conclusion::Other,
    }
}

/// How far a workflow or a job has got.
#[derive(Deserialize)]
struct Progress {
    status: Option<String>,
    conclusion: Option<String>,
}

impl Progress {
    fn conclusion(&self) -> Option<Conclusion> {
        self.conclusion.as_deref().map(conclusion)
    }

    fn awaits_approval(&self) -> bool {
        matches!(self.status.as_deref(), Some("waiting" | "action_required"))
            || self.conclusion() == Some(Conclusion::ActionRequired)
    }
}

#[derive(Deserialize)]
pub(crate) struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    app: Option<CheckApp>,
    check_suite: Option<CheckSuite>,
    output: CheckOutput,
}

#[derive(Deserialize)]
struct CheckApp {
    slug: Option<String>,
}

#[derive(Deserialize)]
struct CheckSuite {
    id: u64,
}

#[derive(Deserialize)]
struct CheckOutput {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

impl From<CheckRun> for forge::CheckRun {
    fn from(wire: CheckRun) -> Self {
        let app = wire.app.and_then(|app| app.slug);
        let CheckOutput { title, summary, text } = wire.output;
        Self {
            id: wire.id,
            name: wire.name,
            conclusion: wire.conclusion.as_deref().map(conclusion),
            job: (app.as_deref() == Some(ACTIONS_APP)).then_some(wire.id),
            app,
            suite: wire.check_suite.map(|suite| suite.id),
            report: Vec::from_iter([title, summary, text].into_iter().flatten()).join("\n"),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Status {
    context: String,
    state: String,
    description: Option<String>,
}

impl From<Status> for forge::ReportedStatus {
    fn from(wire: Status) -> Self {
        Self {
            context: wire.context,
            conclusion: (wire.state != "pending").then(|| conclusion(&wire.state)),
            description: wire.description.unwrap_or_default(),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct WorkflowRun {
    id: u64,
    path: String,
    event: String,
    check_suite_id: Option<u64>,
    #[serde(flatten)]
    progress: Progress,
}

impl From<WorkflowRun> for forge::WorkflowRun {
    fn from(wire: WorkflowRun) -> Self {
        Self {
            id: wire.id,
            path: wire.path,
            event: wire.event,
            suite: wire.check_suite_id,
            awaits_approval: wire.progress.awaits_approval(),
            conclusion: wire.progress.conclusion(),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct WorkflowJob {
    name: String,
    #[serde(flatten)]
    progress: Progress,
}

impl From<WorkflowJob> for forge::WorkflowJob {
    fn from(WorkflowJob { name, progress }: WorkflowJob) -> Self {
        Self {
            name,
            awaits_approval: progress.awaits_approval(),
            conclusion: progress.conclusion(),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct ActionsSettings {
    /// `read` or `write`.
    default_workflow_permissions: String,
    can_approve_pull_request_reviews: bool,
}

impl From<ActionsSettings> for forge::ActionsSettings {
    fn from(wire: ActionsSettings) -> Self {
        Self {
            default_token_writes: wire.default_workflow_permissions != "read",
            can_approve_pull_request_reviews: wire.can_approve_pull_request_reviews,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn an_error_or_a_timeout_is_a_failure_and_a_novel_word_is_no_pass() {
        let read = |state| {
            let status: Status = from_value(json!({"context": "ci", "state": state})).unwrap();
            forge::ReportedStatus::from(status).conclusion
        };
        assert_eq!(["error", "timed_out"].map(read), [Some(Conclusion::Failure); 2]);
        assert_eq!(["pending", "stale"].map(read), [None, Some(Conclusion::Other)]);
    }

    #[test]
    fn a_job_awaits_approval_by_its_status_or_its_conclusion() {
        let awaits = |status, conclusion: Option<&str>| {
            let job = json!({"name": "t", "status": status, "conclusion": conclusion});
            forge::WorkflowJob::from(from_value::<WorkflowJob>(job).unwrap()).awaits_approval
        };
        assert!(awaits("waiting", None) && awaits("completed", Some("action_required")));
        assert!(!awaits("queued", None));
    }
}
