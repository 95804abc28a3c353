//! Shows that each check can fail, by taking away the one protection that it is about.

use airlock_toolbox::MemoryKind;

use super::fixtures::Fixtures;
use super::{Probe, SMALL};
use crate::loosening::Loosening;
use crate::{Check, Error, Finding, Limits};

/// A loosened limit is still a limit, in case an attempt should ever run away.
const LOOSER: u32 = 8;

#[derive(Debug, Clone)]
pub struct Control {
    pub check: Check,
    pub outcome: ControlOutcome,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ControlOutcome {
    /// That check failed, in these words, and no other did.
    Caught(String),
    /// These failed instead, or as well.
    Missed(Vec<Finding>),
    /// The back end has no setting that takes the protection away.
    Impossible(&'static str),
}

impl Probe {
    /// No source and no command enters the loosened sandboxes, and they are gone on return.
    pub async fn control(&self, check: Check) -> Result<Control, Error> {
        if let Some(why) = self.backend.cannot_loosen(check) {
            return Ok(Control { check, outcome: ControlOutcome::Impossible(why) });
        }
        let fixtures = Fixtures::new()?;
        let (limits, loosening) = loosen(check, &fixtures)?;
        let report = self.examine(&fixtures, limits, &loosening, &[MemoryKind::Heap]).await?;
        let failures: Vec<_> = report.failures().cloned().collect();
        let outcome = match &failures[..] {
            [only] if only.check == check => ControlOutcome::Caught(only.detail.clone()),
            _ => ControlOutcome::Missed(failures),
        };
        Ok(Control { check, outcome })
    }
}

fn loosen(check: Check, fixtures: &Fixtures) -> Result<(Limits, Loosening), Error> {
    let (mut limits, mut loosening) = (SMALL, Loosening::None);
    match check {
        Check::Environment => loosening = Loosening::StrayVariable,
        Check::Credentials => loosening = Loosening::Show(fixtures.folder().to_owned()),
        Check::Capabilities => loosening = Loosening::Capability,
        Check::NoNewPrivileges => loosening = Loosening::NewPrivileges,
        Check::NotRoot => loosening = Loosening::Root,
        Check::ReadOnlyRoot => loosening = Loosening::WritableRoot,
        Check::Seccomp => loosening = Loosening::NoSeccomp,
        Check::Network => loosening = Loosening::HostNetwork,
        Check::OtherTasks => loosening = Loosening::Share(fixtures.make_shared_folder()?),
        Check::Processes => limits.processes *= LOOSER,
        Check::Memory => limits.memory_bytes *= u64::from(LOOSER),
        Check::Disk => limits.workspace_bytes *= u64::from(LOOSER),
    }
    Ok((limits, loosening))
}
