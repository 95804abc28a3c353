//! What a running run is busy with, and when its status comment should say so.

use std::time::Duration;

use airlock_report::Stage;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::Run;

const SHORTEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_mins(2);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doing {
    pub stage: Stage,
    /// For a tool call, as in its step. Otherwise empty.
    pub tool: String,
    pub arguments: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Live {
    pub doing: Doing,
    pub since: DateTime<Utc>,
    /// The run's epoch and number of steps, at which this was last true.
    pub epoch: i64,
    steps: u32,
    /// The comment does not show this yet.
    is_news: bool,
    /// How much of its time the run had spent at the last edit.
    shown_after: Duration,
}

impl Live {
    /// A run that is done within this time has its comment edited no more than its state changes.
    pub const FIRST_SHOWN_AFTER: Duration = Duration::from_secs(15);

    pub fn next(earlier: Option<Self>, doing: Doing, run: &Run) -> Self {
        let (epoch, steps) = (run.epoch, run.counters.steps);
        match earlier {
            Some(same) if (&same.doing, same.epoch, same.steps) == (&doing, epoch, steps) => same,
            _ => {
                let shown_after = earlier.map(|it| it.shown_after).unwrap_or_default();
                Self { doing, since: run.now, epoch, steps, is_news: true, shown_after }
            }
        }
    }

    /// Whether to edit the comment now, which is then taken as done. The pauses grow with the run,
    /// since edits count against the forge's limit on writes.
    pub fn take_turn(&mut self, spent: Duration) -> bool {
        let pause = match self.shown_after {
            Duration::ZERO => Self::FIRST_SHOWN_AFTER,
            last => (last / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE),
        };
        let is_due = self.is_news && spent >= self.shown_after + pause;
        if is_due {
            (self.is_news, self.shown_after) = (false, spent);
        }
        is_due
    }
}
