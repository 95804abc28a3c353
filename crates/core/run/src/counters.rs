use std::time::Duration;

use airlock_domain::{Money, Usage};
use airlock_policy::budget::{Denials, Prices, Spend};

/// What a run has used. Workers report totals, so a repeated report is idempotent.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters {
    /// Model calls.
    pub calls: u64,
    pub usage: Usage,
    /// `None` where no prices are configured.
    pub cost: Option<Money>,
    /// The estimated tokens of a model call that is under way, or zero.
    pub call_estimate: u64,
    /// The number of the last tool call.
    pub steps: u32,
    pub denials: Denials,
    /// Time under leases that have ended.
    pub active: Duration,
    /// Leases that expired without a renewal.
    pub lapses: u32,
}

impl Counters {
    /// Takes a worker's totals, and gives what they add to the day's spend.
    pub fn record(&mut self, calls: u64, reported: Usage, prices: Option<&Prices>) -> Spend {
        let added = Usage {
            input: reported.input.saturating_sub(self.usage.input),
            output: reported.output.saturating_sub(self.usage.output),
            cache_read: reported.cache_read.saturating_sub(self.usage.cache_read),
            cache_write: reported.cache_write.saturating_sub(self.usage.cache_write),
        };
        let cost = prices.map(|prices| prices.cost(added));
        self.calls = self.calls.max(calls);
        self.usage = self.usage + added;
        self.cost = cost.map(|cost| cost + self.cost.unwrap_or_default()).or(self.cost);
        Spend { tokens: added.weighted(), cost: cost.unwrap_or_default() }
    }

    /// Counts the call that a silent worker had under way, since the provider bills it.
    pub fn charge_lost_call(&mut self, prices: Option<&Prices>) -> Spend {
        match std::mem::take(&mut self.call_estimate) {
            0 => Spend::default(),
            input => {
                let usage = self.usage + Usage { input, ..Usage::default() };
                self.record(self.calls.saturating_add(1), usage, prices)
            }
        }
    }

    /// `false` if the step was counted before.
    pub fn count_step(&mut self, number: u32, denied: bool) -> bool {
        let new = number > self.steps;
        if new {
            self.steps = number;
            // A later step of the same batch does not undo three denials in a row.
            if !self.denials.need_a_person() {
                self.denials = self.denials.after_step(denied);
            }
        }
        new
    }
}

#[cfg(test)]
mod tests {
    use airlock_policy::budget::Dollars;

    use super::*;

    #[test]
    fn a_repeated_or_lowered_report_counts_nothing() {
        let prices = Prices {
            input: Dollars::whole(2),
            output: Dollars::whole(0),
            cache_read: None,
            cache_write: None,
        };
        let mut counters = Counters::default();
        let mut report = |calls, input| {
            counters.record(calls, Usage { input, ..Usage::default() }, Some(&prices))
        };
        assert_eq!(report(1, 100), Spend { tokens: 100, cost: Money { micros: 200 } });
        assert_eq!(report(1, 100), Spend::default());
        assert_eq!(report(0, 10), Spend::default());
        assert_eq!(report(2, 150).tokens, 50);
        assert_eq!((counters.calls, counters.cost), (2, Some(Money { micros: 300 })));
        assert!(counters.count_step(1, false) && !counters.count_step(1, false));
    }

    #[test]
    fn a_lost_call_is_charged_once() {
        let mut counters = Counters::default();
        counters.record(1, Usage { input: 100, ..Usage::default() }, None);
        counters.call_estimate = 40;
        assert_eq!(counters.charge_lost_call(None).tokens, 40);
        assert_eq!(counters.charge_lost_call(None), Spend::default());
        assert_eq!((counters.calls, counters.usage.input), (2, 140));
    }
}
