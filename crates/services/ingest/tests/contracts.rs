//! Every sample of GitHub's webhooks goes through ingest, and is stored byte for byte.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

#[path = "it/harness.rs"]
mod harness;

use std::fs;
use std::path::PathBuf;

#[tokio::test]
async fn every_sample_is_stored() {
    let data = std::env::var_os("AIRLOCK_CONTRACTS").expect("AIRLOCK_CONTRACTS names the data");
    let harness = harness::Harness::start().await;
    let mut sent = Vec::new();
    for folder in fs::read_dir(PathBuf::from(data).join("webhooks")).unwrap().map(Result::unwrap) {
        let event = folder.file_name().into_string().unwrap();
        for file in fs::read_dir(folder.path()).into_iter().flatten().map(Result::unwrap) {
            let guid = format!("{event}.{}", file.file_name().display());
            let body = fs::read_to_string(file.path()).unwrap();
            assert_eq!(
                harness.post(&guid, &body, &[("x-github-event", &event)]).await,
                202,
                "{guid}"
            );
            sent.push((guid, body));
        }
    }
    assert!(!sent.is_empty());
    assert!(harness.stored().await == sent);
}
