//! Where a run stands, in a word and a sentence.

use airlock_domain::StopReason;
use airlock_report::Outcome;
use serde::Serialize;
use airlock_command::output::{Page, Span, bad, dim, good, plain, warn};

use super::Run;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct RunStatus {
    status: String,
    message: String,
    /// What `airlock approve` takes, if the run waits for a person.
    code: Option<String>,
    #[serde(skip)]
    pub(crate) phase: Phase,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    UnderWay,
    /// The run is over, and its proposal waits for a person.
    Held,
    Succeeded,
    Failed,
}

impl Run {
    pub(crate) fn status(&self) -> RunStatus {
        match self.state.as_str() {
            "queued" => {
                let waiting = self.waiting.as_ref().map(|cause| format!("waiting: {cause}"));
                RunStatus::new(Phase::UnderWay, "queued", waiting.unwrap_or_default())
            }
            "parked" => {
                let message = self.command.as_ref().map_or_else(String::new, |stored| {
                    let command = &stored.0;
                    let folder = if command.directory.is_empty() { "." } else { &command.directory };
                    format!("asks to run {:?} in {folder:?}", command.argv)
                });
                let parked = RunStatus::new(Phase::UnderWay, "parked", message);
                RunStatus { code: self.approval_code.clone(), ..parked }
            }
            "ended" => self.proposal_status().unwrap_or_else(|| {
                let reason = self.stop_reason.as_deref().unwrap_or("ended");
                let succeeded = reason.parse().is_ok_and(StopReason::is_success);
                let phase = if succeeded { Phase::Succeeded } else { Phase::Failed };
                RunStatus::new(phase, reason, &self.detail)
            }),
            state => RunStatus::new(Phase::UnderWay, state, ""),
        }
    }

    /// The column says where the proposal stands, and publisher's outcome adds the particulars.
    fn proposal_status(&self) -> Option<RunStatus> {
        let outcome = self.outcome.clone().map(|stored| stored.0);
        Some(match (self.proposal.as_deref()?, outcome) {
            ("held", Some(Outcome::Held(held))) => RunStatus {
                code: Some(held.code.to_string()),
                ..RunStatus::new(
                    Phase::Held,
                    "held",
                    format!("see `airlock tasks diff {}`", self.task_id),
                )
            },
            ("held", _) => RunStatus::new(Phase::Held, "held", ""),
            ("published", Some(Outcome::Published(published))) => {
                RunStatus::new(Phase::Succeeded, "published", published.url)
            }
            ("published", _) => RunStatus::new(Phase::Succeeded, "published", ""),
            ("dropped", Some(Outcome::Dropped(dropped))) => {
                let message = format!("{} ({})", dropped.message, dropped.reason);
                RunStatus::new(Phase::Failed, "dropped", message)
            }
            ("dropped", _) => RunStatus::new(Phase::Failed, "dropped", ""),
            (_, Some(Outcome::Delayed(delayed))) => {
                RunStatus::new(Phase::UnderWay, "delayed", delayed.message)
            }
            _ => RunStatus::new(Phase::UnderWay, "publishing", ""),
        })
    }
}

impl RunStatus {
    fn new(phase: Phase, status: &str, message: impl Into<String>) -> Self {
        Self { status: status.to_owned(), message: message.into(), code: None, phase }
    }

    pub(crate) fn label(&self) -> Span {
        match self.phase {
            Phase::UnderWay if self.code.is_none() => plain(&self.status),
            Phase::UnderWay | Phase::Held => warn(&self.status),
            Phase::Succeeded => good(&self.status),
            Phase::Failed => bad(&self.status),
        }
    }

    pub(crate) fn write(&self, page: &mut Page) {
        page.line([self.label()]);
        page.indented(|page| {
            if !self.message.is_empty() {
                page.text(&self.message);
            }
            if let Some(code) = &self.code {
                page.line([dim(format!(
                    "`airlock approve {code}` or `airlock reject {code} WHY`"
                ))]);
            }
        });
    }
}
