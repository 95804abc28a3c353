//! One request to the bot, with a script of its own, and what came of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use airlock_demo::Plan;
use airlock_e2e::records::{self, Run};
use airlock_local::settings::merge;
use airlock_simulator::github::{PullRequest, Thread};
use airlock_simulator::model::Step;
use serde_json::json;
use tokio::sync::Notify;
use toml::{Table, toml};

use crate::world::{World, widgets};

/// A world whose caps leave room for many requests, and whose model may use a shell.
pub(crate) async fn roomy(settings: Table) -> World {
    let mut plan = Plan::new(widgets());
    plan.settings = toml! {
        github = { writes_per_minute = 10000, writes_per_hour = 10000 }
        profiles = { default = { commands = { allow = ["sh"] } } }
        policy = { daily = { pull_requests = 100, follow_ups_per_task = 100 } }
    };
    merge(&mut plan.settings, settings);
    World::start_with(plan, []).await
}

pub(crate) fn write(path: &str, content: &str) -> Step {
    Step::call("write", json!({"path": path, "content": content}))
}

pub(crate) fn shell(script: &str) -> Step {
    Step::call("run", json!({"argv": ["sh", "-c", script]}))
}

pub(crate) fn finish(title: &str, summary: &str) -> Step {
    Step::call("finish", json!({"title": title, "summary": summary}))
}

/// A script that proposes one file. Each thing that the model writes has `MODEL` in it.
pub(crate) fn propose(path: &str, content: &str) -> Vec<Step> {
    vec![write(path, &format!("MODEL {content}\n")), finish("MODEL title", "MODEL summary.")]
}

pub(crate) fn a_note() -> Vec<Step> {
    propose("note.txt", "note")
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub(crate) struct Job {
    pub(crate) thread: Thread,
    pub(crate) task: String,
    run: i64,
    cue: String,
}

/// Words by which the model knows one request from all others.
pub(crate) fn new_cue() -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("do chore {} now", NEXT.fetch_add(1, Ordering::Relaxed))
}

pub(crate) fn new_issue(world: &World) -> Thread {
    world.repo.silently().open_issue(&world.requester, "A chore", "Please.")
}

impl Job {
    /// On a new issue.
    pub(crate) async fn ask(world: &World, script: Vec<Step>) -> Self {
        Self::ask_on(world, &new_issue(world), script).await
    }

    pub(crate) async fn ask_on(world: &World, thread: &Thread, script: Vec<Step>) -> Self {
        let cue = new_cue();
        world.model.script_for(&cue, script);
        Self::mention(world, thread, &cue).await
    }

    /// Does `meanwhile` after the base is pinned, and before the model's first step.
    pub(crate) async fn ask_while(
        world: &World,
        thread: &Thread,
        script: Vec<Step>,
        meanwhile: impl FnOnce(),
    ) -> Self {
        let (cue, signals) = (new_cue(), Arc::new((Notify::new(), Notify::new())));
        let (theirs, steps) = (Arc::clone(&signals), script.clone());
        world.model.drive(&cue, move |request| {
            let (signals, step) = (Arc::clone(&theirs), steps.get(request.turn()).cloned());
            async move {
                if request.turn() == 0 {
                    signals.0.notify_one();
                    signals.1.notified().await;
                }
                step.unwrap_or_else(|| Step::text("That is all."))
            }
        });
        let job = Self::mention(world, thread, &cue).await;
        world.within("the model's first turn", signals.0.notified()).await;
        meanwhile();
        // A retry does not wait again.
        world.model.script_for(&cue, script);
        signals.1.notify_one();
        job
    }

    async fn mention(world: &World, thread: &Thread, cue: &str) -> Self {
        let act = async { _ = thread.comment(&world.requester, &format!("@airlock please {cue}")) };
        Self::started_by(world, thread, cue, act).await
    }

    pub(crate) async fn started_by(
        world: &World,
        thread: &Thread,
        cue: &str,
        act: impl Future<Output = ()>,
    ) -> Self {
        let last = records::runs(world.stack.pool()).await.unwrap().last().map_or(0, |run| run.id);
        act.await;
        let run = world.run(|run| run.id > last).await;
        Self { thread: thread.clone(), task: run.task_id, run: run.id, cue: cue.to_owned() }
    }

    pub(crate) fn branch(&self) -> String {
        format!("agent/{}", self.task)
    }

    /// The latest comment of the bot's on the thread that has `text`.
    #[track_caller]
    pub(crate) fn comment_with(&self, world: &World, text: &str) -> String {
        let (bot, mut all) = (world.github.bot(), self.thread.comments());
        all.retain(|comment| comment.author == bot);
        let found = all.iter().rfind(|comment| comment.body.contains(text));
        let found = found.unwrap_or_else(|| panic!("no comment has {text:?}: {all:#?}"));
        world.found(found, text);
        found.body.clone()
    }

    /// What the model was told of each of its calls but the last.
    pub(crate) fn observations(&self, world: &World) -> Vec<String> {
        let requests = world.model.requests();
        let last = requests.iter().rfind(|request| request.prompt().contains(&self.cue));
        last.iter().flat_map(|last| last.results()).map(|result| result.text.clone()).collect()
    }

    pub(crate) async fn settled(&self, world: &World) -> Run {
        let is_over =
            |run: &Run| run.state == "ended" && run.proposal.as_deref() != Some("pending");
        world.run(|run| run.id == self.run && is_over(run)).await;
        world.quiet().await;
        let untold = "select exists (select from proposals where version > settled_version)";
        let is_told = async || {
            let untold: bool =
                sqlx::query_scalar(untold).fetch_one(world.stack.pool()).await.unwrap();
            (!untold).then_some(())
        };
        world.until("gate to hear of each proposal", is_told).await;
        world.quiet().await;
        world.run(|run| run.id == self.run).await
    }

    pub(crate) async fn reaches(&self, world: &World, state: &str) {
        world.run(|run| run.id == self.run && run.proposal.as_deref() == Some(state)).await;
        world.quiet().await;
    }

    async fn expect(&self, world: &World, proposal: Option<&str>) {
        let run = self.settled(world).await;
        assert_eq!(run.proposal.as_deref(), proposal, "{run:?} {:?}", self.observations(world));
    }

    pub(crate) async fn published(&self, world: &World) -> PullRequest {
        self.expect(world, Some("published")).await;
        let mut pulls = world.repo.pull_requests();
        pulls.retain(|pull| pull.head == self.branch());
        assert_eq!(pulls.len(), 1);
        pulls.remove(0)
    }

    /// The card, and the code on it.
    pub(crate) async fn held(&self, world: &World) -> (String, String) {
        self.expect(world, Some("held")).await;
        assert_eq!(world.repo.branch(&self.branch()), None);
        let card = self.comment_with(world, "needs approval before");
        let code = card.split("`@airlock approve ").nth(1).unwrap().split('`').next().unwrap();
        (card.clone(), code.to_owned())
    }

    pub(crate) async fn dropped(&self, world: &World, reason: &str) -> String {
        self.expect(world, Some("dropped")).await;
        self.comment_with(world, &format!("**Not published** (`{reason}`)"))
    }

    /// It ended before the model was called, with a comment that says `why`.
    pub(crate) async fn cannot_publish(&self, world: &World, why: &str) {
        self.expect(world, None).await;
        assert!(!world.model.requests().iter().any(|it| it.prompt().contains(&self.cue)));
        assert_has(&self.comment_with(world, why), &["I didn't start"]);
    }
}

/// Runs git in the simulated GitHub's own copy of the repository.
pub(crate) fn git(world: &World, arguments: &[&str]) -> String {
    let mut git = std::process::Command::new("git");
    let output = git.arg("--git-dir").arg(world.repo.path()).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub(crate) fn write_tokens(world: &World) -> usize {
    world.github.read(|state| state.tokens.iter().filter(|it| it.can_write_contents()).count())
}
