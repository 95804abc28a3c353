//! What `airlock image build` writes into an image, so that any back end can tell when it is stale.

use std::collections::BTreeMap;

use airlock_domain::{CommitId, Digest, RepoId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub repository: RepoId,
    pub commit: CommitId,
    /// The digest of the settings and the scripts that built the image.
    pub recipe: Digest,
    /// The digest of each watched file, or `None` if the repository did not have it.
    pub files: BTreeMap<String, Option<Digest>>,
    /// The patterns of the paths that the build did not see.
    #[serde(default)]
    pub withheld: Vec<String>,
    /// The patterns of the credential files that it saw. `None` if it saw them all.
    #[serde(default)]
    pub supplied: Option<Vec<String>>,
}

impl Record {
    /// The script that copies the image's caches to where a sandbox can write them. Every image
    /// with a record has it.
    pub const PREPARE: &str = "/etc/airlock/prepare";

    /// The remedy for a [`Record::leak`].
    pub const REBUILD: &str =
        "Give the repository a profile of its own, and run `airlock image build` for it.";

    pub fn parse(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// Why the image's caches may hold what a run in `repository` must not see.
    pub fn leak(&self, repository: RepoId, withheld: &[String]) -> Option<&'static str> {
        if self.repository != repository {
            return Some("The sandbox's image was built from another repository.");
        }
        let is_new = |pattern| !self.withheld.contains(pattern);
        let why = "The sandbox's image was built from files that may be withheld by now.";
        withheld.iter().any(is_new).then_some(why)
    }

    /// Whether the build may have seen credential files besides those that are `supplied` now.
    pub fn saw_other_credentials(&self, supplied: &[String]) -> bool {
        self.supplied.as_ref().is_none_or(|then| then.iter().any(|it| !supplied.contains(it)))
    }

    /// The watched files that have changed since the image was built.
    pub fn stale(&self, digest_now: impl Fn(&str) -> Option<Digest>) -> Vec<String> {
        let differs = |(path, then): &(&String, &Option<Digest>)| digest_now(path) != **then;
        self.files.iter().filter(differs).map(|(path, _)| path.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_changed_came_or_went_is_stale() {
        let json = serde_json::json!({
            "repository": 1, "commit": "a".repeat(40), "recipe": Digest::of(""), "later": true,
            "files": {"same": Digest::of("same"), "changed": Digest::of("old"), "came": null,
                      "went": Digest::of("went"), "never": null},
        });
        let now = |path: &str| (!["went", "never"].contains(&path)).then(|| Digest::of(path));
        let record = Record::parse(&json.to_string()).unwrap();
        assert_eq!(record.stale(now), ["came", "changed", "went"]);
    }

    #[test]
    fn an_image_serves_its_own_repository_while_no_more_is_withheld() {
        let json = serde_json::json!({
            "repository": 1, "commit": "a".repeat(40), "recipe": Digest::of(""), "files": {},
            "withheld": ["a", "b"],
        });
        let record = Record::parse(&json.to_string()).unwrap();
        assert_eq!(record.leak(RepoId::github(1), &["b".into()]), None);
        assert!(record.leak(RepoId::github(2), &[]).unwrap().contains("another repository"));
        assert!(
            record.leak(RepoId::github(1), &["b".into(), "c".into()]).unwrap().contains("withheld")
        );

        assert!(record.saw_other_credentials(&[".env".into()]));
        let record = Record { supplied: Some(vec![".env".into()]), ..record };
        assert!(record.saw_other_credentials(&[]));
        assert!(!record.saw_other_credentials(&[".env".into(), "ci".into()]));
    }
}
