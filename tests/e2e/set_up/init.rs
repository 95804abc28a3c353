//! `airlock init` by its questions, and run again.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};

use airlock_config::Config;
use serde_json::Value;

use super::site::Site;
use super::{DEPLOY, read_form};
use crate::world::widgets;

fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        match path.is_dir() {
            true => found.extend(files(&path)),
            false => _ = found.insert(path.clone(), fs::read(path).unwrap()),
        }
    }
    found
}

#[tokio::test]
async fn the_questions_lead_to_a_folder_that_running_again_leaves_alone() {
    let site =
        Site::new(widgets().file(".github/workflows/deploy.yml", DEPLOY).file("go.mod", "")).await;
    assert!(site.airlock("init").await.expect(2).stderr.contains("there is no App yet"));
    assert!(!site.path("airlock.toml").exists());

    let mut init = site.start(&format!("init --interactive {}", site.addresses()));
    init.answer(&["new", "airlock", "acme", "", "no"]).await;
    init.answer(&["not a name", "acme/widgets", "", "@alice", ""]).await;
    init.answer(&["anthropic", "scripted", &site.model.url(), "model-key.txt"]).await;
    init.answer(&["The \"platform\" team", "Alice, under our contract"]).await;
    init.says("to a machine with a browser").await;
    let (action, manifest) = read_form(&site.read("register-app.html"));
    assert!(manifest.default_events.is_empty(), "it polls");
    let back = manifest.redirect_url.clone().unwrap();
    let back = format!("{back}?code={}&state=", site.github.confirm_manifest(manifest).unwrap());
    let state = action.split_once("?state=").unwrap().1;
    init.answer(&[&format!("{back}another"), &format!("{back}{state}"), "yes", "no"]).await;
    let said = init.succeeds().await;
    for words in ["is not a name", "not from this run", "could start deploy of", "Remedy:"] {
        assert!(said.contains(words), "{words} in {said}");
    }

    let config = Config::load(&site.path("airlock.toml")).unwrap();
    assert_eq!(config.governance.owner.as_deref(), Some("The \"platform\" team"));
    let policy = config.policy_of(site.repo.id()).unwrap();
    assert_eq!((policy.allowed[0].id, &*policy.ci.accepted[0].job), (site.alice.id, "deploy"));
    assert_eq!(site.read("secrets/publisher/app.pem").trim(), site.github.key().pem().trim());
    for secret in files(&site.path("secrets")).keys() {
        assert_eq!(secret.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{secret:?}");
    }
    let schema = jsonschema::validator_for(&site.airlock("schema").await.expect(0).json()).unwrap();
    let mut written: Value = toml::from_str(&site.read("airlock.toml")).unwrap();
    schema.validate(&written).unwrap();
    written["repos"][0]["mdoe"] = "auto".into();
    assert!(!schema.is_valid(&written));

    site.edit("calls = 60", "# We are frugal.\ncalls = 7");
    let mut before = files(&site.path(""));
    // All that it does about the edit is to remember it as valid.
    before.insert(site.path(".airlock.toml.last-good"), site.read("airlock.toml").into_bytes());
    let again =
        site.airlock("init --json --register airlock --repo acme/widgets --allow Alice").await;
    assert_eq!(again.expect(0).json()["exposed_jobs"], serde_json::json!([]));
    let refused = site.airlock("init --model-key-file nats.conf").await.expect(2);
    assert!(refused.stderr.contains("`init` replaces none"), "{}", refused.stderr);
    assert!(site.airlock("init --allow nobody").await.expect(1).stderr.contains("nobody called"));
    assert!(
        site.airlock("init --repo acme/other").await.expect(1).stderr.contains("Install the App")
    );
    assert!(files(&site.path("")) == before, "a file changed");

    let proposed = site.airlock("init --json").await.expect(0).json()["proposed_profiles"].take();
    assert!(proposed["acme/widgets"].as_str().unwrap().contains("./..."), "{proposed}");
    for _ in 0..2 {
        site.airlock("init --accept-profiles").await.expect(0);
    }
    let config = Config::load(&site.path("airlock.toml")).unwrap();
    assert_eq!(
        config.profile_of(site.repo.id()).unwrap().verify.as_ref().unwrap()[0].run,
        ["go", "test", "./..."]
    );
    assert!(site.read("airlock.toml").contains("# We are frugal."));

    assert!(said.contains("counts as free"), "{said}");
    let hosted = "init --model house-blend --model-url https://llm.example --model-workspace w_1";
    assert!(site.airlock(hosted).await.expect(0).stderr.contains("high ones are assumed"));
    let mut init = site.start("init --interactive");
    init.answer(&["cheap", "0.5,2"]).await;
    init.succeeds().await;
    let model = Config::load(&site.path("airlock.toml")).unwrap().model.unwrap();
    assert_eq!(model.prices.unwrap().input.0.micros, 500_000);
    assert_eq!(model.headers["anthropic-workspace-id"], "w_1");
}
