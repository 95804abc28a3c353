//! The two passes of an evaluation: choosing the tasks, and then attempting and scoring each.

use airlock_command::humanize::count;
use airlock_command::output::Output;
use anyhow::{Context as _, Result, bail};

use crate::attempt::Attempt;
use crate::bench::{Bench, Player};
use crate::contender::Contender;
use crate::examiner::examine;
use crate::git::Objects;
use crate::journal::{Journal, Key};
use crate::report::{Report, Row, Skipped, Standing};
use crate::scoring::{self, Score, Validation, Yardstick};
use crate::task::{Candidates, Origin, Task};

/// After this many commits in a row whose tests cannot be run, or whose fix is in the sandbox, older
/// ones will not do better.
const MAX_UNUSABLE: usize = 6;
/// How many commits are tried for each task that is wanted.
const TRIES_A_TASK: usize = 8;

pub(crate) struct Evaluation<'a> {
    pub(crate) bench: &'a mut Bench,
    pub(crate) objects: &'a Objects,
    /// Tests run in the sandbox of the first.
    pub(crate) contenders: &'a [Contender],
    pub(crate) journal: Journal,
    pub(crate) output: &'a Output,
}

#[derive(Default)]
pub(crate) struct Selection {
    /// Each with its tests, or with why it cannot be scored here.
    pub(crate) kept: Vec<(Task, Result<Yardstick, String>)>,
    skipped: Vec<Skipped>,
}

impl Selection {
    pub(crate) fn why_empty(&self) -> String {
        match self.skipped.last() {
            None => "no commit changes both code and tests. A shallow clone needs `git fetch --unshallow`".to_owned(),
            Some(last) => format!(
                "none of {} can be a task. The last was skipped because {}",
                count(self.skipped.len(), "candidate"),
                last.reason
            ),
        }
    }
}

impl Evaluation<'_> {
    pub(crate) async fn select(
        &mut self,
        mut candidates: Candidates,
        wanted: usize,
    ) -> Result<Selection> {
        let (mut selection, mut unusable) = (Selection::default(), 0);
        while selection.kept.len() < wanted
            && let Some(task) = candidates.next(self.objects).await?
        {
            let progress = format!("[{}/{wanted}]", selection.kept.len() + 1);
            self.output.note(format_args!("{progress} Checking {} {}", task.name(), task.title()));
            let validation = self.validate(&task).await?;
            let is_leaked = matches!(validation, Ok(Validation::Leaked(_)));
            unusable = if validation.is_err() || is_leaked { unusable + 1 } else { 0 };
            let reason = match validation {
                Ok(Validation::Kept(tests)) => {
                    let (failing, passing) = (tests.fail_to_pass.len(), tests.pass_to_pass.len());
                    let failing = count(failing, "test");
                    self.output
                        .note(format_args!("  kept: {failing} to mend, {passing} to keep passing"));
                    selection.kept.push((task, Ok(tests)));
                    continue;
                }
                Ok(Validation::Skipped(reason)) => reason,
                Ok(Validation::Leaked(path)) => {
                    format!("the sandbox has a copy of the fix, in {path}")
                }
                Err(error) => format!("{error:#}"),
            };
            // SWE-bench's own harness can score what cannot be scored here.
            if task.origin == Origin::TaskFile && self.contenders[0].model.is_some() && !is_leaked {
                self.output
                    .note(format_args!("  kept for its prediction, with no score: {reason}"));
                selection.kept.push((task, Err(reason)));
                continue;
            }
            self.output.note(format_args!("  skipped: {reason}"));
            selection.skipped.push(Skipped::new(&task, reason));
            let is_futile = unusable >= MAX_UNUSABLE
                || selection.skipped.len() >= wanted.max(3).saturating_mul(TRIES_A_TASK);
            if is_futile && task.origin == Origin::CommitMessage {
                break;
            }
        }
        Ok(selection)
    }

    /// The inner error is about this task alone.
    async fn validate(&mut self, task: &Task) -> Result<Result<Validation>> {
        let (objects, host) = (self.objects, &self.contenders[0]);
        let key = Key::validation(&task.digest(), &host.sandbox_digest());
        if let Some(known) = self.journal.get(&key)? {
            return Ok(Ok(known));
        }
        let Some(solution) = &task.solution else {
            return Ok(Ok(Validation::Skipped("it has no patch, or no test_patch".to_owned())));
        };
        self.prepare_examiner(task).await?;
        let profile = host.config.profiles.get(&host.config.policy.profile);
        let (found, problems) =
            examine(self.bench, objects, &task.base_tree, self.output, async |examiner| {
                scoring::validate(examiner, objects, task, solution, profile).await
            })
            .await?;
        match &found {
            Ok(kept @ Validation::Kept(_)) => self.journal.put(&key, kept)?,
            Ok(skipped) if problems.is_empty() => self.journal.put(&key, skipped)?,
            _ => problems.iter().for_each(|problem| self.output.warning(problem)),
        }
        Ok(found)
    }

    pub(crate) async fn run(&mut self, selection: Selection) -> Result<Report> {
        let mut standings: Vec<_> = self.contenders.iter().map(Standing::new).collect();
        for (number, (task, tests)) in (1..).zip(&selection.kept) {
            for (contender, standing) in self.contenders.iter().zip(&mut standings) {
                let (progress, label) =
                    (format!("[{number}/{}]", selection.kept.len()), &contender.label);
                self.output.note(format_args!(
                    "{progress} Asking {label} for {} {}",
                    task.name(),
                    task.title()
                ));
                let attempt = self.attempt(contender, task).await?;
                let score = match tests {
                    Ok(tests) => Ok((self.score(task, tests, &attempt).await?, tests)),
                    Err(reason) => Err(reason.as_str()),
                };
                let row = Row::new(task, attempt, score);
                self.output.note(format_args!("  {}", row.summary()));
                standing.add(row);
            }
        }
        Report::new(&self.objects.name, standings, selection.skipped)
    }

    async fn attempt(&mut self, contender: &Contender, task: &Task) -> Result<Attempt> {
        let key = Key::attempt(&task.digest(), &contender.digest());
        if let Some(known) = self.journal.get(&key)? {
            self.output.note("  an earlier evaluation has this attempt; --fresh asks again");
            return Ok(known);
        }
        self.bench.rewind_to(self.objects, &task.base).await?;
        let attempt = Attempt::make(self.bench, self.objects, contender, task, self.output).await?;
        if attempt.never_began() {
            bail!("the run ended as {} before any work. {}", attempt.stop_reason, attempt.detail);
        }
        self.journal.put(&key, &attempt)?;
        Ok(attempt)
    }

    async fn score(&mut self, task: &Task, tests: &Yardstick, attempt: &Attempt) -> Result<Score> {
        let (objects, host) = (self.objects, &self.contenders[0]);
        let unsolved = |detail: &str| Ok(Score { solved: false, detail: detail.to_owned() });
        if attempt.patch.is_empty() {
            return unsolved(format!("No pull request. {}", attempt.detail).trim_end());
        }
        let key = Key::score(&task.digest(), &host.sandbox_digest(), attempt);
        if let Some(known) = self.journal.get(&key)? {
            return Ok(known);
        }
        let overlay = &task.solution.as_ref().context("a task with tests has a solution")?.overlay;
        let changed = objects.with_patch(&task.base_tree, &attempt.patch).await?;
        let tree = overlay.over(objects, &changed).await?;
        if tree == overlay.over(objects, &task.base_tree).await? {
            return unsolved("It changed only tests or their configuration.");
        }
        self.prepare_examiner(task).await?;
        let (found, problems) =
            examine(self.bench, objects, &task.base_tree, self.output, async |examiner| {
                scoring::score(examiner, objects, &tree, tests).await
            })
            .await?;
        match found {
            // Next time the environment may be whole.
            Ok(score) if !score.solved && !problems.is_empty() => Ok(score),
            Ok(score) => self.journal.put(&key, &score).map(|()| score),
            Err(error) => unsolved(&format!("The tests could not be run on it: {error:#}")),
        }
    }

    async fn prepare_examiner(&mut self, task: &Task) -> Result<()> {
        self.bench.rewind_to(self.objects, &task.base).await?;
        self.bench.seat(Player::Examiner(&self.contenders[0])).await
    }
}
