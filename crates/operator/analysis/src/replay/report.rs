//! The result of a replay.

use std::collections::BTreeMap;

use airlock_command::humanize::count;
use airlock_command::output::{Page, Span, bad, bold, dim, good, plain, warn};
use airlock_command::precision::{self, Mark, Precision};
use airlock_policy::event::Disposition;
use airlock_policy::reason::Reason;
use chrono::{DateTime, TimeDelta, Utc};
use serde::Serialize;

use super::funnel::Row;

const VERDICTS: [Disposition; 5] = [
    Disposition::Accepted,
    Disposition::WouldAccept,
    Disposition::Rejected,
    Disposition::Ignored,
    Disposition::Duplicate,
];

/// With more events than this, routine ones are only counted.
const MAX_LISTED_IN_FULL: usize = 50;

#[derive(Serialize)]
pub(super) struct Report<'a> {
    /// The number of events by verdict, and their `total`.
    funnel: BTreeMap<&'static str, usize>,
    candidates: Candidates,
    rules: Vec<Precision>,
    events: &'a [Row],
}

/// The events that matched a rule.
#[derive(Serialize)]
struct Candidates {
    count: usize,
    /// Those that the rate leaves out.
    undated: usize,
    first_event: Option<DateTime<Utc>>,
    last_event: Option<DateTime<Utc>>,
    per_week: Option<f64>,
    threshold: Option<f64>,
    meets_threshold: Option<bool>,
}

impl Candidates {
    fn of(rows: &[Row], threshold: Option<f64>) -> Self {
        let dates = || rows.iter().filter_map(|row| row.at);
        let (first_event, last_event) = (dates().min(), dates().max());
        let candidates = || rows.iter().filter(|row| row.is_candidate());
        let (count, dated) = (candidates().count(), candidates().filter_map(|row| row.at).count());
        // A busy afternoon says nothing of a whole week, so a shorter time counts as one.
        let week = TimeDelta::weeks(1);
        let per_week = first_event.zip(last_event).map(|(first, last)| {
            dated as f64 * week.as_seconds_f64() / (last - first).max(week).as_seconds_f64()
        });
        let meets_threshold = per_week.zip(threshold).map(|(rate, threshold)| rate >= threshold);
        let undated = count - dated;
        Self { count, undated, first_event, last_event, per_week, threshold, meets_threshold }
    }

    fn write(&self, page: &mut Page) {
        let (Some(rate), Some(first), Some(last)) =
            (self.per_week, self.first_event, self.last_event)
        else {
            return page.text("The events have no dates, so there is no rate a week.");
        };
        let short = if last - first < TimeDelta::weeks(1) { ", counted as one week" } else { "" };
        let (first, last) = (first.date_naive(), last.date_naive());
        page.line([
            bold(format!("{rate:.2} a week")),
            plain(format!("from {first} to {last}{short}.")),
        ]);
        if self.undated > 0 {
            page.text(format!(
                "That leaves out {} with no date.",
                count(self.undated, "candidate")
            ));
        }
        page.line([match self.threshold.zip(self.meets_threshold) {
            Some((threshold, true)) => good(format!("That meets your threshold of {threshold}.")),
            Some((threshold, false)) => {
                warn(format!("That is below your threshold of {threshold}."))
            }
            None => dim("To compare, set `policy.brake.candidates_per_week` or --threshold."),
        }]);
    }
}

impl<'a> Report<'a> {
    pub(super) fn new(
        events: &'a [Row],
        marks: &BTreeMap<String, Mark>,
        threshold: Option<f64>,
    ) -> Self {
        let with = |verdict| events.iter().filter(|row| row.verdict == verdict).count();
        let mut funnel = BTreeMap::from(VERDICTS.map(|verdict| (verdict.as_str(), with(verdict))));
        funnel.insert("total", events.len());
        let rules = precision::by_rule(events.iter().flat_map(|row| {
            row.rules.iter().map(|rule| (rule.clone(), marks.get(&row.id).copied(), 1))
        }));
        Self { funnel, candidates: Candidates::of(events, threshold), rules, events }
    }

    pub(super) fn write(&self, page: &mut Page) {
        if self.events.is_empty() {
            return page.text("There are no events in the input.");
        }
        self.write_events(page);
        page.heading(count(self.events.len(), "event"));
        page.indented(|page| page.columns(VERDICTS.map(|verdict| self.stage(verdict))));
        page.heading(count(self.candidates.count, "candidate") + " for proactive work");
        page.indented(|page| {
            self.candidates.write(page);
            if !self.rules.is_empty() {
                page.gap();
                precision::write(page, &self.rules);
            }
        });
    }

    fn write_events(&self, page: &mut Page) {
        let in_full = self.events.len() <= MAX_LISTED_IN_FULL;
        let is_routine = |row: &Row| {
            matches!(row.verdict, Disposition::Ignored | Disposition::Duplicate)
                || row.reason == Reason::NotAssessed
        };
        let listed = self.events.iter().filter(|row| in_full || !is_routine(row));
        page.table(
            ["EVENT", "VERDICT", "REASON"],
            listed.map(|row| [plain(&row.id), coloured(row.verdict), plain(explanation(row))]),
        );
        if !in_full {
            page.line([dim("The other events are only counted here; --json lists them all.")]);
        }
    }

    fn stage(&self, verdict: Disposition) -> [Span; 3] {
        let mut reasons = BTreeMap::<_, usize>::new();
        for row in self.events.iter().filter(|row| row.verdict == verdict) {
            *reasons.entry(row.reason.as_str()).or_default() += 1;
        }
        let total: usize = reasons.values().sum();
        let reasons = reasons.iter().map(|(reason, count)| format!("{reason} {count}"));
        [coloured(verdict), bold(total), dim(Vec::from_iter(reasons).join(", "))]
    }
}

fn explanation(row: &Row) -> String {
    if row.is_candidate() {
        let quotes = row.rules.iter().zip(&row.evidence);
        return Vec::from_iter(quotes.map(|(rule, quote)| format!("{rule}: \"{quote}\"")))
            .join("; ");
    }
    match &row.detail {
        Some(detail) => format!("{}: {detail}", row.reason.as_str()),
        None => row.reason.as_str().to_owned(),
    }
}

fn coloured(verdict: Disposition) -> Span {
    let name = verdict.as_str();
    match verdict {
        Disposition::Accepted => good(name),
        Disposition::WouldAccept => warn(name),
        Disposition::Rejected => bad(name),
        Disposition::Ignored | Disposition::Duplicate => dim(name),
    }
}
