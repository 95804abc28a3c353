//! The checks before a push must understand this forge.

use airlock_diff_rules::{Change, Mode, PathScope, Rule, Settings, Version};
use airlock_forge::protection::{self, MergeProtection};
use airlock_workflows::{Want, wants};
use chrono::NaiveDate;

use crate::world::World;
use crate::{Fixture, branch};

pub async fn only_a_branch_that_needs_a_review_is_protected<F: Fixture>() {
    let world = World::<F>::new().await;
    let judge = async || {
        let facts = world.repo.protection_facts(&branch("main")).await.unwrap();
        protection::judge(&facts, &[], NaiveDate::MIN)
    };
    assert!(matches!(judge().await, MergeProtection::Protected(_)));
    world.server.remove_protection().await;
    assert!(matches!(judge().await, MergeProtection::Unprotected(_)));
}

pub async fn no_setting_lets_a_change_reach_the_forges_configuration<F: Fixture>() {
    let world = World::<F>::new().await;
    let dialect = world.repo.dialect();
    assert!(!dialect.config_folders.is_empty());
    for folder in dialect.config_folders.iter().chain(dialect.workflow_folders) {
        let path = format!("{folder}ci.yml");
        assert!(dialect.config_folder_of(&path).is_some(), "{path}");
        let allow_paths = PathScope::new(["**", path.as_str()]).unwrap();
        let new = Some(Version { mode: Mode::File, content: Vec::new() });
        let change =
            Change { path: path.as_str().into(), old: None, new, added: Vec::new(), removed: 0 };
        let settings = Settings { allow_paths, ..Settings::default() };
        let findings = airlock_diff_rules::judge(&[change], &settings, None).findings;
        assert!(findings.iter().any(|it| it.rule == Rule::ProtectedPath), "{path}");
    }
}

pub async fn every_workflow_folder_is_analysed<F: Fixture>() {
    let world = World::<F>::new().await;
    for folder in world.repo.dialect().workflow_folders {
        assert_eq!(wants(&format!("{folder}ci.yml")), Want::Content, "{folder}");
    }
}
