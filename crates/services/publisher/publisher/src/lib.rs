//! Publisher: the only holder of the App's key. It makes every call to GitHub, and it alone decides
//! whether a change is pushed.
//!
//! It trusts no caller. It serves only the repositories in its own configuration, narrows each grant
//! by its own policy, and reads on GitHub for itself whatever a person is said to have written.

mod bucket;
mod checks;
mod comments;
mod confirm;
mod context;
mod doctor;
mod error;
mod examine;
mod gauges;
mod grants;
mod holds;
mod intake;
mod lease;
mod lineage;
mod outbox;
mod prepare;
mod probe;
mod proposals;
mod purge;
mod reading;
mod report;
mod rpc;
#[cfg(test)]
mod samples;
mod second_person;
mod set_up;
mod source;
mod standing;
mod submit;
#[cfg(test)]
mod testing;
mod tidy;
mod tokens;
mod words;

use airlock_config::Role;
use airlock_runtime::{READY, Runtime, access};
use tokio::task::JoinSet;

use crate::context::Context;
pub use crate::set_up::set_up;

pub async fn serve(runtime: Runtime) -> anyhow::Result<()> {
    let bus = airlock_runtime::connect_bus(&runtime.config.get(), Role::Publisher).await?;
    let monitor = runtime.monitor.clone();
    let cx = Context::open(runtime, airlock_runtime::clients::gate(&bus)).await?;

    // Each returns after a shutdown.
    let mut workers = JoinSet::new();
    workers.spawn(outbox::run(cx.clone()));
    workers.spawn(second_person::run(cx.clone()));
    workers.spawn(tokens::revoke_on_order(cx.clone(), tokens::last_order(&cx.pool).await?));
    workers.spawn(comments::work(cx.clone()));
    workers.spawn(intake::work(cx.clone()));
    workers.spawn(tidy::work(cx.clone()));
    workers.spawn(checks::follow(cx.clone()));

    let services = access::serves(Role::Publisher);
    let serving = bus.serve(rpc::routes(&cx), services, cx.shutdown.clone()).await?;
    let pool = cx.pool.clone();
    monitor.needs("Postgres", move || airlock_store::answers(pool.clone()));
    let pool = cx.pool.clone();
    monitor.before_each_scrape(move || gauges::read(pool.clone()));
    monitor.needs_bus(&bus);
    monitor.now_serving();
    tracing::info!("{READY}");
    serving.drained().await;
    workers.join_all().await;
    Ok(())
}
