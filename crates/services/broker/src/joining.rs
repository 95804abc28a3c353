//! Joining the bus. An installation from before broker has no key for it, and must still start.

use std::time::Duration;

use airlock_bus::Bus;
use airlock_config::{Role, Secret};
use airlock_runtime::Runtime;

const TRY_EVERY: Duration = Duration::from_secs(2);
const WAITING: &str = "broker has no key yet, and does nothing until it has: run `airlock init`, \
                       then give NATS the new nats.conf";

/// `None` if the service was stopped while it waited for a key.
pub(crate) async fn join(runtime: &Runtime) -> anyhow::Result<Option<Bus>> {
    let connect = async || airlock_runtime::connect_bus(&runtime.config.get(), Role::Broker).await;
    if runtime.config.get().secrets(Role::Broker).read_optional(Secret::NatsSeed)?.is_some() {
        return connect().await.map(Some);
    }
    tracing::warn!("{WAITING}");
    // Compose and Helm wait for every container to be ready.
    runtime.monitor.now_serving();
    let wait = async {
        loop {
            tokio::time::sleep(TRY_EVERY).await;
            match connect().await {
                Ok(bus) => return bus,
                Err(error) => tracing::debug!(%error, "cannot join the bus yet"),
            }
        }
    };
    Ok(runtime.shutdown.run_until_cancelled(wait).await)
}
