//! A worker's hold on a run: it claims it, records its progress, watches for a stop, and lets go.

mod checkpoint;
mod claim;
mod finish;
mod record;
mod watch;

pub(crate) use claim::claim;
pub(crate) use finish::finish;
pub(crate) use record::record;
pub(crate) use watch::watch;

use airlock_config::Config;
use airlock_grant::Action;
use airlock_proto::Fault;

use crate::context::{Gate, Result, Tx};
use crate::run::{Run, rows};

/// Locks the run that a grant is for, unless it has since passed to another worker.
async fn lock_granted(gate: &Gate, config: &Config, token: &str) -> Result<(Tx, Run)> {
    let grant = airlock_runtime::verify_grant(config, token, Action::Record)?;
    let mut tx = gate.pool.begin().await?;
    let run = rows::lock(&mut tx, grant.run).await?;
    if run.epoch == grant.epoch { Ok((tx, run)) } else { Err(Fault::stale_epoch().into()) }
}
