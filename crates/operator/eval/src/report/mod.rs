//! The result of an evaluation: as JSON, as predictions, as a table and as a page.

mod html;
mod terminal;

use std::path::Path;

use airlock_command::humanize::{count, thousands};
use airlock_domain::{CommitId, Money, StopReason, text};
use anyhow::{Context as _, Result};
use serde::{Serialize, Serializer};

use crate::attempt::{self, Attempt};
use crate::contender::Contender;
use crate::journal;
use crate::scoring::{Score, Yardstick};
use crate::swe_bench::Prediction;
use crate::task::{Origin, Task};

const MAX_DETAIL_BYTES: usize = 400;

#[derive(Serialize)]
pub(crate) struct Report {
    repository: String,
    #[serde(flatten)]
    first: Standing,
    #[serde(skip_serializing_if = "Option::is_none")]
    compared: Option<Standing>,
    skipped: Vec<Skipped>,
    /// What a reader should know before trusting the figures.
    notes: Vec<String>,
}

/// How one configuration did.
#[derive(Serialize)]
pub(crate) struct Standing {
    model: String,
    tasks: Vec<Row>,
    solved: usize,
    /// The tasks that could be scored.
    total: usize,
    #[serde(rename = "dollars", serialize_with = "dollars")]
    cost: Money,
    oracle: bool,
}

#[derive(Serialize)]
pub(crate) struct Row {
    commit: CommitId,
    /// `None` if it could not be scored here.
    solved: Option<bool>,
    stop_reason: StopReason,
    calls: u64,
    tokens: u64,
    #[serde(rename = "dollars", serialize_with = "dollars")]
    cost: Money,
    instance_id: String,
    title: String,
    request_from: Origin,
    /// Why it is not solved.
    detail: String,
    fail_to_pass: Vec<String>,
    pass_to_pass: usize,
    #[serde(skip)]
    name: String,
    #[serde(skip)]
    is_narrowed: bool,
    #[serde(skip)]
    patch: String,
}

#[derive(Serialize)]
pub(crate) struct Skipped {
    commit: CommitId,
    title: String,
    pub(crate) reason: String,
}

fn dollars<S: Serializer>(money: &Money, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64(money.dollars())
}

impl Skipped {
    pub(crate) fn new(task: &Task, reason: String) -> Self {
        Self { commit: task.commit.clone(), title: task.title().to_owned(), reason }
    }
}

impl Row {
    /// Without a score, why there is none.
    pub(crate) fn new(
        task: &Task,
        attempt: Attempt,
        score: Result<(Score, &Yardstick), &str>,
    ) -> Self {
        let (solved, detail, tests) = match score {
            Ok((score, tests)) => (Some(score.solved), score.detail, Some(tests)),
            Err(reason) => (None, format!("It cannot be scored here: {reason}."), None),
        };
        let detail = Vec::from_iter(detail.split_whitespace()).join(" ");
        Self {
            commit: task.commit.clone(),
            solved,
            stop_reason: attempt.stop_reason,
            calls: attempt.calls,
            tokens: attempt.tokens,
            cost: attempt.cost,
            instance_id: task.id.clone(),
            title: task.title().to_owned(),
            request_from: task.origin,
            detail: text::head(&detail, MAX_DETAIL_BYTES).to_owned(),
            fail_to_pass: tests.iter().flat_map(|it| &it.fail_to_pass).cloned().collect(),
            pass_to_pass: tests.map_or(0, |it| it.pass_to_pass.len()),
            name: task.name().to_owned(),
            is_narrowed: task.origin == Origin::CommitMessage
                && tests.is_some_and(|it| !it.is_whole_suite),
            patch: attempt.patch,
        }
    }

    fn verdict(&self) -> &'static str {
        match self.solved {
            Some(true) => "solved",
            Some(false) => "unsolved",
            None => "unscored",
        }
    }

    fn spending(&self) -> String {
        format!("{}, {} tokens, {}", count(self.calls, "call"), thousands(self.tokens), self.cost)
    }

    pub(crate) fn summary(&self) -> String {
        format!("{}: {}. {}", self.verdict(), self.spending(), self.detail)
    }
}

impl Standing {
    pub(crate) fn new(contender: &Contender) -> Self {
        let (model, oracle) = (contender.label.clone(), contender.model.is_none());
        Self { model, tasks: Vec::new(), solved: 0, total: 0, cost: Money::default(), oracle }
    }

    pub(crate) fn add(&mut self, row: Row) {
        self.solved += usize::from(row.solved == Some(true));
        self.total += usize::from(row.solved.is_some());
        self.cost = self.cost + row.cost;
        self.tasks.push(row);
    }

    fn spending(&self) -> String {
        let each = self.cost.micros.checked_div(self.solved as u64).filter(|&micros| micros > 0);
        let each = each.map(|micros| format!(", {} for each that it solved", Money { micros }));
        format!("{} in all{}", self.cost, each.unwrap_or_default())
    }

    fn predictions(&self) -> serde_json::Result<String> {
        let line = |row: &Row| {
            let (instance_id, model_patch) = (&*row.instance_id, &*row.patch);
            let prediction =
                Prediction { instance_id, model_name_or_path: &self.model, model_patch };
            serde_json::to_string(&prediction).map(|json| json + "\n")
        };
        self.tasks.iter().map(line).collect()
    }
}

impl Report {
    pub(crate) fn new(
        repository: &str,
        standings: Vec<Standing>,
        skipped: Vec<Skipped>,
    ) -> Result<Self> {
        let mut standings = standings.into_iter();
        let (first, compared) = (standings.next().context("nobody took part")?, standings.next());
        let notes = notes(&first, compared.as_ref());
        Ok(Self { repository: repository.to_owned(), first, compared, skipped, notes })
    }

    fn standings(&self) -> impl Iterator<Item = &Standing> {
        [&self.first].into_iter().chain(&self.compared)
    }

    pub(crate) fn is_all_solved(&self) -> bool {
        self.standings().all(|standing| standing.solved == standing.total)
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        journal::write(&folder.join("report.json"), &(serde_json::to_string_pretty(self)? + "\n"))?;
        journal::write(&folder.join("report.html"), &html::render(self)?)?;
        journal::write(&folder.join("predictions.jsonl"), &self.first.predictions()?)?;
        let second = folder.join("predictions-compared.jsonl");
        match &self.compared {
            Some(compared) => journal::write(&second, &compared.predictions()?),
            None if second.exists() => Ok(std::fs::remove_file(second)?),
            None => Ok(()),
        }
    }
}

fn notes(first: &Standing, compared: Option<&Standing>) -> Vec<String> {
    let rows = |wanted: fn(&Row) -> bool| first.tasks.iter().filter(|row| wanted(row)).count();
    let mut notes = Vec::new();
    if first.oracle {
        notes.push(
            "The oracle plays the real fix. It checks the evaluation, and measures no model."
                .to_owned(),
        );
    }
    if let Some(second) = compared {
        let only = |one: &Standing, other: &Standing| {
            let pairs = one.tasks.iter().zip(&other.tasks);
            let won = pairs.filter(|(one, other)| one.solved > other.solved).count();
            format!("{} solved {} that the other did not", one.model, count(won, "task"))
        };
        notes.push(format!("{}, and {}.", only(first, second), only(second, first)));
    }
    for Standing { model, tasks, .. } in [first].into_iter().chain(compared) {
        let faults = tasks.iter().filter(|row| attempt::is_fault(row.stop_reason)).count();
        let note =
            format!("{} of {model} ended on a fault outside the model.", count(faults, "run"));
        notes.extend((faults > 0).then_some(note));
    }
    for (tasks, note) in [
        (
            rows(|row| row.request_from == Origin::CommitMessage),
            "the request was made from the commit message, which can give the fix away",
        ),
        (
            rows(|row| row.is_narrowed),
            "the whole suite timed out, so only the changed test files ran",
        ),
        (rows(|row| row.solved.is_none()), "there is a prediction and no score"),
    ] {
        notes.extend((tasks > 0).then(|| format!("For {}, {note}.", count(tasks, "task"))));
    }
    notes
}
