use airlock_proto::v1::finish_request::Ending;
use airlock_proto::{parse, required, v1};

use crate::asks;
use crate::context::{Gate, Result};
use crate::run::{State, rows};

pub(crate) async fn finish(gate: &Gate, request: v1::FinishRequest) -> Result<()> {
    let config = gate.config.get();
    let (mut tx, mut run) = super::lock_granted(gate, &config, &request.grant).await?;
    // A repeat, or something else ended the run first.
    if run.state != State::Running {
        return Ok(());
    }
    // The worker has reported all that it spent.
    run.call_estimate = 0;
    match required(request.ending, "ending")? {
        Ending::Stop(stop) => run.end(parse(&stop.reason)?, &stop.detail),
        Ending::Release(_) => run.release(),
        Ending::Park(command) => {
            let policy = config.policy_of(run.thread.repo).unwrap_or(&config.policy);
            asks::park(gate, &mut tx, &mut run, command, policy).await?;
        }
    }
    rows::transition(gate, &mut tx, &run).await?;
    Ok(tx.commit().await?)
}
