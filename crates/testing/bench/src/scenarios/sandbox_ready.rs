//! From asking for a sandbox to the first result in it, with the source of a small repository.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::findings::Findings;
use crate::peers::Peers;
use crate::rig::{Rig, run, small_change, small_repo};
use crate::samples::{Samples, rounded};
use crate::traces::{Collector, Trace};

const POOLED: usize = 11;
const COLD: usize = 5;

pub(super) async fn measure(peers: &Peers) -> Result<Findings> {
    let (first, pooled) = ours(POOLED, None).await?;
    let (_, cold) = ours(COLD, Some(0)).await?;
    let peer = peers.mini_swe_agent_sessions(POOLED, &["true"]).await?;
    let ratio = rounded(peer.median() / cold.median());
    Ok(Findings::comparison("against mini-swe-agent", &pooled, &peer, (5.0, "5x"))
        .note("with no pool", format!("{cold}: {ratio:.2}x"))
        .with("cold", json!({"ours": cold.median(), "ours_p99": cold.p99(), "ratio": ratio}))
        .note("at a commit that is not cached", format!("{first:.0} ms"))
        .with("uncached_ms", first))
}

/// The first task, which has to get the source from publisher, and `count` more.
async fn ours(count: usize, pool: Option<i64>) -> Result<(f64, Samples)> {
    let collector = Collector::start().await?;
    let mut settings = collector.settings();
    if let Some(pool) = pool {
        settings.extend(toml::toml! { sandbox = { pool = pool } });
    }
    Rig::with(small_repo("widgets"), settings, async |rig| {
        rig.model.script([run(&["true"])].into_iter().chain(small_change()));
        rig.settle().await?;
        for _ in 0..=count {
            rig.task().await?;
        }
        Ok(())
    })
    .await?;
    let ready = |task: &Trace| Some(task.opening()? + task.times("execute_tool run").next()?);
    let mut times: Vec<_> = collector.tasks().iter().filter_map(ready).collect();
    ensure!(times.len() == count + 1, "spans were lost");
    Ok((rounded(times.remove(0)), Samples::new(times)?))
}
