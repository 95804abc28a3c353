//! How the verify commands do without the change.

use std::collections::HashMap;

use airlock_proto::Fault;
use airlock_report::Stage;

use super::Argv;
use super::attempt::Attempt;
use super::tree::{Job, Ran, Tree};
use crate::factory::SandboxFactory;
use crate::source::Source;

/// The base stays the same for a session, so nothing is run on it twice for its result.
#[derive(Default)]
pub(super) struct Base(HashMap<Argv, Ran>);

impl Base {
    pub(super) fn get(&self, job: &Job) -> Option<&Ran> {
        self.0.get(job.argv())
    }

    /// Runs what it takes to tell, of each failure, whether the base has it too.
    pub(super) async fn explain(
        &mut self,
        factory: &SandboxFactory<'_>,
        source: &mut Source,
        attempts: &[Attempt],
    ) -> Result<(), Fault> {
        let is_unexplained = |it: &Attempt| {
            it.has_failed() && it.for_base.as_ref().is_some_and(|job| self.get(job).is_none())
        };
        let unexplained: Vec<_> = attempts.iter().map(is_unexplained).collect();
        let Some(last) = unexplained.iter().rposition(|&it| it) else { return Ok(()) };
        factory.enter(Stage::VerifyingBase);
        let tree = Tree::base(factory, source).await?;
        for (attempt, is_unexplained) in attempts.iter().zip(unexplained).take(last + 1) {
            let Some(job) = &attempt.for_base else { continue };
            if is_unexplained || attempt.may_build() {
                self.0.insert(job.argv().clone(), tree.run(job).await?);
            }
        }
        Ok(())
    }
}
