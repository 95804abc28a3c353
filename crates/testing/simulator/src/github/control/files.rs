//! What a repository keeps outside git: the logs of its CI, and Git LFS objects.

use serde_json::json;

use super::{Change, Repo};
use crate::github::repository::Check;
use crate::github::{Result, UserKind};

const ACTIONS: &str = "github-actions";

impl Repo {
    /// Ends a job of GitHub Actions on the head of `branch`, and announces its suite. The commit
    /// keeps the job's earlier runs, and gains the push's duplicate that `concurrency` cancelled.
    pub fn finish_job(&self, branch: &str, name: &str, conclusion: &str, log: &str) -> Result<()> {
        let (commit, repo) = (self.git().resolve(branch)?, self.id());
        let pulls =
            self.pull_requests().into_iter().filter(|pull| pull.open && pull.head == branch);
        let pulls: Vec<_> = pulls.map(|pull| json!({"number": pull.number})).collect();
        self.change(|state| {
            let (id, at, log) = (state.next_id(), state.now(), Some(state.store(log.into())));
            let suite = json!({
                "id": id, "head_branch": branch, "head_sha": commit, "status": "completed",
                "conclusion": conclusion, "pull_requests": pulls,
            });
            let run = |id, event, conclusion: &str, log| Check {
                id,
                commit: commit.clone(),
                app: ACTIONS.into(),
                name: name.to_owned(),
                conclusion: conclusion.to_owned(),
                event: Some(event),
                log,
                at,
            };
            let duplicate =
                (conclusion != "skipped").then(|| run(state.next_id(), "push", "cancelled", None));
            let checks = &mut state.repo_mut(repo).settings.checks;
            checks.push(run(id, "pull_request", conclusion, log));
            checks.extend(duplicate);
            let sender = state.account(&format!("{ACTIONS}[bot]"), UserKind::Bot);
            let news = json!({"action": "completed", "check_suite": suite});
            state.announce(repo, "check_suite", &sender, news);
        });
        Ok(())
    }

    /// Stores `content` with Git LFS, and gives the change that commits its pointer.
    pub fn large_file(&self, path: &str, content: &[u8]) -> Change {
        let digest = self.change(|state| state.store(content.to_vec()));
        self.change(|state| state.repo_mut(self.id()).settings.large_files.insert(digest.clone()));
        let size = content.len();
        Change::write(
            path,
            format!(
                "version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize {size}\n"
            ),
        )
    }
}
