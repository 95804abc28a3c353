//! No workflow hides the exposed job beside it, or breaks the lines that would accept its jobs.
#![no_main]

use airlock_workflows::{Context, Snapshot, analyze};

const EXPOSED: &str = "on: push\njobs: {leak: {runs-on: x, env: {T: '${{ secrets.T }}'}}}";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let base = [("any", bytes), ("exposed", EXPOSED.as_bytes())]
        .map(|(name, text)| (format!(".github/workflows/{name}.yml"), text.to_vec()));
    let snapshot = Snapshot { base: base.into(), default_branch: None };
    let report = analyze(&snapshot, &Context::new("main".parse().unwrap()));
    assert!(report.blocking().any(|job| job.job == "leak"));
    report.acceptance_toml().parse::<toml::Table>().unwrap();
});
