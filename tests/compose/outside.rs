//! GitHub and the model, in this process, on the host's address in a network that no container joins.

use std::net::Ipv4Addr;

use airlock_simulator::github::{self, GitHub, NewRepo, PullRequest, Repo, User};
use airlock_simulator::model::{Model, Step};
use serde_json::json;
use tokio::sync::watch;

const SLOWLY: &str = "take your time";

pub(crate) struct Outside {
    pub(crate) ip: Ipv4Addr,
    pub(crate) github: GitHub,
    pub(crate) repo: Repo,
    pub(crate) alice: User,
    pub(crate) model: Model,
}

/// Tasks whose model answers each turn after the first only when it is allowed to.
pub(crate) struct SlowTasks<'a> {
    model: &'a Model,
    allowed: watch::Sender<usize>,
}

impl Outside {
    pub(crate) async fn start(ip: Ipv4Addr) -> Self {
        let github = GitHub::start(github::Options { ip, ..Default::default() }).await.unwrap();
        let widgets = NewRepo::new("acme", "widgets").file("greeting.txt", "Helo, world\n");
        let repo = github.create_repo(widgets).unwrap();
        let alice = repo.add_user("alice", github::Role::Write);
        let model = Model::start_on(ip).await.unwrap();
        model.script((0..3).map(step));
        Self { ip, github, repo, alice, model }
    }

    pub(crate) fn ask(&self, text: &str) {
        let issue = self.repo.silently().open_issue(&self.alice, "A typo", "In the greeting.");
        issue.comment(&self.alice, text);
    }

    pub(crate) async fn pull_requests(&self, count: usize) -> Vec<PullRequest> {
        self.github.wait_for(|it| Some(it.pull_requests()).filter(|all| all.len() == count)).await
    }

    pub(crate) fn start_slow_tasks(&self, count: usize) -> SlowTasks<'_> {
        let (allowed, so_far) = watch::channel(0);
        self.model.drive(SLOWLY, move |request| {
            let (mut so_far, turn) = (so_far.clone(), request.turn());
            async move {
                _ = so_far.wait_for(|allowed| *allowed >= turn).await;
                step(turn)
            }
        });
        for _ in 0..count {
            self.ask(&format!("@airlock fix the typo, and {SLOWLY}"));
        }
        SlowTasks { model: &self.model, allowed }
    }
}

impl SlowTasks<'_> {
    pub(crate) fn allow_turn(&self, turn: usize) {
        self.allowed.send_replace(turn);
    }

    /// Until `count` tasks wait for the model's answer to `turn`.
    pub(crate) async fn reach_turn(&self, turn: usize, count: usize) {
        let mut seen = Vec::new();
        while seen.len() < count {
            let next = self.model.wait_for(|it| {
                it.mentions(SLOWLY) && it.turn() == turn && !seen.contains(&it.number)
            });
            let next = next.await.expect("a task should have come this far");
            seen.push(next.number);
        }
    }
}

fn step(turn: usize) -> Step {
    match turn {
        0 => Step::call("edit", json!({"path": "greeting.txt", "old": "Helo", "new": "Hello"})),
        1 => Step::call("read", json!({"path": "greeting.txt"})),
        _ => {
            Step::call("finish", json!({"title": "Fix the greeting", "summary": "It lacked an l."}))
        }
    }
}
