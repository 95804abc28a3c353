//! A run's environment: the wait for it, which takes none of the run's time, and the result.

use std::time::Duration;

use airlock_domain::Digest;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::{Run, State};

/// A forge limits how often a comment may be edited.
const REPORT_INTERVAL: TimeDelta = TimeDelta::seconds(15);
/// A longer wait counts against the run's time after all, whatever its worker says.
pub(crate) const LONGEST_FREE_WAIT: Duration = Duration::from_hours(6);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum EnvironmentState {
    Building {
        step: String,
        /// The step that the status comment shows, and since when.
        shown: String,
        shown_at: DateTime<Utc>,
    },
    Ready(Environment),
}

/// What a run's sandboxes were given. Sandboxes wrote part of the text, so it is untrusted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment {
    pub digest: Option<Digest>,
    /// It was made for this run, and no step failed.
    pub built: bool,
    pub toolchains: Vec<String>,
    pub problems: Vec<String>,
}

impl Run {
    /// The step that the status comment shows, while the run waits for its environment.
    pub fn building(&self) -> Option<&str> {
        match &self.environment {
            Some(EnvironmentState::Building { shown, .. }) if self.is_running() => Some(shown),
            _ => None,
        }
    }

    /// Stops the run's clock, and notes the step under way.
    pub fn wait_for_environment(&mut self, step: String) {
        if !self.is_running() {
            return;
        }
        let (shown, shown_at) = match self.environment.clone() {
            Some(EnvironmentState::Building { shown, shown_at, .. })
                if shown == step || self.now - shown_at < REPORT_INTERVAL =>
            {
                (shown, shown_at)
            }
            Some(EnvironmentState::Building { .. }) => (step.clone(), self.now),
            _ => {
                self.count_time_so_far();
                (step.clone(), self.now)
            }
        };
        self.environment = Some(EnvironmentState::Building { step, shown, shown_at });
    }

    /// Starts the run's clock again, if it was stopped.
    pub fn stop_waiting_for_environment(&mut self) {
        if matches!(self.environment, Some(EnvironmentState::Building { .. })) {
            self.count_time_so_far();
            self.environment = None;
        }
    }

    pub fn use_environment(&mut self, mut environment: Environment) {
        self.stop_waiting_for_environment();
        // A run's second sandbox finds in the cache what was built for its first.
        if let Some(EnvironmentState::Ready(earlier)) = &self.environment {
            environment.built |= earlier.built && earlier.digest == environment.digest;
        }
        self.environment = Some(EnvironmentState::Ready(environment));
    }

    fn count_time_so_far(&mut self) {
        self.counters.active += self.leased_until(self.now);
        if let State::Running { claimed_at, .. } = &mut self.state {
            *claimed_at = self.now;
        }
    }
}
