use std::time::Duration;

/// Exponential back-off.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The wait after a failure that had `earlier_failures` just before it.
    pub fn after(self, earlier_failures: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(earlier_failures)).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest() {
        let backoff = Backoff { first: Duration::from_secs(2), longest: Duration::from_secs(9) };
        let waits = [0, 1, 2, 3, u32::MAX].map(|failures| backoff.after(failures).as_secs());
        assert_eq!(waits, [2, 4, 8, 9, 9]);
    }
}
