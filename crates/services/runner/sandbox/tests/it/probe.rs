use airlock_config::Config;
use airlock_sandbox::{Backend, Check, ControlOutcome, Probe, testing};

use crate::support::spec;

/// Every check passes, and fails by itself when its protection is taken away.
pub(crate) async fn assert_proven(backend: &Backend, cannot_loosen: &[Check]) {
    let probe = Probe::new(backend, &spec(), &Config::default());
    let report = probe.run().await.unwrap();
    report.require_contained().unwrap();
    assert!(report.findings.iter().map(|finding| finding.check).eq(Check::ALL));

    for check in Check::ALL {
        match probe.control(check).await.unwrap().outcome {
            ControlOutcome::Caught(how) => {
                assert!(!how.contains("could not tell"), "{check:?}: {how}");
                assert!(!cannot_loosen.contains(&check), "{check:?}");
                assert!(check != Check::Network || how.contains("reached the probe's"), "{how}");
            }
            ControlOutcome::Impossible(_) => assert!(cannot_loosen.contains(&check), "{check:?}"),
            ControlOutcome::Missed(failed) => panic!("loosening {check:?} failed {failed:?}"),
        }
    }
}

#[tokio::test]
async fn docker_is_contained_and_each_check_can_fail() {
    let Some(backend) = testing::docker().await else { return };
    assert_proven(&backend, &[]).await;
}

#[tokio::test]
async fn bubblewrap_is_contained_and_each_check_can_fail() {
    let Some(backend) = testing::bubblewrap().await else { return };
    assert_proven(&backend, &[Check::NoNewPrivileges]).await;
}

#[tokio::test]
async fn old_bubblewrap_is_contained_and_each_check_can_fail() {
    let Some(backend) = crate::support::old_bubblewrap().await else { return };
    assert_proven(&backend, &[Check::NoNewPrivileges]).await;
}

#[tokio::test]
async fn watched_bubblewrap_is_contained_and_each_check_can_fail() {
    let Some(backend) = crate::support::watched_bubblewrap().await else { return };
    assert_proven(&backend, &[Check::NoNewPrivileges]).await;
}
