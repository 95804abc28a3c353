//! The rulesets that keep the App where it belongs, in the form that GitHub imports.

use std::fs;
use std::path::Path;

use airlock_domain::BranchName;
use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use crate::output::{Span, dim, plain};

// GitHub's ids of the repository roles. An App has no role.
const MAINTAIN: u8 = 2;
const WRITE: u8 = 4;
const ADMIN: u8 = 5;

/// Each with its name and what it does.
fn all() -> [(&'static str, &'static str, Value); 3] {
    let role =
        |id, mode| json!({"actor_type": "RepositoryRole", "actor_id": id, "bypass_mode": mode});
    let review = json!({
        "target": "branch",
        "conditions": {"ref_name": {"include": ["~DEFAULT_BRANCH"], "exclude": []}},
        "rules": [{"type": "deletion"}, {"type": "non_fast_forward"}, {"type": "pull_request", "parameters": {
            "required_approving_review_count": 1,
            "dismiss_stale_reviews_on_push": true,
            "require_last_push_approval": true,
            "require_code_owner_review": false,
            "required_review_thread_resolution": false,
        }}],
        "bypass_actors": [role(ADMIN, "pull_request")],
    });
    let people_only = |target: &str, except: &[String]| {
        let people = [WRITE, MAINTAIN, ADMIN].map(|id| role(id, "always"));
        let update =
            json!({"type": "update", "parameters": {"update_allows_fetch_and_merge": false}});
        json!({
            "target": target,
            "conditions": {"ref_name": {"include": ["~ALL"], "exclude": except}},
            "rules": [{"type": "creation"}, update, {"type": "deletion"}],
            "bypass_actors": people,
        })
    };
    let own = format!("refs/heads/{}/*", BranchName::AGENT_PREFIX);
    [
        ("required-review", "a merge needs an approval; an admin can still merge alone", review),
        (
            "agent-branches-only",
            "Apps write only agent/*; add others, such as Dependabot, to its bypass list",
            people_only("branch", &[own]),
        ),
        ("no-tags", "Apps write no tags", people_only("tag", &[])),
    ]
    .map(|(name, purpose, mut ruleset)| {
        ruleset["name"] = format!("airlock-{name}").into();
        ruleset["enforcement"] = "active".into();
        (name, purpose, ruleset)
    })
}

pub(super) fn json() -> Value {
    all().into_iter().map(|(_, _, ruleset)| ruleset).collect()
}

/// Writes the files that are missing, and gives a row about each.
pub(super) fn write(folder: &Path) -> Result<Vec<[Span; 2]>> {
    let write = |(name, purpose, ruleset): (&str, &str, Value)| {
        let file = folder.join(format!("rulesets/{name}.json"));
        if !file.exists() {
            fs::create_dir_all(folder.join("rulesets"))
                .and_then(|()| fs::write(&file, format!("{ruleset:#}\n")))
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        Ok([plain(file.display()), dim(purpose)])
    };
    all().into_iter().map(write).collect()
}
