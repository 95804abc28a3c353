use airlock_domain::registry::{Ecosystem, Registry};

use crate::testing::{given, plan, plan_with, verify, versions};
use crate::{Discovered, Plan, Settings};

const CRATE: [(&str, &str); 2] = [
    ("Cargo.toml", "[package]\nname = 'a'\nrust-version = '1.68'\n"),
    ("src/lib.rs", "pub fn secret() {}"),
];

fn with(more: &[(&str, &str)]) -> Plan {
    plan(&[&CRATE, more].concat())
}

#[test]
fn a_fetch_gets_a_workspaces_manifests_and_no_source() {
    let plan = plan(&[
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['crates/*']\n[patch.crates-io]\np = { path = 'vendor/p' }\n",
        ),
        ("Cargo.lock", "[[package]]\nname = \"openssl-sys\"\n"),
        (
            "crates/a/Cargo.toml",
            "[package]\nname = 'a'\n[[bench]]\nname = 'b'\n[[bin]]\npath = '../../.env'\n",
        ),
        ("crates/a/src/lib.rs", "secret"),
        ("crates/a/src/other.rs", "secret"),
        ("crates/a/benches/b.rs", "secret"),
        ("vendor/p/Cargo.toml", "[package]\nname = 'p'\n[lib]\npath = 'p.rs'\n"),
        ("vendor/p/p.rs", "secret"),
        ("fuzz/Cargo.toml", "[package]\nname = 'fuzz'\n"),
        (".env", "secret"),
    ]);
    let expected = [
        "Cargo.lock",
        "Cargo.toml",
        "crates/a/Cargo.toml",
        "crates/a/benches/b.rs",
        "crates/a/src/lib.rs",
        "vendor/p/Cargo.toml",
        "vendor/p/p.rs",
    ];
    assert_eq!(given(&plan), expected);
    assert!(plan.deps.as_ref().unwrap().files.values().all(|content| content != b"secret"));
    assert_eq!(verify(&plan), ["cargo test --workspace", "cargo test"]);
    assert!(plan.tools.unwrap().steps[0].run[7].contains("openssl"));
}

#[test]
fn only_manifests_decide_the_layers() {
    let (one, other) = (with(&[]), with(&[("tests/new.rs", ""), ("src/new.rs", "")]));
    assert_eq!(one, other);
    let locked = with(&[("Cargo.lock", "version = 4")]);
    assert_eq!(one.tools, locked.tools);
    assert_ne!(one.deps.unwrap().digest, locked.deps.unwrap().digest);
    assert_ne!(one.warm.unwrap().digest, locked.warm.unwrap().digest);
}

#[test]
fn a_pin_is_honoured_and_a_minimum_is_only_that() {
    assert_eq!(versions(&with(&[]))[0], ">=1.95");
    assert_eq!(
        versions(&plan(&[("Cargo.toml", "package.rust-version = '1.200.1'")]))[0],
        ">=1.200"
    );
    let pinned = with(&[("rust-toolchain.toml", "# Ours\n[toolchain]\nchannel = '1.81.0'\n")]);
    assert_eq!(versions(&pinned), ["=1.81.0", "=1.81", ">=1.81,<1.85", ""]);
    assert_eq!(versions(&with(&[("rust-toolchain", "1.70\n")]))[0], "=1.70");
    assert!(pinned.problems.is_empty() && !pinned.variables.contains_key("RUSTC_BOOTSTRAP"));

    let nightly = with(&[("rust-toolchain", "nightly-2025-03-01\n")]);
    assert_eq!(versions(&nightly)[0], "=1.87");
    assert!(nightly.problems[0].contains("nightly") && nightly.variables["RUSTC_BOOTSTRAP"] == "1");
}

#[test]
fn cargos_configuration_reaches_a_fetch_only_as_registries() {
    let config = "build.rustc-wrapper = './run-me'
        registry.global-credential-providers = ['./run-me']
        [registries]
        theirs = { index = 'sparse+https://registry.example/theirs/', credential-provider = './run-me' }
        local = { index = 'file:///run-me' }";
    let ours = Registry {
        name: "ours".into(),
        ecosystem: Ecosystem::Rust,
        url: "https://registry.example/ours/".into(),
        scope: None,
        replaces_default: true,
        has_credential: true,
    };
    let settings = Settings { registries: vec![ours], ..Settings::default() };
    let files = [&CRATE[..], &[(".cargo/config.toml", config)]].concat();
    let plan = plan_with(&files, &settings, &Discovered::default());
    assert_eq!(given(&plan), ["Cargo.toml", "src/lib.rs"]);
    let config =
        String::from_utf8(plan.deps.unwrap().files[".airlock/cargo.toml"].clone()).unwrap();
    assert!(config.contains("/theirs/") && config.contains("replace-with = \"ours\""), "{config}");
    assert!(!config.contains("run-me"), "{config}");
}

#[test]
fn a_registry_that_the_repository_names_too_has_one_name() {
    let config = "registries.theirs.index = 'sparse+https://registry.example/a/'";
    let ours = Registry {
        name: "ours".into(),
        ecosystem: Ecosystem::Rust,
        url: "https://registry.example/a/".into(),
        scope: None,
        replaces_default: false,
        has_credential: true,
    };
    let settings = Settings { registries: vec![ours], ..Settings::default() };
    let files = [&CRATE[..], &[(".cargo/config.toml", config)]].concat();
    let plan = plan_with(&files, &settings, &Discovered::default());
    let config =
        String::from_utf8(plan.deps.unwrap().files[".airlock/cargo.toml"].clone()).unwrap();
    assert!(config.contains("cargo:token") && !config.contains("ours"), "{config}");
}

#[test]
fn the_default_program_gets_a_stub() {
    let manifest = ("Cargo.toml", "[package]\nname = 'a'\ndefault-run = 'b'\n");
    let plan = plan(&[manifest, ("src/bin/b.rs", ""), ("src/bin/c.rs", "")]);
    assert_eq!(given(&plan), ["Cargo.toml", "src/bin/b.rs"]);
}

#[test]
fn a_broken_or_missing_manifest_is_named() {
    let broken = plan(&[("Cargo.toml", "[package]\nname = \n")]);
    assert!(
        broken.problems[0].starts_with("Cargo.toml is not valid TOML at line 2"),
        "{:?}",
        broken.problems
    );
    let missing = plan(&[("Cargo.toml", "dependencies.z.path = 'third/z'")]);
    assert!(missing.problems[0].starts_with("third/z/Cargo.toml is needed"));
}
