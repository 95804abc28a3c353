//! What `airlock image build` writes into an image, so that any back end can tell when it is stale.

use std::collections::BTreeMap;

use airlock_domain::{CommitId, Digest, RepoId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub repository: RepoId,
    pub commit: CommitId,
    /// Of the settings and the scripts that built the image.
    pub recipe: Digest,
    /// `None` for a file that the repository did not have.
    pub files: BTreeMap<String, Option<Digest>>,
}

impl Record {
    /// Copies the image's caches to where a sandbox can write them. Every image with a record has it.
    pub const PREPARE: &str = "/etc/airlock/prepare";

    pub fn parse(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// The files that are no longer what the image was built for.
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
}
