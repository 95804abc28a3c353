//! Telling the model that its budget is running out. Gate enforces it.

use airlock_proto::v1::Tally;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Warned {
    #[default]
    Not,
    Low,
    Last,
}

/// Whether gate would refuse another model call.
pub(crate) fn is_spent(left: &Tally) -> bool {
    [left.calls, left.tokens, left.milliseconds].contains(&0) || left.cost_micros == Some(0)
}

impl Warned {
    /// The warning that is due before the next call, unless it has been given.
    pub(crate) fn next(&mut self, limits: &Tally, left: &Tally) -> Option<String> {
        let cost = left.cost_micros.zip(limits.cost_micros);
        let (percent, measure) = [
            (Some((left.calls, limits.calls)), "turns"),
            (Some((left.tokens, limits.tokens)), "tokens"),
            (Some((left.milliseconds, limits.milliseconds)), "time"),
            (cost, "money"),
        ]
        .into_iter()
        .filter_map(|(amounts, measure)| {
            let (left, limit) = amounts?;
            Some(((u128::from(left) * 100).checked_div(limit.into())?, measure))
        })
        .min()?;
        let due = match percent {
            _ if is_spent(left) => return None,
            _ if percent <= 5 || left.calls == 1 => Self::Last,
            ..=20 => Self::Low,
            _ => Self::Not,
        };
        if due <= *self {
            return None;
        }
        *self = due;
        let advice = match due {
            Self::Last => "Call `finish` now and say what is left undone, or reply in text.",
            _ => "Start nothing new, and bring the work to a state that you can finish with.",
        };
        Some(format!(
            "Your budget is running out: {percent}% of your {measure} left. Turns left, \
             counting this one: at most {}. {advice}",
            left.calls
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Tally =
        Tally { calls: 60, tokens: 1000, cost_micros: Some(1000), milliseconds: 1000 };

    #[test]
    fn the_model_is_warned_twice() {
        let mut warned = Warned::default();
        let warns = |&calls: &u64| warned.next(&LIMITS, &Tally { calls, ..LIMITS }).is_some();
        assert_eq!((0..=60).rev().filter(warns).collect::<Vec<_>>(), [12, 3]);
    }

    #[test]
    fn the_scarcest_measure_is_named() {
        let warning = |left| Warned::default().next(&LIMITS, &left);
        assert!(warning(Tally { tokens: 100, ..LIMITS }).unwrap().contains("10% of your tokens"));
        assert!(warning(Tally { milliseconds: 9, ..LIMITS }).unwrap().contains("time"));
        assert!(warning(Tally { cost_micros: Some(9), ..LIMITS }).unwrap().contains("money"));
        assert_eq!(warning(Tally { cost_micros: None, tokens: 210, ..LIMITS }), None);
    }

    #[test]
    fn no_price_is_not_a_spent_budget() {
        assert!(is_spent(&Tally { cost_micros: Some(0), ..LIMITS }));
        assert!(!is_spent(&Tally { cost_micros: None, calls: 1, ..LIMITS }));
    }
}
