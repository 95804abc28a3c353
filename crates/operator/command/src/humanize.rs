//! Numbers and times, to and from the way people write them.

use std::fmt::Display;
use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};

/// `1 file`, `2 files`, `2 deliveries`.
pub fn count(number: impl Display, noun: &str) -> String {
    match (number.to_string(), noun.strip_suffix("ry")) {
        (number, _) if number == "1" => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ries"),
        (number, None) => format!("{number} {noun}s"),
    }
}

/// `1,234,567`.
pub fn thousands(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// In its two largest units, such as `3h 20m`, which the configuration can read.
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        s @ ..60 => format!("{s}s"),
        s @ ..3600 => format!("{}m {}s", s / 60, s % 60),
        s @ ..86_400 => format!("{}h {}m", s / 3600, s % 3600 / 60),
        s => format!("{}d {}h", s / 86_400, s % 86_400 / 3600),
    }
}

pub fn ago(then: DateTime<Utc>) -> String {
    match (Utc::now() - then).num_minutes() {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes}m ago"),
        minutes @ ..2880 => format!("{}h ago", minutes / 60),
        minutes => format!("{}d ago", minutes / 1440),
    }
}

/// A time in RFC 3339, or a day, which starts at midnight UTC.
pub fn parse_time(text: &str) -> Option<DateTime<Utc>> {
    let text = text.trim();
    // "03-04-05" is no day in the year 3.
    if text.find('-') != Some(4) {
        return None;
    }
    let day = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
    text.parse().ok().or_else(day)
}

/// A time, a day, or a time ago.
pub fn parse_since(text: &str) -> Result<DateTime<Utc>, &'static str> {
    let ago = || {
        let span = TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?;
        Utc::now().checked_sub_signed(span)
    };
    parse_time(text)
        .or_else(ago)
        .ok_or("give a day such as 2026-01-31, or a time ago such as 12weeks")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_reads_back_as_the_configuration_reads_it() {
        for (seconds, text) in [(59, "59s"), (61, "1m 1s"), (12_000, "3h 20m"), (90_000, "1d 1h")] {
            assert_eq!(duration(Duration::from_secs(seconds)), text);
            assert_eq!(humantime::parse_duration(text).unwrap().as_secs(), seconds);
        }
    }

    #[test]
    fn an_ambiguous_day_is_no_time() {
        assert_eq!(parse_time("2026-03-04"), parse_time("2026-03-04T01:00:00+0100"));
        assert!(parse_time("2026-03-04").is_some());
        assert_eq!((parse_time("03/04/2026"), parse_time("03-04-05")), (None, None));
    }
}
