//! How often a rule's candidates were right, by the operator's marks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::output::{Page, dim, plain};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Right,
    Wrong,
}

impl Mark {
    pub fn right_if(right: bool) -> Self {
        if right { Self::Right } else { Self::Wrong }
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Precision {
    rule: String,
    candidates: u64,
    right: u64,
    wrong: u64,
    /// Of the marked candidates. `None` until there is one.
    precision: Option<f64>,
}

/// Takes a rule, a mark, and how many of the rule's candidates have that mark.
pub fn by_rule(
    candidates: impl IntoIterator<Item = (String, Option<Mark>, u64)>,
) -> Vec<Precision> {
    let mut rules = BTreeMap::new();
    for (rule, mark, count) in candidates {
        let row = rules.entry(rule.clone()).or_insert(Precision { rule, ..Precision::default() });
        row.candidates += count;
        match mark {
            Some(Mark::Right) => row.right += count,
            Some(Mark::Wrong) => row.wrong += count,
            None => continue,
        }
        row.precision = Some(row.right as f64 / (row.right + row.wrong) as f64);
    }
    rules.into_values().collect()
}

pub fn write(page: &mut Page, rules: &[Precision]) {
    page.table(
        ["RULE", "CANDIDATES", "RIGHT", "WRONG", "PRECISION"],
        rules.iter().map(|row| {
            let share = row.precision.map(|share| plain(format!("{:.0}%", share * 100.0)));
            let [candidates, right, wrong] = [row.candidates, row.right, row.wrong].map(plain);
            [plain(&row.rule), candidates, right, wrong, share.unwrap_or(dim("none marked"))]
        }),
    );
}
