use std::fmt;
use std::ops::Add;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Tokens of one model call or more. The four counts do not overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Usage {
    /// What counts against a token budget. A cache read costs about a tenth, so it counts a tenth.
    pub fn weighted(&self) -> u64 {
        [self.input, self.output, self.cache_write, self.cache_read.div_ceil(10)]
            .into_iter()
            .fold(0, u64::saturating_add)
    }

    /// How much of the context window the request took.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
        }
    }
}

/// US dollars, in whole millionths so that sums are exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Money {
    pub micros: u64,
}

impl Money {
    /// `None` for an amount that is negative or not finite.
    pub fn from_dollars(dollars: f64) -> Option<Self> {
        (dollars.is_finite() && dollars >= 0.0)
            .then(|| Self { micros: (dollars * 1e6).round() as u64 })
    }

    pub fn dollars(self) -> f64 {
        self.micros as f64 / 1e6
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { micros: self.micros.saturating_add(other.micros) }
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.micros {
            1..5_000 => f.pad("under $0.01"),
            _ => f.pad(&format!("${:.2}", self.dollars())),
        }
    }
}

/// The measures of a run's budget: an amount spent, or an amount left.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "StoredTally", into = "StoredTally")]
pub struct Tally {
    pub calls: u64,
    /// [Weighted](Usage::weighted).
    pub tokens: u64,
    /// `None` where no prices are configured.
    pub cost: Option<Money>,
    pub time: Duration,
}

impl Tally {
    pub fn milliseconds(&self) -> u64 {
        self.time.as_millis().try_into().unwrap_or(u64::MAX)
    }
}

/// Plain numbers, which SQL can add up.
#[derive(Serialize, Deserialize)]
struct StoredTally {
    calls: u64,
    tokens: u64,
    cost_micros: Option<u64>,
    milliseconds: u64,
}

impl From<Tally> for StoredTally {
    fn from(tally: Tally) -> Self {
        Self {
            calls: tally.calls,
            tokens: tally.tokens,
            cost_micros: tally.cost.map(|cost| cost.micros),
            milliseconds: tally.milliseconds(),
        }
    }
}

impl From<StoredTally> for Tally {
    fn from(StoredTally { calls, tokens, cost_micros, milliseconds }: StoredTally) -> Self {
        let cost = cost_micros.map(|micros| Money { micros });
        Self { calls, tokens, cost, time: Duration::from_millis(milliseconds) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_read_counts_a_tenth() {
        let usage = Usage { input: 1, output: 2, cache_read: 1000, cache_write: 4 };
        assert_eq!((usage.weighted(), usage.prompt()), (107, 1005));
    }

    #[test]
    fn a_provider_cannot_overflow_a_count() {
        let huge = Usage { input: u64::MAX, output: u64::MAX, ..Usage::default() };
        assert_eq!((huge + huge).weighted(), u64::MAX);
    }

    #[test]
    fn small_costs_do_not_read_as_free() {
        let shown = |dollars| Money::from_dollars(dollars).map(|money| money.to_string());
        assert_eq!(shown(0.001).unwrap(), "under $0.01");
        assert_eq!(shown(1.5).unwrap(), "$1.50");
        assert_eq!(shown(-1.0), None);
    }
}
