//! What a queued run waits for, as its status comment shows it.

use airlock_domain::{RepoId, RunId};
use airlock_report::Waiting;
use airlock_run::Run;
use airlock_store::fence::Control;
use airlock_store::tables::runs;

use crate::context::{Gate, Result, Tx};
use crate::spend;

/// How many statuses one sweep corrects.
const BATCH: u16 = 50;

/// What holds up whole repositories, as opposed to one run.
struct Conditions {
    control: Control,
    funded: Vec<RepoId>,
}

impl Conditions {
    async fn read(gate: &Gate, tx: &mut Tx) -> Result<Self> {
        let control = Control::read(&mut **tx).await?;
        Ok(Self { control, funded: spend::funded(&gate.config.get(), &mut **tx).await? })
    }

    fn waiting(&self, repo: RepoId, is_blocked: bool) -> Waiting {
        match self.control {
            Control::Halted => Waiting::Halted,
            Control::Paused => Waiting::Paused,
            Control::Running if !self.funded.contains(&repo) => Waiting::DailyBudget,
            Control::Running if is_blocked => Waiting::Turn,
            Control::Running => Waiting::Worker,
        }
    }
}

/// Sets what a queued run waits for now. `false` if that is no change.
pub(crate) async fn update(gate: &Gate, tx: &mut Tx, run: &mut Run) -> Result<bool> {
    let conditions = Conditions::read(gate, tx).await?;
    let is_blocked = runs::is_blocked(&mut **tx, run.id).await?;
    Ok(run.wait_for(conditions.waiting(run.thread.repo, is_blocked)))
}

/// The oldest queued runs that wait for something other than their status says.
pub(crate) async fn outdated(gate: &Gate, tx: &mut Tx) -> Result<Vec<RunId>> {
    let conditions = Conditions::read(gate, tx).await?;
    let mut groups = runs::queued_groups(&mut **tx, BATCH).await?;
    groups.retain(|group| group.waiting != Some(conditions.waiting(group.repo, group.is_blocked)));
    let mut ids: Vec<_> = groups.into_iter().flat_map(|group| group.oldest).collect();
    ids.sort_unstable();
    ids.truncate(BATCH.into());
    Ok(ids)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_widest_obstacle_is_the_one_shown() {
        let (funded, spent) = (RepoId::github(1), RepoId::github(2));
        let waiting = |control, repo, is_blocked| {
            Conditions { control, funded: vec![funded] }.waiting(repo, is_blocked)
        };
        assert_eq!(waiting(Control::Halted, spent, true), Waiting::Halted);
        assert_eq!(waiting(Control::Paused, spent, true), Waiting::Paused);
        assert_eq!(waiting(Control::Running, spent, true), Waiting::DailyBudget);
        assert_eq!(waiting(Control::Running, funded, true), Waiting::Turn);
        assert_eq!(waiting(Control::Running, funded, false), Waiting::Worker);
    }
}
