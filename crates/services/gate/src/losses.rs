//! The ways in which a run can lose its checkpoint, or part of it. Each is logged, audited and
//! reported on the thread.

use airlock_proto::v1::Restart;
use airlock_report::{Content, Notice};
use airlock_run::Run;
use airlock_store::audit::Entry;
use serde_json::json;

use crate::context::{GATE, Gate, Result, Tx};
use crate::reports;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Loss {
    Unreadable,
    TooLarge,
    ModelChanged,
    BranchMoved,
    Deleted,
}

impl Loss {
    pub(crate) fn of(restart: Restart) -> Option<Self> {
        match restart {
            Restart::Unspecified | Restart::Fallback => None,
            Restart::Unreadable => Some(Self::Unreadable),
            Restart::TooLarge => Some(Self::TooLarge),
            Restart::ModelChanged => Some(Self::ModelChanged),
        }
    }

    pub(crate) async fn report(self, gate: &Gate, tx: &mut Tx, run: &Run) -> Result<()> {
        let (cause, notice) = match self {
            Self::Unreadable => ("unreadable", Notice::CheckpointUnreadable),
            Self::TooLarge => ("too-large", Notice::CheckpointTooLarge),
            Self::ModelChanged => ("model-changed", Notice::ModelChanged),
            Self::BranchMoved => ("branch-moved", Notice::BranchMoved),
            Self::Deleted => ("deleted", Notice::CheckpointDeleted),
        };
        tracing::warn!(task = %run.task, run = %run.id, cause, "the run cannot go on from its checkpoint");
        let entry = Entry::new(GATE, "run-restarted", cause).run(&run.task, run.id);
        gate.audit.write(&mut **tx, entry).await?;
        let key = format!("run:{}:{cause}", run.id);
        reports::send(tx, run.thread, key, Content::Notice(notice)).await
    }
}

/// The run's provider is down, and the model called `name` takes over in a new conversation.
pub(crate) async fn report_fallback(gate: &Gate, tx: &mut Tx, run: &Run, name: &str) -> Result<()> {
    // The worker's word only chooses among the operator's.
    let Some(model) = gate.config.get().model_named(name).map(|model| model.name.clone()) else {
        return Ok(());
    };
    tracing::warn!(task = %run.task, run = %run.id, model, "the run goes on with a fallback");
    let entry = Entry::new(GATE, "run-restarted", "fallback").run(&run.task, run.id);
    gate.audit.write(&mut **tx, entry.details(json!({"model": name}))).await?;
    let notice = Content::Notice(Notice::Fallback { model });
    reports::send(tx, run.thread, format!("run:{}:fallback", run.id), notice).await
}
