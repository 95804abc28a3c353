//! A request whose model stops half way, until the test lets it go on.

use airlock_simulator::model::{Fault, Progress, Request, Step};
use serde_json::json;

use crate::cluster::until;
use crate::release::Release;

/// Fails at the first thing that is not as a pod should have it.
const LOOK_AROUND: &str = "set -ex
git status --short
test ! -e /var/run/secrets/kubernetes.io
test ! -w /dev/termination-log
test ! -w /.airlock/closed/termination-log
test ! -w /.airlock";

pub(crate) struct Task {
    needle: String,
    title: String,
}

impl Task {
    pub(crate) fn ask(release: &Release, name: &str) -> Self {
        let (needle, title) = (format!("the {name} time"), format!("Fix it a {name} time"));
        let edit = json!({ "path": "greeting.txt", "old": "Helo", "new": "Hello" });
        let script = [
            Step::call("read", json!({ "path": "greeting.txt" })),
            Step::call("edit", edit),
            Step::fault(Fault::Stall),
            Step::call("run", json!({ "argv": ["sh", "-c", LOOK_AROUND] })),
            Step::call("finish", json!({ "title": title, "summary": "It lacked an l." })),
        ];
        let servers = &release.servers;
        servers.model.script_for(&needle, script);
        let issue =
            servers.repo.silently().open_issue(&servers.alice, "A typo", "In the greeting.");
        let issue = servers.repo.thread(issue.number()).unwrap();
        issue.comment(&servers.alice, &format!("@airlock please fix the typo for {needle}"));
        Self { needle, title }
    }

    fn last_request(&self, release: &Release) -> Option<Request> {
        release.servers.model.requests().into_iter().rfind(|it| it.prompt().contains(&self.needle))
    }

    /// The edit is then in its sandbox and in its checkpoint.
    pub(crate) async fn wait_until_half_done(&self, release: &Release<'_>) -> Request {
        let stalled = |request: &Request| request.progress == Progress::Stalled;
        until(&self.needle, async || self.last_request(release).filter(stalled)).await
    }

    pub(crate) async fn finish(&self, release: &Release<'_>) {
        let (model, repo) = (&release.servers.model, &release.servers.repo);
        model.release(&self.wait_until_half_done(release).await);
        let is_ours = async || repo.pull_requests().into_iter().find(|it| it.title == self.title);
        let pull = until("a pull request", is_ours).await;
        assert_eq!(repo.file(&pull.head, "greeting.txt").unwrap(), "Hello, world\n");
        let request = self.last_request(release).unwrap();
        let looked = &request.last_results()[0].text;
        assert!(looked.contains("M greeting.txt") && looked.contains("exit status 0"), "{looked}");
    }
}
