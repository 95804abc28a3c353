//! What is kept with a layer, and how long the layer is good for.

use std::time::{Duration, SystemTime};

use airlock_environment::Report;
use airlock_sandbox::{Layer, Slot};
use serde::{Deserialize, Serialize};

const FIRST_RETRY: Duration = Duration::from_hours(1);
const LONGEST_RETRY: Duration = Duration::from_hours(7 * 24);

#[derive(Clone)]
pub(super) struct Kept {
    pub(super) layer: Layer,
    pub(super) record: LayerRecord,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct LayerRecord {
    pub(super) report: Report,
    /// No step failed. Any other layer serves only the build that made it.
    is_complete: bool,
    /// Set if a step passed and left something out, which a registry may have by now.
    retry_at: Option<SystemTime>,
    /// How often in a row that has happened.
    attempts: u32,
}

impl Kept {
    pub(super) fn of(layer: Layer) -> Option<Self> {
        let record: LayerRecord = serde_json::from_str(layer.record()).ok()?;
        record.is_complete.then_some(Self { layer, record })
    }
}

impl LayerRecord {
    /// `earlier` is the record of the layer that this one replaces.
    pub(super) fn new(
        slot: Slot,
        report: Report,
        is_complete: bool,
        earlier: Option<&Self>,
    ) -> Self {
        if report.problems.is_empty() {
            return Self { report, is_complete, ..Self::default() };
        }
        let before = earlier.map_or(0, |earlier| earlier.attempts);
        let wait = if slot == Slot::Tools && before > 0 {
            // A version that was missing twice is no outage, and new tools mean new layers above.
            LONGEST_RETRY
        } else {
            FIRST_RETRY.saturating_mul(2_u32.saturating_pow(before)).min(LONGEST_RETRY)
        };
        let retry_at = Some(SystemTime::now() + wait);
        Self { report, is_complete, retry_at, attempts: before.saturating_add(1) }
    }

    pub(super) fn is_due(&self, now: SystemTime) -> bool {
        self.retry_at.is_some_and(|at| at <= now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_layer_with_a_gap_is_made_again_and_ever_less_often() {
        let after = |minutes: u64| SystemTime::now() + Duration::from_mins(minutes);
        assert!(
            !LayerRecord::new(Slot::Deps, Report::default(), true, None).is_due(after(1 << 20))
        );

        let gap = Report { problems: vec!["six is left out".into()], ..Report::default() };
        let first = LayerRecord::new(Slot::Deps, gap.clone(), true, None);
        assert!(!first.is_due(after(50)) && first.is_due(after(70)));
        let second = LayerRecord::new(Slot::Deps, gap.clone(), true, Some(&first));
        assert!(!second.is_due(after(70)) && second.is_due(after(130)));

        assert!(LayerRecord::new(Slot::Tools, gap.clone(), true, None).is_due(after(70)));
        let stand_in = LayerRecord::new(Slot::Tools, gap, true, Some(&first));
        assert!(!stand_in.is_due(after(6 * 24 * 60)) && stand_in.is_due(after(8 * 24 * 60)));
    }
}
