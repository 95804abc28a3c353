//! The check that comes before any write by a worker.

use airlock_config::Config;
use airlock_grant::Action;
use airlock_proto::Fault;
use airlock_run::Run;

use crate::context::{Gate, Result, Tx};
use crate::runs;

/// Locks the run that a grant is for, unless it has since passed to another worker.
pub(super) async fn lock(gate: &Gate, config: &Config, token: &str) -> Result<(Tx, Run)> {
    let grant = airlock_runtime::verify_grant(config, token, Action::Record)?;
    let mut tx = gate.pool.begin().await?;
    let run = runs::lock(&mut tx, grant.run).await?;
    if run.epoch == grant.epoch { Ok((tx, run)) } else { Err(Fault::stale_epoch().into()) }
}
