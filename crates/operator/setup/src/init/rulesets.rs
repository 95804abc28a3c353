//! The rulesets that keep the App where it belongs, in the form that GitHub imports.

use std::fs;
use std::path::Path;

use airlock_command::output::{Span, dim, plain};
use airlock_domain::BranchName;
use anyhow::{Context as _, Result};
use serde_json::{Value, json};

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
        // With `always`, each merge would take the bypass checkbox, and auto-merge would never end.
        let people = [WRITE, MAINTAIN, ADMIN].map(|id| role(id, "exempt"));
        let update =
            json!({"type": "update", "parameters": {"update_allows_fetch_and_merge": false}});
        json!({
            "target": target,
            "conditions": {"ref_name": {"include": ["~ALL"], "exclude": except}},
            "rules": [{"type": "creation"}, update, {"type": "deletion"}],
            "bypass_actors": people,
        })
    };
    let unrestricted = [
        format!("refs/heads/{}/*", BranchName::AGENT_PREFIX),
        // Required review guards it, and whatever merges there today must go on doing so.
        "~DEFAULT_BRANCH".to_owned(),
        // The merge queue makes these, and has no role. A bare `**` would match only one level.
        "refs/heads/gh-readonly-queue/**/*".to_owned(),
    ];
    [
        ("required-review", "a merge needs an approval; an admin can still merge alone", review),
        (
            "agent-branches-only",
            "Apps make no branch but agent/*; add others, such as Dependabot, to its bypass list",
            people_only("branch", &unrestricted),
        ),
        (
            "no-tags",
            "Apps write no tags; skip it if a workflow tags with its GITHUB_TOKEN",
            people_only("tag", &[]),
        ),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn people_and_the_merge_queue_have_nothing_to_bypass_and_no_app_is_let_through() {
        let [review, branches, tags] = all().map(|(_, _, ruleset)| ruleset);
        for ruleset in [&branches, &tags] {
            let actors = ruleset["bypass_actors"].as_array().unwrap();
            assert_eq!(actors.len(), 3);
            for actor in actors {
                assert_eq!(actor["bypass_mode"], "exempt");
                assert_eq!(actor["actor_type"], "RepositoryRole");
            }
        }
        let free = ["refs/heads/agent/*", "~DEFAULT_BRANCH", "refs/heads/gh-readonly-queue/**/*"];
        assert_eq!(branches["conditions"]["ref_name"]["exclude"], json!(free));
        assert_eq!(review["conditions"]["ref_name"]["include"], json!(["~DEFAULT_BRANCH"]));
        assert_eq!(review["bypass_actors"][0]["bypass_mode"], "pull_request");
    }
}
