//! From the claim of a task on Flask to the result of its first command, with the environment in
//! the cache.

use std::path::Path;
use std::time::{Duration, Instant};

use airlock_config::Role;
use airlock_simulator::github::NewRepo;
use anyhow::{Result, ensure};
use serde_json::json;

use crate::findings::Findings;
use crate::rig::{Rig, run, small_change};
use crate::samples::{Samples, millis, rounded};
use crate::traces::{Collector, Trace};

const TASKS: usize = 5;
const TARGET_MS: f64 = 2_000.0;
const LONGEST_BUILD: Duration = Duration::from_mins(20);

pub(super) async fn measure(flask: &Path) -> Result<Findings> {
    let collector = Collector::start().await?;
    let repo = NewRepo::new("acme", "flask").with_read_only_workflow_token().history(flask, "HEAD");
    let build = Rig::with(repo, collector.settings(), async |rig| {
        rig.stack.start(&[Role::Broker]).await?;
        // A step that fails breaks the scenario, so this one shows that the environment is there.
        let proof = run(&["python", "-c", "import flask, pytest"]);
        rig.model.script([run(&["true"]), proof].into_iter().chain(small_change()));
        let started = Instant::now();
        rig.request(&rig.repo);
        rig.github.try_wait_for(LONGEST_BUILD, |state| state.pull_requests().pop()).await?;
        let build = started.elapsed();
        rig.settle().await?;
        for pool in [2, 0] {
            rig.stack.reconfigure(toml::toml! { sandbox = { pool = pool } }).await?;
            for _ in 0..TASKS {
                rig.task().await?;
            }
        }
        Ok(build)
    })
    .await?;
    let times: Vec<_> = collector.tasks().iter().skip(1).filter_map(ready).collect();
    ensure!(times.len() == 2 * TASKS, "spans were lost");
    let pooled = Samples::new(times[..TASKS].iter().copied())?;
    let cold = Samples::new(times[TASKS..].iter().copied())?;
    let figures = json!({
        "ours": pooled.median(), "ours_p99": pooled.p99(), "cold": cold.median(), "unit": "ms",
        "first_task_ms": millis(build),
    });
    Ok(Findings::new(figures)
        .target("claim to first command", pooled.to_string(), "2 s", pooled.median() <= TARGET_MS)
        .note("with no pool", &cold)
        .note("the first task, which builds it", format!("{:.0} s", build.as_secs_f64())))
}

fn ready(task: &Trace) -> Option<f64> {
    let named = |name: &'static str| task.0.iter().filter(move |span| span.name == name);
    let claimed = named("claim").map(|span| span.start_time_unix_nano).min()?;
    let answered = named("execute_tool run").map(|span| span.end_time_unix_nano).min()?;
    Some(rounded(answered.checked_sub(claimed)? as f64 / 1e6))
}
