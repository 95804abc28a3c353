//! What each crate must never know, as far as the graph of dependencies can show it.

use std::collections::BTreeSet;
use std::path::Path;

const SERVICES: [&str; 5] = ["ingest", "gate", "agent-loop", "sandbox-runner", "publisher"];

/// All that a crate's program links of the workspace, and the other crates that those name.
fn knows(name: &str) -> BTreeSet<String> {
    let manifest =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../crates/{name}/Cargo.toml"));
    let manifest: toml::Table = std::fs::read_to_string(manifest).unwrap().parse().unwrap();
    let mut known = BTreeSet::new();
    for dependency in manifest["dependencies"].as_table().unwrap().keys() {
        let ours = dependency.strip_prefix("airlock-");
        known.extend(ours.map(knows).unwrap_or_default());
        known.insert(ours.unwrap_or(dependency).to_owned());
    }
    known
}

#[track_caller]
fn never_knows(name: &str, forbidden: &[&str]) {
    let found: Vec<_> =
        knows(name).into_iter().filter(|known| forbidden.contains(&&**known)).collect();
    assert!(found.is_empty(), "{name} depends on {found:?}");
}

#[test]
fn each_power_is_linked_into_one_service() {
    for (power, holder) in
        [("github", "publisher"), ("llm", "agent-loop"), ("sandbox", "sandbox-runner")]
    {
        let holders: Vec<_> =
            SERVICES.into_iter().filter(|service| knows(service).contains(power)).collect();
        assert_eq!(holders, [holder], "{power}");
    }
    never_knows("cli", &["github"]);
    never_knows("agent-loop", &["sqlx"]);
    never_knows("sandbox-runner", &["sqlx"]);
}

#[test]
fn no_service_links_another_or_the_simulator() {
    for service in SERVICES {
        never_knows(service, &SERVICES);
        never_knows(service, &["simulator", "openapi-check"]);
    }
}

#[test]
fn decisions_do_no_io() {
    for pure in
        ["domain", "policy", "diff-rules", "exposure", "markdown", "secrets", "audit", "toolchain"]
    {
        never_knows(pure, &["tokio", "reqwest", "sqlx", "tonic", "rustix", "tempfile"]);
    }
}

#[test]
fn the_toolbox_and_the_bus_stand_alone() {
    never_knows("toolbox", &["config", "bus", "grant", "tokio"]);
    never_knows("bus", &["proto"]);
    never_knows("proto", &["bus"]);
}
