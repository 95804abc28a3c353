//! The harness. A story starts a [`World`], acts in it, waits for what should follow, and ends with
//! [`World::finish`], which checks what every story must keep to.

pub(crate) mod census;
pub(crate) mod command;
mod invariants;
pub(crate) mod stand_in;
pub(crate) mod traces;
mod waiting;

use std::ops::{Deref, DerefMut};

use airlock_demo::{Plan, Demo};
use airlock_simulator::github::{Comment, NewRepo, Thread};
use airlock_simulator::model::Step;
use serde_json::json;

pub(crate) struct World {
    demo: Demo,
    /// An open issue of alice's, who may ask.
    pub(crate) issue: Thread,
    finished: bool,
}

/// A private, protected repository with a typo in `greeting.txt`.
pub(crate) fn widgets() -> NewRepo {
    NewRepo::new("acme", "widgets").file("greeting.txt", "Helo, world\n")
}

/// What a model does about that typo.
pub(crate) fn fix_the_typo() -> [Step; 2] {
    [
        Step::call("edit", json!({"path": "greeting.txt", "old": "Helo", "new": "Hello"})),
        Step::call("finish", json!({"title": "Fix the greeting", "summary": "It lacked an l."})),
    ]
}

impl World {
    /// [`widgets`], with the default configuration and this script for the model.
    pub(crate) async fn start(script: impl IntoIterator<Item = Step>) -> Self {
        Self::start_with(Plan::new(widgets()), script).await
    }

    pub(crate) async fn start_with(mut plan: Plan, script: impl IntoIterator<Item = Step>) -> Self {
        airlock_runtime::prepare_process().unwrap();
        plan.stack.cluster_cache = Some(env!("CARGO_TARGET_TMPDIR").into());
        let demo = Demo::start(plan).await.unwrap_or_else(|error| panic!("{error:#}"));
        demo.model.script(script);
        let issue = demo.repo.silently().open_issue(
            &demo.requester,
            "A typo",
            "In the greeting.",
        );
        Self { demo, issue, finished: false }
    }

    pub(crate) fn alice_comments(&self, text: &str) -> Comment {
        self.issue.comment(&self.requester, text)
    }

    /// Waits until all is quiet, shuts down and checks the invariants.
    pub(crate) async fn finish(mut self) {
        self.quiet().await;
        self.stack.shut_down().await;
        let broken = invariants::broken(&self);
        assert!(broken.is_empty(), "{}", broken.join("\n"));
        self.finished = true;
    }
}

impl Deref for World {
    type Target = Demo;

    fn deref(&self) -> &Demo {
        &self.demo
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Demo {
        &mut self.demo
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return assert!(self.finished, "a story ends with `world.finish().await`");
        }
        for service in self.stack.services() {
            eprintln!("--- {}\n{}", service.process().name(), service.process().log_tail());
        }
        eprintln!("--- GitHub\n{}", self.github.read(ToString::to_string));
    }
}
