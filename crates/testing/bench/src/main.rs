//! The benchmarks: release builds of the five services, with every check, fsync and audit record
//! on, against peers on the same machine. `scripts/bench` installs the peers and runs this.

mod delivery;
mod findings;
mod machine;
mod peers;
mod prose;
mod rig;
mod samples;
mod scenarios;
mod traces;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context as _, Result, ensure};
use clap::Parser;
use serde_json::{Map, json};

use crate::peers::Peers;
use crate::scenarios::Scenario;

/// Measures Airlock. A missed target is reported; only a scenario that breaks fails the run.
#[derive(Parser)]
struct Arguments {
    /// A Python that has mini-swe-agent and SWE-ReX
    #[arg(long)]
    python: PathBuf,
    /// Flask's source, as a git repository
    #[arg(long)]
    flask: PathBuf,
    /// Where the figures go, as JSON
    #[arg(long, default_value = "target/bench.json")]
    output: PathBuf,
    /// Accept a debug build, to try a scenario out. Its figures are far too high
    #[arg(long)]
    debug: bool,
    /// What to run. With none, all of them
    scenarios: Vec<Scenario>,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { python, flask, output, debug, scenarios } = Arguments::parse();
    ensure!(debug || !cfg!(debug_assertions), "only a release build is worth measuring");
    airlock_runtime::prepare_process()?;
    let peers = Peers { python };
    let mut figures = Map::from_iter([("hardware".to_owned(), machine::describe().await?)]);
    let (mut table, mut broken) = (vec![findings::heading()], Vec::new());

    for scenario in if scenarios.is_empty() { Scenario::all() } else { &scenarios } {
        let (name, started) = (scenario.name(), Instant::now());
        eprintln!("{name} ...");
        match scenario.run(&peers, &flask).await {
            Ok(findings) => {
                eprintln!("{name} took {:.0} s", started.elapsed().as_secs_f64());
                table.extend(findings.rows(&name));
                figures.insert(name, findings.into_json());
            }
            Err(error) => {
                eprintln!("{name} broke: {error:#}");
                figures.insert(name.clone(), json!({"error": format!("{error:#}")}));
                broken.push(name);
            }
        }
    }
    println!("{}", findings::align(&table));
    std::fs::write(&output, serde_json::to_string_pretty(&figures)? + "\n")
        .with_context(|| format!("cannot write {}", output.display()))?;
    ensure!(broken.is_empty(), "these broke: {}", broken.join(", "));
    Ok(())
}
