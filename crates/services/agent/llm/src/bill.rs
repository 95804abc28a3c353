//! What one call has cost so far, with all its attempts.

use airlock_domain::Usage;

use crate::error::{Cause, Failure};
use crate::meter::Meter;

/// The usage of one call. The caller keeps it, so that it can still be read after the call was dropped.
#[derive(Debug, Default)]
pub struct Bill {
    settled: Usage,
    pub(crate) is_estimate: bool,
    /// The attempt under way, and the size of its prompt.
    open: Option<(Meter, u64)>,
    /// Failed attempts in which the model had begun to write.
    pub(crate) broken_replies: u32,
}

impl Bill {
    /// An attempt that is still under way counts with an estimate.
    pub fn usage(&self) -> Usage {
        let open = self.open.as_ref().map(|(meter, prompt)| meter.settle(*prompt));
        self.settled + open.unwrap_or_default()
    }

    pub(crate) fn open(&mut self, estimated_prompt: u64) -> &mut Meter {
        &mut self.open.insert((Meter::default(), estimated_prompt)).0
    }

    /// Ends the attempt, and returns what it used.
    pub(crate) fn close(&mut self, failure: Option<&Failure>) -> Usage {
        let Some((meter, prompt)) = self.open.take() else { return Usage::default() };
        let usage = meter.settle(prompt);
        // An overloaded server may count the prompt and then give up, again and again. Charging
        // each time would spend a run's budget on waiting.
        let first_count = meter.reported != Usage::default() && self.settled == Usage::default();
        let was_worked_on = failure.is_none_or(|failure| failure.cause == Cause::TimedOut);
        if was_worked_on || meter.has_output() || first_count {
            self.settled = self.settled + usage;
            self.is_estimate |= usage != meter.reported;
        }
        self.broken_replies += u32::from(failure.is_some() && meter.has_output());
        usage
    }
}
