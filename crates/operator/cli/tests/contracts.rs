//! The real binary, on cases and workflows that are kept outside the repository.
#![allow(clippy::unwrap_used)]

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

fn data() -> PathBuf {
    std::env::var_os("AIRLOCK_CONTRACTS")
        .expect("set AIRLOCK_CONTRACTS to the folder of data")
        .into()
}

fn funnel(mode: &str) -> Vec<String> {
    let output = Command::new(env!("CARGO_BIN_EXE_airlock"))
        .current_dir(data().join("../../cases/funnel"))
        .args(["replay", "--json", "--config", "airlock.toml", "--mode", mode])
        .args(["--assessments", "assessments.json", "events.json"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let row = |event: &Value| {
        ["id", "verdict", "reason"].map(|key| event[key].as_str().unwrap()).join(" ")
    };
    report["events"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn the_funnel_comes_out_as_specified_in_each_mode() {
    for (mode, matched) in [("observe", "would-accept"), ("auto", "accepted"), ("off", "")] {
        let assessed = |id, result: &str| match mode {
            "off" => format!("{id} ignored mode-off"),
            _ => format!("{id} {result}"),
        };
        let matched = format!("{matched} rule");
        let expected = [
            "e1 accepted mention",
            "e2 ignored mention-from-stranger",
            "e3 ignored bot-sender",
            "e4 ignored bot-sender",
            &assessed("e5", &matched),
            &assessed("e6", &matched),
            &assessed("e7", "ignored no-rule-matched"),
            &assessed("e8", "rejected rule-not-judged"),
            &assessed("e9", "rejected evidence-not-in-event"),
            "e10 ignored stranger",
            "e5 duplicate same-id",
        ];
        assert_eq!(funnel(mode), expected, "in {mode}");
    }
}
